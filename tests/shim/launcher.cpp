#include "shim/launcher.h"

#include <dlfcn.h>
#include <unistd.h>

#include <barrier>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <stdexcept>
#include <thread>

#include "api/call_plan.h"
#include "api/scalars.h"
#include "gpu/kernel.h"
#include "layout/text.h"
#include "shim/host_threads.h"

namespace anystride::shim {
namespace {

using Entry = void (*)(const void* arguments, const Thread* thread);

/// The macros that clang would define, and the instructions that it would know.
std::string vendor_options() {
  const std::string arch = gpu_under_test().arch;
  if (vendor_of(arch) != DeviceKind::hip) return "";
  return text(" -DAX_AMD -D__", arch, "__ -D__GFX", arch.substr(3, arch.size() - 5),
              "__ -Wno-psabi -include shim/host_amd.h");
}

Entry build(const std::string& source) {
  static std::map<std::string, Entry> built;
  if (const auto known = built.find(source); known != built.end()) return known->second;

  const std::string stem =
      std::filesystem::temp_directory_path() / text("anystride_shim_", getpid(), "_", built.size());
  std::ofstream(stem + ".cpp") << source;
  const std::string command =
      text(ANYSTRIDE_SHIM_COMPILE, vendor_options(), " '", stem, ".cpp' -o '", stem, ".so'");
  // NOLINTNEXTLINE(bugprone-command-processor,concurrency-mt-unsafe)
  const int status = std::system(command.c_str());
  void* library = status == 0 ? dlopen((stem + ".so").c_str(), RTLD_NOW) : nullptr;
  std::filesystem::remove(stem + ".cpp");
  std::filesystem::remove(stem + ".so");
  if (library == nullptr) throw std::runtime_error("the host could not build:\n" + source);
  return built[source] = reinterpret_cast<Entry>(dlsym(library, gpu::entry_name));
}

}  // namespace

GpuDescription gpu_under_test() {
  const char* arch = std::getenv("ANYSTRIDE_SHIM_ARCH");
  GpuDescription gpu = typical_gpu(arch != nullptr ? arch : "sm_90");
  gpu.multiprocessors = 1;
  if (gpu.has_nontemporal_access) gpu.cache_bytes = 1 << 18;
  return gpu;
}

void launch(const std::string& source, const Grid& plan, const void* arguments) {
  if (plan.shared_bytes > gpu_under_test().most_shared_bytes_per_block) {
    throw std::runtime_error("the plan takes more shared memory than the GPU has");
  }
  const Entry entry = build(source);
  std::vector<ScalarBits> shared(plan.shared_bytes / sizeof(ScalarBits));
  std::barrier barrier(plan.threads);
  const auto run_blocks = [&](unsigned index) {
    Thread thread{index, 0, reinterpret_cast<char*>(shared.data()),
                  [](void* each) { static_cast<std::barrier<>*>(each)->arrive_and_wait(); },
                  &barrier};
    for (; thread.block < plan.blocks; ++thread.block) {
      entry(arguments, &thread);
      if (!shared.empty()) barrier.arrive_and_wait();
    }
  };
  std::vector<std::jthread> threads;
  for (int index = 0; index < plan.threads; ++index) {
    if (shared.empty()) {
      run_blocks(index);
    } else {
      threads.emplace_back(run_blocks, index);
    }
  }
}

std::vector<GpuPlan> run(const Function& function, std::span<const Argument> arguments,
                         std::span<const View> outputs, const Tuning& tuning) {
  Signature signature;
  signature.read(Sensitivity(function.graph()), arguments, outputs);
  const CallPlan call =
      plan_call(function.graph(), function.options(), signature, arguments, outputs);

  std::vector<ScalarBits> scalars;
  scalars.reserve(call.scalars.size());
  for (const ScalarSource& source : call.scalars) scalars.push_back(evaluate(source, arguments));
  std::vector<std::byte*> memory;
  for (const View* view : signature.views()) {
    memory.push_back(view != nullptr ? static_cast<std::byte*>(view->data) : nullptr);
  }
  std::vector<std::vector<std::byte>> temporaries;
  for (const std::int64_t bytes : call.schedule.temporaries) {
    memory.push_back(temporaries.emplace_back(bytes).data());
  }

  const GpuDescription gpu = gpu_under_test();
  std::vector<GpuPlan> plans;
  for (const Loop& loop : call.schedule.loops) {
    const gpu::Generated generated = gpu::generate(loop, call.misalignments, gpu, tuning);
    std::vector<std::byte> parameters(generated.parameters.size());
    // Each way gets about half of the tests, and a test always the same one.
    const bool is_backward = element_count(loop.shape()) / 3 % 2 == 0;
    generated.parameters.fill(parameters.data(), memory, scalars,
                              is_backward ? gpu::Direction::backward : gpu::Direction::forward);
    const GpuPlan& plan = plans.emplace_back(generated.plan);
    launch(generated.source, {plan.blocks, plan.threads, plan.shared_bytes}, parameters.data());
  }
  return plans;
}

}  // namespace anystride::shim
