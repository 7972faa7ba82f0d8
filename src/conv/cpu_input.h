#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "conv/problem.h"

namespace anystride::conv {

/// Of an element of a staged input, and of a sum.
inline constexpr std::int64_t sum_size = 4;

/// Part of a convolution's output.
struct OutputBox {
  Dims start;
  Dims shape;
};

/// The strides, [N, C, H, W], of a tile in scratch memory, with room for a correlation to overrun.
/// Either the channels are `interleaved`, or each has a plane. The first stride is the tile's size.
Dims scratch_strides(std::int64_t channels, std::int64_t rows, std::int64_t columns,
                     bool interleaved);

/// A tile's input on the CPU, padded and converted. It is split by the remainder of each coordinate
/// over the stride, which makes the stride within each part 1.
class CpuInput {
 public:
  explicit CpuInput(const Problem& problem);

  /// Rows (0) or columns (1) beyond the output's.
  std::int64_t halo(int axis) const {
    return (filter_.reach(axis) - 1) / filter_.options.stride[axis];
  }
  std::int64_t parts() const { return std::ssize(phases_[0]) * std::ssize(phases_[1]); }

  /// For output tiles of up to this size.
  void lay_out(std::int64_t rows, std::int64_t columns, bool interleaved);
  const Dims& strides() const { return strides_; }
  std::int64_t bytes() const { return checked_mul(parts(), strides_[batch_axis]); }
  /// From a position to each of the inputs that a filter meets there.
  std::vector<std::int64_t> tap_offsets() const;

  /// The offset in the image where the input to `box` would start, if it had no padding.
  std::int64_t origin(const OutputBox& box) const;
  void stage(const OutputBox& box, std::byte* image, std::byte* staged) const;

 private:
  void pad(std::byte* part, const Dims& whole, const Dims& first, const Dims& inside) const;

  Filter filter_;
  Image image_;
  std::array<std::vector<std::int64_t>, 2> phases_;  ///< The remainders that some tap has.
  Dims strides_;
  bool interleaved_ = false;
};

/// A view with strides in bytes.
View view_of(std::byte* data, DType dtype, const Dims& shape, const Dims& byte_strides);

}  // namespace anystride::conv
