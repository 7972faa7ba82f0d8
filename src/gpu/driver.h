#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "anystride/view.h"
#include "plan/gpu_description.h"

namespace anystride::gpu {

/// A kernel that a driver has loaded. It stays loaded until the process ends.
using KernelHandle = void*;

/// Every generated source defines one `extern "C"` kernel of this name. `Launch::parameters` is its
/// struct.
inline constexpr const char* entry_name = "anystride_kernel";

struct Launch {
  KernelHandle kernel = nullptr;
  std::uint32_t blocks = 0;
  std::uint32_t threads = 0;
  std::uint32_t shared_bytes = 0;
  std::span<const std::byte> parameters;
};

/// A vendor's driver. Each call works on `device` and leaves the thread's current device as it
/// was. None synchronises, and all may be made while `stream` is being captured into a graph.
class Driver {
 public:
  virtual ~Driver() = default;

  virtual int device_count() const = 0;
  virtual const GpuDescription& describe(int device) const = 0;
  virtual KernelHandle load(int device, std::string_view binary) const = 0;

  /// Needed before a launch that takes more than the description's `shared_bytes_per_block`.
  virtual void allow_shared_bytes(int device, KernelHandle kernel, std::uint32_t bytes) const = 0;

  /// Where the hardware allows, the kernel may start before the stream's previous one has ended,
  /// so it must call `wait_for_previous_kernel()` before it touches memory.
  virtual void launch(int device, const Launch& launch, Stream stream) const = 0;

  /// In stream order.
  virtual void* allocate(int device, std::size_t bytes, Stream stream) const = 0;
  virtual void release(int device, void* memory, Stream stream) const noexcept = 0;
};

/// Loads the driver on first use. Throws std::runtime_error, with the cause, if there is none.
const Driver& driver(DeviceKind kind);

}  // namespace anystride::gpu
