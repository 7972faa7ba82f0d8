#include "plan/gpu_description.h"

#include <algorithm>
#include <array>

#include "layout/text.h"

namespace anystride {
namespace {

constexpr int kib = 1024;

/// An H100's figures.
GpuDescription nvidia_gpu(std::string_view arch) {
  const bool is_ampere_or_later = std::stoi(std::string(arch.substr(3))) >= 80;
  return {.name = std::string(arch),
          .arch = std::string(arch),
          .multiprocessors = 132,
          .wave_size = 32,
          .threads_per_multiprocessor = 2048,
          .registers_per_multiprocessor = 64 * kib,
          .shared_bytes_per_multiprocessor = 228 * kib,
          .shared_bytes_per_block = 48 * kib,
          .most_shared_bytes_per_block = 227 * kib,
          .shared_banks = 32,
          .cache_bytes = 50 << 20,
          .parameter_bytes = 32'752,
          .matrix_unit = is_ampere_or_later ? MatrixUnit::mma : MatrixUnit::none,
          .has_async_copy = is_ampere_or_later};
}

struct AmdFamily {
  std::string_view prefix;
  int multiprocessors;  ///< As HIP counts them: on RDNA, pairs of compute units.
  int wave_size;
  int registers_kib;
  int shared_kib;
  int shared_kib_per_block;
  int shared_banks;
  int cache_mib;
  MatrixUnit matrix_unit;
};

/// The first whose prefix fits applies.
constexpr auto amd_families = std::to_array<AmdFamily>({
    {"gfx908", 120, 64, 64, 64, 64, 32, 8, MatrixUnit::mfma},       // MI100
    {"gfx90a", 110, 64, 128, 64, 64, 32, 8, MatrixUnit::mfma},      // Half an MI250X
    {"gfx942", 304, 64, 128, 64, 64, 32, 256, MatrixUnit::mfma},    // MI300X
    {"gfx950", 256, 64, 128, 160, 160, 64, 256, MatrixUnit::mfma},  // MI355X
    {"gfx9", 60, 64, 64, 64, 64, 32, 4, MatrixUnit::none},          // MI50
    {"gfx103", 40, 32, 128, 128, 64, 32, 128, MatrixUnit::dot},     // RX 6900 XT
    {"gfx110", 48, 32, 192, 128, 64, 32, 96, MatrixUnit::wmma},     // RX 7900 XTX
    {"gfx115", 20, 32, 128, 128, 64, 32, 32, MatrixUnit::wmma},     // Ryzen AI Max
    {"gfx120", 32, 32, 192, 128, 64, 32, 64, MatrixUnit::dot},      // RX 9070 XT
    {"gfx", 20, 32, 128, 128, 64, 32, 4, MatrixUnit::none},
});

GpuDescription amd_gpu(std::string_view arch) {
  const AmdFamily& family = *std::ranges::find_if(
      amd_families, [&](const AmdFamily& each) { return arch.starts_with(each.prefix); });
  return {.name = std::string(arch),
          .arch = std::string(arch),
          .multiprocessors = family.multiprocessors,
          .wave_size = family.wave_size,
          .threads_per_multiprocessor = 2048,
          .registers_per_multiprocessor = family.registers_kib * kib,
          .shared_bytes_per_multiprocessor = family.shared_kib * kib,
          .shared_bytes_per_block = family.shared_kib_per_block * kib,
          .most_shared_bytes_per_block = family.shared_kib_per_block * kib,
          .shared_banks = family.shared_banks,
          .cache_bytes = std::int64_t{family.cache_mib} << 20,
          // HIP's limit, less the first block's number that kernels/vendor/hip_threads.h adds.
          .parameter_bytes = 4 * kib - 16,
          .matrix_unit = family.matrix_unit,
          .has_nontemporal_access = true,
          .has_buffer_loads = true};
}

/// Whether `arch` is `prefix` and then `length` or one more of `digits`.
bool has_form(std::string_view arch, std::string_view prefix, std::string_view digits,
              std::size_t length) {
  const std::size_t shortest = prefix.size() + length;
  return arch.starts_with(prefix) && (arch.size() == shortest || arch.size() == shortest + 1) &&
         arch.find_first_not_of(digits, prefix.size()) == std::string_view::npos;
}

}  // namespace

DeviceKind vendor_of(std::string_view arch) {
  if (has_form(arch, "sm_", "0123456789", 2)) return DeviceKind::cuda;
  if (has_form(arch, "gfx", "0123456789abcdef", 3)) return DeviceKind::hip;
  refuse("\"", arch, "\" is not an architecture such as \"sm_90\" or \"gfx942\"");
}

GpuDescription typical_gpu(std::string_view arch) {
  return vendor_of(arch) == DeviceKind::cuda ? nvidia_gpu(arch) : amd_gpu(arch);
}

}  // namespace anystride
