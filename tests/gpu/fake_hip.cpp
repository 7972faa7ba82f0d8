#include "gpu/fake_hip.h"

#include <array>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string_view>
#include <utility>

using anystride::test::FakeHip;

namespace {

// Numbers are spelled out as hip_runtime_api.h has them, so that they check those of
// src/gpu/hip/api.h.
constexpr int invalid_value = 1;
constexpr int out_of_memory = 2;
constexpr int invalid_device = 101;
constexpr int invalid_image = 200;
constexpr int not_found = 500;
constexpr int capture_unsupported = 900;
constexpr int unknown = 999;
constexpr int properties_bytes = 1472;
constexpr int target_offset = 1160;

FakeHip state;
std::array<int, 2> modules{0, 1};  // A module, and its kernel, point at their device's number.

/// Does `work` unless the call `name` is to fail or `status` says no. HIP remembers any failure.
template <class Work>
int attempt(std::string_view name, int status, const Work& work) {
  if (state.failing == name) {
    state.failing.clear();
    status = unknown;
  }
  if (status != 0) return state.last_error = status;
  work();
  return 0;
}

int device_status(int device) { return device == 0 || device == 1 ? 0 : invalid_device; }

int unsafe_call_status() {
  return state.capturing && state.capture_mode != 2 ? capture_unsupported : 0;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

FakeHip* fake_hip_state() { return &state; }

/// For Python: the stream of the last launch, if it was on `device`.
void* fake_hip_last_stream(int device) {
  const bool is_there = !state.launches.empty() && state.launches.back().device == device;
  return is_there ? state.launches.back().stream : nullptr;
}

int hipInit(unsigned flags) {
  return attempt(__func__, flags == 0 ? 0 : invalid_value, [] {});
}
const char* hipGetErrorString(int status) {
  return status == out_of_memory ? "out of memory" : "refused";
}
int hipGetLastError() { return std::exchange(state.last_error, 0); }

int hipGetDeviceCount(int* count) {
  return attempt(__func__, 0, [&] { *count = 2; });
}
int hipGetDevicePropertiesR0600(char* properties, int device) {
  return attempt(__func__, device_status(device), [&] {
    std::memset(properties, 0, properties_bytes);
    std::string_view(device == 0 ? "MI300X" : "RX 7900 XTX").copy(properties, 255);
    std::string_view(device == 0 ? "gfx942:sramecc+:xnack-" : "gfx1100")
        .copy(properties + target_offset, 255);
  });
}
int hipDeviceGetAttribute(int* value, int attribute, int device) {
  const std::map<int, std::array<int, 2>> values{
      {57, {2048, 1024}}, {63, {228, 42}}, {74, {65536, 65536}}, {87, {64, 32}}};
  return attempt(__func__, values.contains(attribute) ? device_status(device) : invalid_value,
                 [&] { *value = values.at(attribute).at(device); });
}
int hipGetDevice(int* device) {
  return attempt(__func__, 0, [&] { *device = state.current_device; });
}
int hipSetDevice(int device) {
  return attempt(__func__, device_status(device), [&] { state.current_device = device; });
}
int hipThreadExchangeStreamCaptureMode(int* mode) {
  return attempt(__func__, 0, [&] { std::swap(*mode, state.capture_mode); });
}

int hipModuleLoadData(int** module, const char* code) {
  const bool is_elf = std::strncmp(code, "\177ELF", 4) == 0;
  return attempt(__func__, is_elf ? unsafe_call_status() : invalid_image, [&] {
    ++state.modules;
    *module = &modules.at(state.current_device);
  });
}
int hipModuleGetFunction(int** kernel, int* module, const char* name) {
  return attempt(__func__, std::string_view(name) == "anystride_kernel" ? 0 : not_found,
                 [&] { *kernel = module; });
}
int hipModuleLaunchKernel(const int* kernel, unsigned blocks, unsigned blocks_y, unsigned blocks_z,
                          unsigned threads, unsigned threads_y, unsigned threads_z,
                          unsigned shared_bytes, void* stream, void** parameters, void** extra) {
  const std::uint64_t all_threads = std::uint64_t{blocks} * threads;
  const bool is_valid = all_threads > 0 && all_threads >> 32 == 0 && threads <= 1024 &&
                        blocks_y * blocks_z * threads_y * threads_z == 1 && shared_bytes <= 65536 &&
                        parameters != nullptr && extra == nullptr;
  const int status = *kernel != state.current_device ? invalid_device : 0;
  return attempt(__func__, is_valid ? status : invalid_value, [&] {
    state.launches.push_back({*kernel, stream, *static_cast<std::uint32_t*>(parameters[0]), blocks,
                              threads, *static_cast<std::int64_t*>(parameters[1])});
  });
}

int hipMallocAsync(void** memory, std::size_t bytes, void*) {
  return attempt(__func__, bytes > state.free_bytes ? out_of_memory : unsafe_call_status(), [&] {
    ++state.allocations;
    *memory = ::operator new(bytes);
  });
}
int hipFreeAsync(void* memory, void*) {
  return attempt(__func__, unsafe_call_status(), [&] {
    --state.allocations;
    ::operator delete(memory);
  });
}

}  // extern "C"
#pragma GCC visibility pop
