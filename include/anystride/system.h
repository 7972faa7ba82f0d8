#pragma once

#include "anystride/after_hip.h"
// Only then the standard library.
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "anystride/view.h"

// What the library finds on this machine, and what it keeps there.

namespace anystride {

/// "0.1.0"
std::string_view version();

struct CpuInfo {
  std::string instruction_set;
  int threads = 0;
};

CpuInfo cpu_info();

struct GpuInfo {
  Device device;
  std::string name;
  std::string arch;
  int multiprocessors = 0;
};

/// Starts each vendor's driver. Throws std::runtime_error, with the reason, if there is no GPU to
/// use.
std::vector<GpuInfo> gpu_info();

struct CompilerInfo {
  std::string name;  ///< With its version: "NVRTC 13.0".
  std::filesystem::path library;
};

/// Loads the run-time compiler of the vendor of `arch`. Throws std::runtime_error, with how to get
/// one, if there is none.
CompilerInfo compiler_info(std::string_view arch = "sm_90");

/// Looks for run-time compilers and AMD's runtime in `folder` before the system's folders. Has no
/// effect on those that are loaded.
void add_library_folder(const std::filesystem::path& folder);

/// The disk cache of compiled kernels. $ANYSTRIDE_CACHE_DIR moves it, or turns it off if empty.
struct CacheInfo {
  std::filesystem::path directory;  ///< Empty if the cache is off, or there is no home.
  bool untrusted = false;           ///< It is not this user's alone to write, so it is not used.
  std::int64_t entries = 0;
  std::int64_t bytes = 0;
  std::int64_t capacity = 0;
};

CacheInfo cache_info();
void clear_cache();

/// Distinct kernels since the process began.
struct KernelCounts {
  std::int64_t compiled = 0;
  std::int64_t loaded_from_disk = 0;
};

KernelCounts kernel_counts();

}  // namespace anystride
