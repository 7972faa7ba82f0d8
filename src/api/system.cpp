#include "anystride/system.h"

#include <stdexcept>

#include "cpu/kernel.h"
#include "cpu/threads.h"
#include "gpu/compiler.h"
#include "gpu/disk_cache.h"
#include "gpu/kernel_cache.h"
#include "gpu/shared_library.h"
#include "layout/text.h"

namespace anystride {

std::string_view version() { return ANYSTRIDE_VERSION; }

CpuInfo cpu_info() {
  return {.instruction_set = std::string(cpu::instruction_set()), .threads = cpu::thread_count()};
}

std::vector<GpuInfo> gpu_info() {
  std::vector<GpuInfo> gpus;
  std::string reasons;
  for (const DeviceKind vendor : {DeviceKind::cuda, DeviceKind::hip}) {
    try {
      const gpu::Driver& driver = gpu::driver(vendor);
      for (int index = 0; index < driver.device_count(); ++index) {
        const GpuDescription& gpu = driver.describe(index);
        gpus.push_back({{vendor, index}, gpu.name, gpu.arch, gpu.multiprocessors});
      }
    } catch (const std::runtime_error& error) {
      reasons += text(reasons.empty() ? "" : "; ", error.what());
    }
  }
  if (gpus.empty()) throw std::runtime_error(reasons.empty() ? "no driver sees a GPU" : reasons);
  return gpus;
}

CompilerInfo compiler_info(std::string_view arch) {
  const gpu::Compiler& compiler = gpu::compiler(vendor_of(arch));
  return {.name = compiler.name(), .library = compiler.library()};
}

void add_library_folder(const std::filesystem::path& folder) { gpu::add_library_folder(folder); }

CacheInfo cache_info() { return gpu::DiskCache::from_environment().info(); }

void clear_cache() { gpu::DiskCache::from_environment().clear(); }

KernelCounts kernel_counts() { return gpu::kernel_counts(); }

}  // namespace anystride
