#pragma once

#include <array>
#include <cstddef>

#include "gpu/shared_library.h"

// The part of CUDA's driver API that we use, declared here so that building needs no toolkit.

namespace anystride::gpu::cuda {

using Status = int;
using DeviceHandle = int;
using Context = void*;

inline constexpr Status success = 0;
inline constexpr int max_dynamic_shared_bytes = 8;  // An attribute of a kernel.
inline constexpr const char* driver_library = "libcuda.so.1";

/// As the driver writes versions: 12.3 is 12030.
constexpr int version_number(int major, int minor) { return major * 1000 + minor * 10; }

enum class Attribute : int {
  multiprocessors = 16,
  l2_bytes = 38,
  threads_per_multiprocessor = 39,
  capability_major = 75,
  capability_minor = 76,
  shared_bytes_per_multiprocessor = 81,
  most_shared_bytes_per_block = 97,
};

struct LaunchAttribute {
  int id;
  alignas(8) std::array<int, 16> value;
};
static_assert(sizeof(LaunchAttribute) == 72);

inline constexpr LaunchAttribute programmatic_stream_serialization{.id = 6, .value = {1}};

struct LaunchConfig {
  std::array<unsigned, 3> grid;
  std::array<unsigned, 3> block;
  unsigned shared_bytes;
  void* stream;
  const LaunchAttribute* attributes;
  unsigned attribute_count;
};
static_assert(sizeof(LaunchConfig) == 56);

/// Made from the library alone: `Api{library}`. Throws std::runtime_error before CUDA 12.
struct Api {
  SharedLibrary library;

  Import<Status(unsigned flags)> init{library, "cuInit"};
  Import<Status(int* version)> version{library, "cuDriverGetVersion"};
  Import<Status(Status, const char** text)> error_string{library, "cuGetErrorString"};

  Import<Status(int* count)> device_count{library, "cuDeviceGetCount"};
  Import<Status(DeviceHandle*, int index)> device{library, "cuDeviceGet"};
  Import<Status(char* name, int capacity, DeviceHandle)> device_name{library, "cuDeviceGetName"};
  Import<Status(int* value, Attribute, DeviceHandle)> attribute{library, "cuDeviceGetAttribute"};

  Import<Status(Context*, DeviceHandle)> retain_primary{library, "cuDevicePrimaryCtxRetain"};
  Import<Status(DeviceHandle*)> current_device{library, "cuCtxGetDevice"};
  Import<Status(Context)> push_context{library, "cuCtxPushCurrent_v2"};
  Import<Status(Context*)> pop_context{library, "cuCtxPopCurrent_v2"};
  Import<Status(int* mode)> swap_capture_mode{library, "cuThreadExchangeStreamCaptureMode"};

  Import<Status(void** loaded, const void* code, int* jit_options, void** jit_values, unsigned,
                int* library_options, void** library_values, unsigned)>
      load_library{library, "cuLibraryLoadData"};
  Import<Status(void** kernel, void* loaded, const char*)> kernel{library, "cuLibraryGetKernel"};
  Import<Status(void** function, void* kernel)> function{library, "cuKernelGetFunction"};
  Import<Status(int attribute, int value, void* kernel, DeviceHandle)> set_kernel_attribute{
      library, "cuKernelSetAttribute"};
  Import<Status(const LaunchConfig*, void* kernel, void** parameters, void** extra)> launch{
      library, "cuLaunchKernelEx"};

  // A device address is a 64-bit integer to the driver, and passed just as a pointer is.
  Import<Status(void** memory, std::size_t, void* stream)> allocate{library, "cuMemAllocAsync"};
  Import<Status(void* memory, void* stream)> release{library, "cuMemFreeAsync"};
};

}  // namespace anystride::gpu::cuda
