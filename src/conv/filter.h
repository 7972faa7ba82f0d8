#pragma once

#include <cstdint>
#include <optional>

#include "anystride/conv.h"

namespace anystride::conv {

/// All that is known of a convolution before it meets an input.
struct Filter {
  ConvOptions options;
  DType dtype{};
  Device device;
  std::int64_t filters = 0;   ///< Of one group,
  std::int64_t channels = 0;  ///< as are these.
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  /// A float bias on integer sums is added after their conversion. Any other is where they start.
  bool adds_bias_late = false;

  bool is_integer() const { return dtype == DType::int8; }
  DType sum_dtype() const { return is_integer() ? DType::int32 : DType::float32; }
  bool is_depthwise() const { return channels == 1 && filters == 1; }
  std::int64_t all_filters() const { return filters * options.groups; }
  std::int64_t all_channels() const { return channels * options.groups; }
  /// From the first tap to past the last, down (0) or across (1).
  std::int64_t reach(int axis) const {
    return ((axis == 0 ? rows : columns) - 1) * options.dilation[axis] + 1;
  }
  std::int64_t padding_before(int axis) const { return options.padding[2 - 2 * axis]; }
  std::int64_t padding_after(int axis) const { return options.padding[3 - 2 * axis]; }
};

/// Extents, strides and reaches stay under this, so that a kernel's coordinates fit an int.
inline constexpr std::int64_t max_extent = 1 << 30;

/// Checks the weights, the bias and the options against each other.
Filter make_filter(const View& weight, const std::optional<View>& bias, const ConvOptions& options);

}  // namespace anystride::conv
