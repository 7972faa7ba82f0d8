// Compiles only if src/gpu/hip/api.h agrees with HIP's own header. tests/python/amd finds one.
// Our public headers must compile after it too.

#if __has_include(<hip/hip_runtime_api.h>)
#include <hip/hip_runtime_api.h>

#include <type_traits>

#include "anystride/anystride.h"
#include "gpu/hip/api.h"
#include "gpu/relaxed_capture.h"

namespace anystride::gpu::hip {
namespace {

/// Whether the two are passed alike.
template <class Ours, class Theirs>
constexpr bool is_alike =
    sizeof(Ours) == sizeof(Theirs) && std::is_pointer_v<Ours> == std::is_pointer_v<Theirs>;

template <class Result, class... Ours, class Status, class... Theirs>
constexpr bool matches(Import<Result(Ours...)> Api::* /*ours*/, Status (* /*theirs*/)(Theirs...)) {
  return is_alike<Result, Status> && (is_alike<Ours, Theirs> && ...);
}

static_assert(matches(&Api::init, hipInit));
static_assert(matches(&Api::error_string, hipGetErrorString));
static_assert(matches(&Api::take_last_error, hipGetLastError));
static_assert(matches(&Api::device_count, hipGetDeviceCount));
static_assert(matches(&Api::properties, hipGetDevicePropertiesR0600));
static_assert(matches(&Api::attribute, hipDeviceGetAttribute));
static_assert(matches(&Api::current_device, hipGetDevice));
static_assert(matches(&Api::set_device, hipSetDevice));
static_assert(matches(&Api::swap_capture_mode, hipThreadExchangeStreamCaptureMode));
static_assert(matches(&Api::load_module, hipModuleLoadData));
static_assert(matches(&Api::kernel, hipModuleGetFunction));
static_assert(matches(&Api::launch, hipModuleLaunchKernel));
// A cast picks these out from among their C++ overloads.
static_assert(matches(&Api::allocate,
                      static_cast<hipError_t (*)(void**, size_t, hipStream_t)>(hipMallocAsync)));
static_assert(matches(&Api::release, hipFreeAsync));

constexpr bool is(Attribute ours, hipDeviceAttribute_t theirs) {
  return static_cast<int>(ours) == theirs;
}

static_assert(success == hipSuccess);
static_assert(RelaxedCapture::relaxed_mode == hipStreamCaptureModeRelaxed);
static_assert(is(Attribute::threads_per_multiprocessor,
                 hipDeviceAttributeMaxThreadsPerMultiProcessor));
static_assert(is(Attribute::multiprocessors, hipDeviceAttributeMultiprocessorCount));
static_assert(is(Attribute::shared_bytes_per_block, hipDeviceAttributeMaxSharedMemoryPerBlock));
static_assert(is(Attribute::warp_size, hipDeviceAttributeWarpSize));

static_assert(sizeof(DeviceProperties) == sizeof(hipDeviceProp_tR0600));
static_assert(alignof(DeviceProperties) == alignof(hipDeviceProp_tR0600));
static_assert(offsetof(DeviceProperties, name) == offsetof(hipDeviceProp_tR0600, name));
static_assert(offsetof(DeviceProperties, target) == offsetof(hipDeviceProp_tR0600, gcnArchName));

}  // namespace
}  // namespace anystride::gpu::hip
#elif !defined(__clang_analyzer__)
#error "HIP's header was not found"
#endif
