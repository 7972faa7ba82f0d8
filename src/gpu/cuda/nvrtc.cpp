#include "gpu/cuda/nvrtc.h"

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <ranges>
#include <stdexcept>
#include <vector>

#include "gpu/cuda/api.h"
#include "gpu/cuda/driver.h"
#include "gpu/kernel_headers.h"
#include "gpu/shared_library.h"
#include "layout/text.h"

namespace anystride::gpu::cuda {
namespace {

namespace fs = std::filesystem;

constexpr int oldest_major_version = 12;  // The first with C++20.
constexpr int newest_known_major_version = 13;

using Program = void*;
using Strings = const char* const*;

struct NvrtcApi {
  SharedLibrary library;

  Import<Status(int* major, int* minor)> version{library, "nvrtcVersion"};
  Import<const char*(Status)> error_string{library, "nvrtcGetErrorString"};
  Import<Status(int* count)> arch_count{library, "nvrtcGetNumSupportedArchs"};
  Import<Status(int* archs)> archs{library, "nvrtcGetSupportedArchs"};
  Import<Status(Program*, const char* source, const char* name, int, Strings texts, Strings names)>
      create{library, "nvrtcCreateProgram"};
  Import<Status(Program*)> destroy{library, "nvrtcDestroyProgram"};
  Import<Status(Program, int, Strings options)> compile{library, "nvrtcCompileProgram"};
  Import<Status(Program, std::size_t*)> log_size{library, "nvrtcGetProgramLogSize"};
  Import<Status(Program, char*)> log{library, "nvrtcGetProgramLog"};
  Import<Status(Program, std::size_t*)> cubin_size{library, "nvrtcGetCUBINSize"};
  Import<Status(Program, char*)> cubin{library, "nvrtcGetCUBIN"};
};

std::vector<const char*> options_for(int version) {
  // Division, square roots and subnormals are IEEE by default. Only contraction has to go.
  std::vector options{"--std=c++20", "--fmad=false", "--device-as-default-execution-space"};
  // Leaves textures and the device runtime out of the header that every compile parses.
  if (version >= version_number(12, 4)) options.push_back("--minimal");
  // NVRTC's own cache repeats ours, and starts the driver, after which the process cannot fork.
  if (version >= version_number(12, 9)) options.push_back("--no-cache");
  return options;
}

class Nvrtc final : public Compiler {
 public:
  explicit Nvrtc(const SharedLibrary& library) : api_{library} {
    int major = 0;
    int minor = 0;
    check(api_.version(&major, &minor));
    version_ = text(major, ".", minor);
    options_ = options_for(version_number(major, minor));

    int count = 0;
    check(api_.arch_count(&count));
    archs_.resize(count);
    check(api_.archs(archs_.data()));

    // NVRTC opens this by its bare name, which fails in a wheel's folder unless it is loaded.
    SharedLibrary::open(library.path().replace_filename("libnvrtc-builtins.so." + version_));

    // NVRTC does not report its patch level, so the file's size stands in.
    fingerprint_ = text(name(), " ", fs::file_size(library.path()));
    for (const char* option : options_) fingerprint_ += text(" ", option);
  }

  std::string name() const override { return "NVRTC " + version_; }
  fs::path library() const override { return api_.library.path(); }
  std::string fingerprint() const override { return fingerprint_; }

  std::string compile(const std::string& source, std::string_view arch) const override {
    const std::string arch_option = "--gpu-architecture=" + target_for(arch);
    std::vector<const char*> options = options_;
    options.push_back(arch_option.c_str());

    std::vector<const char*> names;
    std::vector<const char*> texts;
    for (const KernelHeader& header : kernel_headers()) {
      names.push_back(header.name);
      texts.push_back(header.text);
    }
    Program program = nullptr;
    check(api_.create(&program, source.c_str(), "kernel.cu", static_cast<int>(names.size()),
                      texts.data(), names.data()));
    const std::unique_ptr<Program, Status (*)(Program*)> owner(&program, api_.destroy);

    const Status status = api_.compile(program, static_cast<int>(options.size()), options.data());
    if (status != success) {
      const std::string log = read(program, api_.log_size, api_.log);
      throw std::runtime_error(text(name(), " could not compile a kernel for ", arch, " (",
                                    api_.error_string(status), "):\n", log.c_str()));
    }
    return read(program, api_.cubin_size, api_.cubin);
  }

 private:
  void check(Status status) const {
    if (status != success) throw std::runtime_error(text("NVRTC: ", api_.error_string(status)));
  }

  std::string read(Program program, Status (*size_of)(Program, std::size_t*),
                   Status (*copy)(Program, char*)) const {
    std::size_t size = 0;
    check(size_of(program, &size));
    std::string bytes(size, '\0');
    check(copy(program, bytes.data()));
    return bytes;
  }

  /// A GPU runs the machine code of any earlier minor version of its architecture, so one that is
  /// a little newer than the compiler still works.
  std::string target_for(std::string_view arch) const {
    for (const int known : std::views::reverse(archs_)) {
      for (int later = known; later / 10 == known / 10; ++later) {
        if (arch == text("sm_", later)) return text("sm_", known);
      }
    }
    throw std::runtime_error(text(name(), " cannot compile for ", arch, ": it knows sm_",
                                  archs_.front(), " to sm_", archs_.back()));
  }

  NvrtcApi api_;
  std::string version_;
  std::string fingerprint_;
  std::vector<const char*> options_;
  std::vector<int> archs_;  ///< Ascending.
};

/// The empty path stands for the loader's own search.
std::vector<fs::path> search_folders() {
  std::vector<fs::path> folders = library_folders();
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
    if (const char* toolkit = std::getenv(variable); toolkit != nullptr && *toolkit != '\0') {
      folders.push_back(fs::path(toolkit) / "lib64");
    }
  }
  folders.insert(folders.end(), {fs::path(), "/usr/local/cuda/lib64"});
  return folders;
}

SharedLibrary find_library() {
  // A driver runs machine code from any compiler of its own major version or an earlier one.
  const int newest =
      std::max(driver_major_version().value_or(newest_known_major_version), oldest_major_version);
  std::vector<std::string> names;
  for (int major = newest; major >= oldest_major_version; --major) {
    names.push_back(text("libnvrtc.so.", major));
    if (const auto library = SharedLibrary::already_loaded(names.back())) return *library;
  }
  for (const fs::path& folder : search_folders()) {
    for (const std::string& name : names) {
      if (const auto library = SharedLibrary::open(folder / name)) return *library;
    }
  }
  throw std::runtime_error(text("NVIDIA's run-time compiler (", names.front(),
                                ") was not found: `pip install anystride[cuda", newest,
                                "]`, or set CUDA_HOME to a CUDA toolkit"));
}

}  // namespace

const Compiler& compiler() {
  // Never destroyed: another thread may still be compiling while the process exits.
  static const Compiler* const instance = new Nvrtc(find_library());
  return *instance;
}

}  // namespace anystride::gpu::cuda
