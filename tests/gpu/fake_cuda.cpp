#include "gpu/fake_cuda.h"

#include <cstring>
#include <map>
#include <string_view>

using anystride::gpu::cuda::LaunchConfig;
using anystride::test::FakeCuda;

namespace {

// Numbers are spelled out as cuda.h has them, so that they check those of src/gpu/cuda/api.h.
constexpr int out_of_memory = 2;
constexpr int no_device = 100;
constexpr int invalid_image = 200;
constexpr int invalid_context = 201;
constexpr int not_found = 500;
constexpr int capture_unsupported = 900;

FakeCuda state;

int context_status() { return state.context_stack.empty() ? invalid_context : 0; }

int unsafe_call_status() {
  return state.capturing && state.capture_mode != 2 ? capture_unsupported : context_status();
}

template <class T>
int give(T* result, T value, int status = 0) {
  if (status == 0) *result = value;
  return status;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

FakeCuda* fake_cuda_state() { return &state; }

int cuInit(unsigned) { return state.init_status; }
int cuDriverGetVersion(int* version) { return give(version, state.version); }
int cuGetErrorString(int status, const char** text) {
  if (status == no_device) return give(text, "no CUDA-capable device is detected");
  return give(text, status == out_of_memory ? "out of memory" : "refused");
}

int cuDeviceGetCount(int* count) { return give(count, 2); }
int cuDeviceGet(int* device, int index) { return give(device, index); }
int cuDeviceGetName(char* name, int capacity, int device) {
  std::strncpy(name, device == 0 ? "Hopper" : "Ampere", capacity);
  return 0;
}
int cuDeviceGetAttribute(int* value, int attribute, int device) {
  const std::map<int, std::array<int, 2>> values{
      {16, {132, 84}}, {38, {60 << 20, 6 << 20}}, {39, {2048, 1536}},    {75, {9, 8}},
      {76, {0, 6}},    {81, {233472, 102400}},    {97, {232448, 101376}}};
  return give(value, values.at(attribute).at(device));
}

int cuDevicePrimaryCtxRetain(FakeCuda::Context** context, int device) {
  ++state.primary.at(device).retained;
  return give(context, &state.primary.at(device));
}
int cuCtxGetDevice(int* device) {
  return state.context_stack.empty() ? invalid_context
                                     : give(device, state.context_stack.back()->device);
}
int cuCtxPushCurrent_v2(FakeCuda::Context* context) {
  state.context_stack.push_back(context);
  return 0;
}
int cuCtxPopCurrent_v2(FakeCuda::Context** context) {
  *context = state.context_stack.back();
  state.context_stack.pop_back();
  return 0;
}
int cuThreadExchangeStreamCaptureMode(int* mode) {
  std::swap(*mode, state.capture_mode);
  return 0;
}

int cuLibraryLoadData(void** library, const char* code, int*, void**, unsigned, int*, void**,
                      unsigned) {
  if (std::strncmp(code, "\177ELF", 4) != 0) return invalid_image;
  return give<void*>(library, &state, unsafe_call_status());
}
int cuLibraryGetKernel(void** kernel, void* library, const char* name) {
  return give(kernel, library, std::string_view(name) == "anystride_kernel" ? 0 : not_found);
}
int cuKernelGetFunction(void** function, void* kernel) {
  return give(function, kernel, unsafe_call_status());
}
int cuKernelSetAttribute(int, int, void*, int) { return unsafe_call_status(); }
int cuLaunchKernelEx(const LaunchConfig* config, void* kernel, void** parameters, void**) {
  if (state.context_stack.empty()) return invalid_context;
  const bool may_overlap = config->attribute_count == 1 && config->attributes->id == 6 &&
                           config->attributes->value[0] == 1;
  state.launches.push_back({state.context_stack.back(), kernel, config->stream, config->grid[0],
                            config->block[0], may_overlap,
                            *static_cast<std::int64_t*>(parameters[0])});
  return 0;
}

int cuMemAllocAsync(void** memory, std::size_t bytes, void*) {
  if (bytes > state.free_bytes) return out_of_memory;
  ++state.allocations;
  return give<void*>(memory, &state.allocations, unsafe_call_status());
}
int cuMemFreeAsync(void*, void*) {
  if (unsafe_call_status() == 0) --state.allocations;
  return unsafe_call_status();
}

}  // extern "C"
#pragma GCC visibility pop
