#pragma once

#include <cstdint>
#include <optional>

#include "conv/filter.h"
#include "plan/gpu_description.h"

// A layer's own copy of its weights and bias, in the order that a back end reads them. Each
// group's filters are padded with zeros to whole banks, which are computed together.

namespace anystride::conv {

struct Packing {
  /// On the CPU the weights are [group, bank, channel, row, column, filter], in the sums' dtype.
  /// On a GPU they are [group, bank, row, column, chunk of channels], and then as
  /// kernels/conv/product.h takes them.
  Packing(const Filter& filter, MatrixUnit unit);

  /// Threads of a warp that share out one pixel's bank.
  int filter_lanes() const { return unit == MatrixUnit::mma || unit == MatrixUnit::mfma ? 4 : 2; }
  /// Of a bank, that one thread computes.
  std::int64_t thread_filters() const { return bank_filters / filter_lanes(); }

  bool is_diagonal() const { return merged > 1; }
  bool is_in_chunks() const { return unit != MatrixUnit::none && !is_diagonal(); }

  MatrixUnit unit;  ///< `none` for the CPU.
  /// A GPU takes so many groups of a depthwise layer as one, whose matrix of weights is diagonal.
  /// They are then [group, row, column, filter], in the sums' dtype.
  std::int64_t merged;
  std::int64_t groups;    ///< After that merge,
  std::int64_t filters;   ///< as are these,
  std::int64_t channels;  ///< which are of one group.
  std::int64_t bank_filters;
  std::int64_t banks;         ///< Of one group.
  std::int64_t pixel_chunks;  ///< Of one group's channels, on a GPU.
  // The weights come first. These are in bytes from their start.
  std::int64_t bias;       ///< Where the sums start: [group, bank, filter].
  std::int64_t late_bias;  ///< [K] of float32, if the filter `adds_bias_late`.
  std::int64_t by_taps;    ///< The weights again as [row, column, group], if depthwise on the CPU.
  std::int64_t bytes;
};

/// Fills `packed`, which is on the weights' device, by fused copies.
void pack(const Filter& filter, const Packing& packing, const View& weight,
          const std::optional<View>& bias, std::byte* packed, Stream stream);

}  // namespace anystride::conv
