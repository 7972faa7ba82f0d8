#include "conv/packing.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <vector>

#include "anystride/fuse.h"
#include "cpu/routines.h"
#include "kernels/conv/arguments.h"
#include "layout/layout.h"

namespace anystride::conv {
namespace {

using kernels::chunk_bytes;

// Weights are small. Plain kernels compile sooner, and more layers share them.
constexpr Options plain_kernels{.tuning = {.unroll = false, .lanes = 1}};

std::int64_t choose_merged(const Filter& filter, MatrixUnit unit) {
  const ConvOptions& options = filter.options;
  if (unit == MatrixUnit::none || !filter.is_depthwise() || options.groups % 8 != 0) return 1;
  if (options.kernel != ConvKernel::automatic && options.kernel != ConvKernel::direct) return 1;
  const std::int64_t merged = std::gcd<std::int64_t>(options.groups, 16);
  // Only the direct kernel reads such weights. This bounds its smallest tile, on any GPU.
  const double pixels = static_cast<double>(options.stride[0] + filter.reach(0)) *
                        static_cast<double>(48 * options.stride[1] + filter.reach(1));
  const std::int64_t pixel_bytes = std::max<int>(merged * size_of(filter.dtype), chunk_bytes);
  return pixels * pixel_bytes <= 48 << 10 ? merged : 1;
}

/// A thread takes 2, 4 or 8 filters, and an MFMA instruction 16.
std::int64_t choose_bank_filters(std::int64_t filters, const Packing& packing) {
  if (packing.unit == MatrixUnit::none) return filters < 3 ? 1 : cpu::correlated_filters;
  if (packing.is_diagonal()) return filters;
  if (filters > 32 && filters <= 48) return 16;
  const int least = packing.unit == MatrixUnit::mfma ? 16 : 2 * packing.filter_lanes();
  return std::clamp<std::int64_t>(std::bit_ceil<std::uint64_t>(filters), least,
                                  8 * packing.filter_lanes());
}

/// [K, ...] as [group, bank, filter, ...].
Expr in_banks(const Expr& x, int rank, const Packing& packing) {
  std::vector<std::int64_t> pads(2 * rank);
  pads.back() = packing.banks * packing.bank_filters - packing.filters;
  const Expr padded = pad(unflatten(x, 0, {packing.groups, packing.filters}), pads);
  return unflatten(padded, 1, {packing.banks, packing.bank_filters});
}

/// From [group, bank, filter, channel, row, column].
Expr as_fragments(const Expr& weights, const Filter& filter, const Packing& packing) {
  const std::int64_t per_word = 4 / size_of(filter.dtype);
  const std::int64_t spare = packing.pixel_chunks * 4 * per_word - filter.channels;
  const std::int64_t pair = packing.pixel_chunks % 2 == 0 ? 2 : 1;
  const std::int64_t tiles = packing.thread_filters() / 2;
  const std::int64_t loads = ceil_div(tiles * pair, 4);
  // [group, bank, lane's filters, load, tile, 2, pair of chunks, chunk, word, element, row, column]
  const Expr split = unflatten(unflatten(pad(weights, {0, 0, 0, 0, 0, spare}), 3,
                                         {packing.pixel_chunks / pair, pair, 4, per_word}),
                               2, {packing.filter_lanes(), loads, tiles / loads, 2});
  const bool for_tensor_cores = packing.unit == MatrixUnit::mma && filter.dtype != DType::float32;
  return for_tensor_cores ? permute(split, {0, 1, 10, 11, 6, 3, 2, 5, 8, 4, 7, 9})
                          : permute(split, {0, 1, 10, 11, 6, 7, 3, 4, 5, 2, 8, 9});
}

template <class Arrange>
void copy_arranged(const View& source, const Arrange& arrange, std::byte* target, DType dtype,
                   Stream stream) {
  const Function function = fuse(
      [&](const Expr& x) { return contiguous(cast(clone(arrange(x)), dtype)); }, plain_kernels);
  const Argument argument = source;
  const ArrayInfo result =
      Inspector(plain_kernels)
          .describe(function.graph(), {&argument, 1}, function.graph().results[0]);
  function({source}, {View(target, dtype, result.shape, source.device)}, stream);
}

}  // namespace

Packing::Packing(const Filter& filter, MatrixUnit unit)
    : unit(unit),
      merged(choose_merged(filter, unit)),
      groups(filter.options.groups / merged),
      filters(filter.filters * merged),
      channels(filter.channels * merged),
      bank_filters(choose_bank_filters(filters, *this)),
      banks(ceil_div(filters, bank_filters)),
      pixel_chunks(ceil_div(channels * size_of(filter.dtype), chunk_bytes)) {
  const std::int64_t padded_filters = groups * banks * bank_filters;
  const std::int64_t tap_bytes = is_in_chunks() ? pixel_chunks * chunk_bytes : 4 * filter.channels;
  bias = element_count({padded_filters, filter.rows, filter.columns, tap_bytes});
  late_bias = bias + 4 * padded_filters;
  by_taps = late_bias + (filter.adds_bias_late ? 4 * filter.all_filters() : 0);
  bytes = by_taps + (unit == MatrixUnit::none && filter.is_depthwise() ? bias : 0);
}

void pack(const Filter& filter, const Packing& packing, const View& weight,
          const std::optional<View>& bias, std::byte* packed, Stream stream) {
  const bool in_chunks = packing.is_in_chunks();
  const auto arrange_weights = [&](Expr x) {
    if (weight.shape.size() == 5) {
      x = slice(flatten(permute(x, {0, 1, 4, 2, 3}), 1, 2), 1, 0, filter.channels);
    }
    x = in_banks(x, 4, packing);
    return in_chunks ? as_fragments(x, filter, packing) : permute(x, {0, 1, 3, 4, 5, 2});
  };
  copy_arranged(weight, arrange_weights, packed, in_chunks ? filter.dtype : filter.sum_dtype(),
                stream);
  if (packing.bytes > packing.by_taps) {
    const auto by_taps = [&](const Expr& x) {
      return permute(arrange_weights(x), {1, 2, 3, 4, 5, 0});
    };
    copy_arranged(weight, by_taps, packed + packing.by_taps, filter.sum_dtype(), stream);
  }

  std::byte* const start = packed + packing.bias;
  if (bias && !filter.adds_bias_late) {
    const auto arrange_bias = [&](const Expr& x) { return in_banks(x, 1, packing); };
    copy_arranged(*bias, arrange_bias, start, filter.sum_dtype(), stream);
    return;
  }
  const Dims count{(packing.late_bias - packing.bias) / 4};
  copy(0, View(start, filter.sum_dtype(), count, filter.device), stream);
  if (bias) {
    copy(*bias, View(packed + packing.late_bias, DType::float32, bias->shape, filter.device),
         stream);
  }
}

}  // namespace anystride::conv
