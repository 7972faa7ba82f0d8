#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "anystride/view.h"

namespace anystride {

/// What a convolution multiplies with.
enum class MatrixUnit : std::uint8_t {
  none,
  mma,   ///< NVIDIA's tensor cores, from sm_80 on.
  mfma,  ///< CDNA's matrix cores.
  wmma,  ///< RDNA 3's.
  dot,   ///< Only packed dot products.
};

/// All that a planner knows about a GPU.
struct GpuDescription {
  std::string name;
  std::string arch;  ///< "sm_90", "gfx942"
  int multiprocessors = 0;
  int wave_size = 0;
  int threads_per_multiprocessor = 0;
  int registers_per_multiprocessor = 0;
  int shared_bytes_per_multiprocessor = 0;
  int shared_bytes_per_block = 0;       ///< What any launch may ask for,
  int most_shared_bytes_per_block = 0;  ///< and one that `Driver::allow_shared_bytes` prepared.
  int shared_banks = 0;
  std::int64_t cache_bytes = 0;  ///< Of the last level.
  int parameter_bytes = 0;       ///< The most that a kernel's argument may take.
  MatrixUnit matrix_unit{};
  bool has_async_copy = false;  ///< From global to shared memory, past the registers.
  bool has_nontemporal_access = false;
  bool has_buffer_loads = false;  ///< Which give zero at an offset that is out of range.
};

/// Throws std::invalid_argument if no vendor names an architecture so.
DeviceKind vendor_of(std::string_view arch);

/// The largest common part of an architecture, for planning without one. A driver starts from this,
/// and puts in what it can ask the device. Throws as `vendor_of` does.
GpuDescription typical_gpu(std::string_view arch);

}  // namespace anystride
