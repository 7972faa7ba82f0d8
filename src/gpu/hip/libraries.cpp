#include "gpu/hip/libraries.h"

#include <vector>

#include "layout/text.h"

namespace anystride::gpu::hip {
namespace {

namespace fs = std::filesystem;

/// PyTorch's wheels drop the version from a library's name, as development links do.
std::vector<std::string> names_of(const std::string& name, int newest_version) {
  const std::string file = text("lib", name, ".so");
  return {text(file, ".", newest_version), text(file, ".", newest_version - 1), file};
}

}  // namespace

SharedLibrary find_rocm_library(const std::string& name) {
  const std::vector<std::string> names = names_of(name, 7);
  return find_library(names, search_folders({"ROCM_PATH"}, "/opt/rocm", "lib"),
                      text("AMD's ", names.back(), " was not found: install ROCm 6 or later, or ",
                           "PyTorch's build for it, or set ROCM_PATH"));
}

SharedLibrary find_comgr(const SharedLibrary& hiprtc) {
  const std::vector<fs::path> folders{hiprtc.path().parent_path(), fs::path()};
  return find_library(names_of("amd_comgr", 3), folders,
                      text("libamd_comgr.so was not found beside ", hiprtc.path().string()));
}

}  // namespace anystride::gpu::hip
