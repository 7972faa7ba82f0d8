#include "gpu/cuda/nvrtc.h"

#include <algorithm>
#include <ranges>
#include <stdexcept>
#include <vector>

#include "gpu/cuda/api.h"
#include "gpu/cuda/driver.h"
#include "gpu/rtc.h"
#include "layout/text.h"

namespace anystride::gpu::cuda {
namespace {

namespace fs = std::filesystem;

constexpr int oldest_major_version = 12;  // The first with C++20.
constexpr int newest_known_major_version = 13;

struct NvrtcApi {
  SharedLibrary library;

  Import<Status(int* major, int* minor)> version{library, "nvrtcVersion"};
  Import<Status(int* count)> arch_count{library, "nvrtcGetNumSupportedArchs"};
  Import<Status(int* archs)> archs{library, "nvrtcGetSupportedArchs"};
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
  explicit Nvrtc(const SharedLibrary& library) : api_{library}, rtc_(library, "nvrtc", "CUBIN") {
    int major = 0;
    int minor = 0;
    rtc_.check(api_.version(&major, &minor));
    version_ = text(major, ".", minor);
    options_ = options_for(version_number(major, minor));

    int count = 0;
    rtc_.check(api_.arch_count(&count));
    archs_.resize(count);
    rtc_.check(api_.archs(archs_.data()));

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
    return rtc_.compile(source, options, text(name(), " could not compile a kernel for ", arch));
  }

 private:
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
  RtcLibrary rtc_;
  std::string version_;
  std::string fingerprint_;
  std::vector<const char*> options_;
  std::vector<int> archs_;  ///< Ascending.
};

SharedLibrary find_nvrtc() {
  // A driver runs machine code from any compiler of its own major version or an earlier one.
  const int newest =
      std::max(driver_major_version().value_or(newest_known_major_version), oldest_major_version);
  std::vector<std::string> names;
  for (int major = newest; major >= oldest_major_version; --major) {
    names.push_back(text("libnvrtc.so.", major));
  }
  const auto folders = search_folders({"CUDA_HOME", "CUDA_PATH"}, "/usr/local/cuda", "lib64");
  return find_library(names, folders,
                      text("NVIDIA's run-time compiler (", names.front(),
                           ") was not found: `pip install anystride[cuda", newest,
                           "]`, or set CUDA_HOME to a CUDA toolkit"));
}

}  // namespace

const Compiler& compiler() {
  // Never destroyed: another thread may still be compiling while the process exits.
  static const Compiler* const instance = new Nvrtc(find_nvrtc());
  return *instance;
}

}  // namespace anystride::gpu::cuda
