#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "gpu/shared_library.h"

// The part of HIP's runtime API that we use, declared here so that building needs no ROCm.
// tests/python/amd holds these declarations to HIP's own header.

namespace anystride::gpu::hip {

using Status = int;

inline constexpr Status success = 0;

/// A launch has fewer threads than this.
inline constexpr std::uint64_t grid_thread_limit = std::uint64_t{1} << 32;

enum class Attribute : int {
  threads_per_multiprocessor = 57,
  multiprocessors = 63,
  shared_bytes_per_block = 74,
  warp_size = 87,
};

/// hipDeviceProp_t as of ROCm 6.0, which the suffix of the function that fills it pins.
struct alignas(8) DeviceProperties {
  std::array<char, 256> name;
  std::array<std::byte, 904> before_target;
  std::array<char, 256> target;  ///< The architecture and its features: "gfx90a:sramecc+:xnack-".
  std::array<std::byte, 56> after_target;
};

/// Made from the library alone: `Api{library}`. Throws std::runtime_error before ROCm 6.
struct Api {
  SharedLibrary library;

  Import<Status(unsigned flags)> init{library, "hipInit"};
  Import<const char*(Status)> error_string{library, "hipGetErrorString"};
  Import<Status()> take_last_error{library, "hipGetLastError"};

  Import<Status(int* count)> device_count{library, "hipGetDeviceCount"};
  Import<Status(DeviceProperties*, int device)> properties{library, "hipGetDevicePropertiesR0600"};
  Import<Status(int* value, Attribute, int device)> attribute{library, "hipDeviceGetAttribute"};
  Import<Status(int* device)> current_device{library, "hipGetDevice"};
  Import<Status(int device)> set_device{library, "hipSetDevice"};
  Import<Status(int* mode)> swap_capture_mode{library, "hipThreadExchangeStreamCaptureMode"};

  Import<Status(void** module, const void* code)> load_module{library, "hipModuleLoadData"};
  Import<Status(void** kernel, void* module, const char*)> kernel{library, "hipModuleGetFunction"};
  Import<Status(void* kernel, unsigned blocks, unsigned, unsigned, unsigned threads, unsigned,
                unsigned, unsigned shared_bytes, void* stream, void** parameters, void** extra)>
      launch{library, "hipModuleLaunchKernel"};

  Import<Status(void** memory, std::size_t, void* stream)> allocate{library, "hipMallocAsync"};
  Import<Status(void* memory, void* stream)> release{library, "hipFreeAsync"};
};

}  // namespace anystride::gpu::hip
