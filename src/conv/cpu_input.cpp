#include "conv/cpu_input.h"

#include <algorithm>
#include <cstdlib>

#include "anystride/fuse.h"
#include "cpu/routines.h"

namespace anystride::conv {

View view_of(std::byte* data, DType dtype, const Dims& shape, const Dims& byte_strides) {
  View view;
  view.data = data;
  view.dtype = dtype;
  view.shape = shape;
  view.byte_strides = byte_strides;
  return view;
}

Dims scratch_strides(std::int64_t channels, std::int64_t rows, std::int64_t columns,
                     bool interleaved) {
  std::int64_t pixel = interleaved ? checked_mul(channels, sum_size) : sum_size;
  // Neighbouring pixels would compete for the same few cache sets.
  if (pixel % (8 * cpu::cache_line) == 0) pixel += cpu::cache_line;
  const std::int64_t bytes =
      checked_mul(checked_mul(rows, columns) + cpu::correlated_positions, pixel);
  // An odd number of cache lines, so that planes do not compete for the same cache sets.
  const std::int64_t plane = (ceil_div(bytes, cpu::cache_line) | 1) * cpu::cache_line;
  if (interleaved) return {plane, sum_size, columns * pixel, pixel};
  return {checked_mul(channels, plane), plane, columns * pixel, pixel};
}

CpuInput::CpuInput(const Problem& problem) : filter_(problem.filter), image_(problem.input) {
  for (int axis = 0; axis < 2; ++axis) {
    const std::int64_t stride = filter_.options.stride[axis];
    for (std::int64_t at = 0; at < filter_.reach(axis); at += filter_.options.dilation[axis]) {
      if (!std::ranges::contains(phases_[axis], at % stride)) phases_[axis].push_back(at % stride);
    }
  }
}

void CpuInput::lay_out(std::int64_t rows, std::int64_t columns, bool interleaved) {
  interleaved_ = interleaved;
  strides_ = scratch_strides(image_.channels(), rows + halo(0), columns + halo(1), interleaved);
}

std::vector<std::int64_t> CpuInput::tap_offsets() const {
  const auto locate = [&](int axis, std::int64_t tap) {
    const auto [steps, phase] =
        std::div(tap * filter_.options.dilation[axis], filter_.options.stride[axis]);
    return std::pair(steps, std::ranges::find(phases_[axis], phase) - phases_[axis].begin());
  };
  std::vector<std::int64_t> offsets;
  for (std::int64_t tap = 0; tap < filter_.channels * filter_.rows * filter_.columns; ++tap) {
    const auto [down, row_phase] = locate(0, tap / filter_.columns % filter_.rows);
    const auto [across, column_phase] = locate(1, tap % filter_.columns);
    offsets.push_back((row_phase * std::ssize(phases_[1]) + column_phase) * strides_[batch_axis] +
                      tap / filter_.columns / filter_.rows * strides_[channel_axis] +
                      down * strides_[row_axis] + across * strides_[column_axis]);
  }
  return offsets;
}

std::int64_t CpuInput::origin(const OutputBox& box) const {
  Dims start = box.start;
  for (int axis = 0; axis < 2; ++axis) {
    start[row_axis + axis] =
        start[row_axis + axis] * filter_.options.stride[axis] - filter_.padding_before(axis);
  }
  return image_.offset(start);
}

void CpuInput::stage(const OutputBox& box, std::byte* image, std::byte* staged) const {
  const std::int64_t run = image_.block != 0 ? image_.block : image_.channels();
  for (std::int64_t part = 0; part < parts(); ++part, staged += strides_[batch_axis]) {
    const auto [row_phase, column_phase] = std::div(part, std::ssize(phases_[1]));
    auto [start, shape] = box;
    Dims whole = shape;
    Dims first = Dims::filled(4, 0);
    Dims strides = image_.layout.strides;
    std::byte* target = staged;
    for (int axis = 0; axis < 2; ++axis) {
      const int at = row_axis + axis;
      const std::int64_t stride = filter_.options.stride[axis];
      const std::int64_t corner = box.start[at] * stride - filter_.padding_before(axis) +
                                  phases_[axis][axis == 0 ? row_phase : column_phase];
      whole[at] += halo(axis);
      first[at] = std::clamp<std::int64_t>(ceil_div(-corner, stride), 0, whole[at]);
      shape[at] =
          std::clamp(ceil_div(image_.layout.shape[at] - corner, stride), first[at], whole[at]) -
          first[at];
      start[at] = corner + first[at] * stride;
      strides[at] *= stride;
      target += first[at] * strides_[at];
    }
    if (shape != whole) pad(staged, whole, first, shape);
    if (shape[row_axis] == 0 || shape[column_axis] == 0) continue;
    for (std::int64_t channel = 0; channel < image_.channels(); channel += run) {
      start[channel_axis] = channel;
      shape[channel_axis] = std::min(run, image_.channels() - channel);
      copy(
          view_of(image + image_.offset(start), image_.dtype, shape, strides),
          view_of(target + channel * strides_[channel_axis], filter_.sum_dtype(), shape, strides_));
    }
  }
}

/// Fills all of `whole` but the box `inside`, which starts at `first`.
void CpuInput::pad(std::byte* part, const Dims& whole, const Dims& first,
                   const Dims& inside) const {
  const auto padding = static_cast<std::int32_t>(filter_.options.padding_value);
  const std::int64_t pixel = strides_[column_axis] / sum_size;
  for (std::int64_t plane = 0; plane < (interleaved_ ? 1 : image_.channels()); ++plane) {
    for (std::int64_t row = 0; row < whole[row_axis]; ++row) {
      auto* const line = reinterpret_cast<std::int32_t*>(part + plane * strides_[channel_axis] +
                                                         row * strides_[row_axis]);
      const bool crosses = row >= first[row_axis] && row < first[row_axis] + inside[row_axis];
      const std::int64_t left = first[column_axis];
      const std::int64_t right = left + (crosses ? inside[column_axis] : 0);
      std::fill(line, line + left * pixel, padding);
      std::fill(line + right * pixel, line + whole[column_axis] * pixel, padding);
    }
  }
}

}  // namespace anystride::conv
