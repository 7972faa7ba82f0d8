#include "layout/locate.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>

namespace anystride {
namespace {

// An affine function over a box is held as a Layout, and its range as the span of 1-byte elements.
Span range_of(const Layout& function) { return span_of(function, 1); }

/// The span of the offsets at one index of each axis up to `level`.
std::int64_t row_size(Layout region, int level) {
  std::fill_n(region.shape.begin(), level + 1, 1);
  return range_of(region).size();
}

int steepest_axis(const Layout& function) {
  return static_cast<int>(axes_by_stride(function.strides)[0]);
}

/// Separates indices at which `function` is below `boundary` from those at which it is not, or
/// failing that, makes progress towards it.
Cut cut_at(const Layout& function, std::int64_t boundary, bool at_carry) {
  const int axis = steepest_axis(function);
  const std::int64_t step = std::abs(function.strides[axis]);
  const Span first = range_of(sliced(function, axis, 0, 1));
  const bool rises = function.strides[axis] > 0;
  const std::int64_t to_touch = rises ? boundary - (first.end - 1) : first.begin - (boundary - 1);
  const std::int64_t to_clear = to_touch + first.size() - 1;
  const std::int64_t at = ceil_div(to_touch > 0 ? to_touch : to_clear, step);
  return {axis, at < function.shape[axis] ? at : 1, at_carry};
}

/// `remainder` passes `stride`, so the quotient is not affine.
Location resolve_carry(const Layout& remainder, std::int64_t stride) {
  for (const std::int64_t each : axes_by_stride(remainder.strides)) {
    const int axis = static_cast<int>(each);
    const std::int64_t extent = remainder.shape[axis];
    const std::int64_t period = stride / std::gcd(stride, remainder.strides[axis]);
    if (period == 1 || extent <= period) continue;
    if (extent % period == 0) return Factor{axis, period};
    if (extent > 2 * period) return Cut{axis, extent - extent % period, true};
  }
  return cut_at(remainder, stride, true);
}

}  // namespace

Layout Inside::compose(const Layout& layout) const {
  Layout result{shape, Dims::filled(shape.size(), 0), layout.offset};
  for (int from = 0; from < layout.rank(); ++from) {
    result.offset += coordinates[from].start * layout.strides[from];
    for (int axis = 0; axis < shape.size(); ++axis) {
      result.strides[axis] += coordinates[from].steps[axis] * layout.strides[from];
    }
  }
  return result;
}

Location locate(const Layout& access, const Layout& region) {
  Inside inside{access.shape, {}};
  inside.coordinates.resize(region.rank(), {0, Dims::filled(access.rank(), 0)});
  // Division finds coordinates only if each axis steps over all the later ones. Odd strides, such
  // as (3, 2), do not, but a region can always be read just as it was written.
  if (access == region) {
    for (int axis = 0; axis < region.rank(); ++axis) inside.coordinates[axis].steps[axis] = 1;
    return inside;
  }

  Layout remainder = access;
  remainder.offset -= region.offset;
  for (int axis = 0; axis < access.rank(); ++axis) {
    if (access.shape[axis] == 1) remainder.strides[axis] = 0;
  }
  for (int level = 0; level < region.rank() && region.strides[level] > 0; ++level) {
    const std::int64_t stride = region.strides[level];
    Layout quotient = remainder;
    for (int axis = 0; axis < access.rank(); ++axis) {
      quotient.strides[axis] /= stride;
      remainder.strides[axis] %= stride;
    }
    // What lies in the gap before a row counts as left of that row, not as right of the last.
    const std::int64_t gap = std::max<std::int64_t>(stride - row_size(region, level), 0);
    quotient.offset = floor_div(range_of(remainder).begin + gap, stride);
    remainder.offset -= quotient.offset * stride;
    if (range_of(remainder).end > stride) return resolve_carry(remainder, stride);

    const Span range = range_of(quotient);
    if (!range.meets({0, region.shape[level]})) return Outside{};
    if (range.begin < 0) return cut_at(quotient, 0, false);
    if (range.end > region.shape[level]) return cut_at(quotient, region.shape[level], false);
    inside.coordinates[level] = {quotient.offset, quotient.strides};
  }

  const Span left = range_of(remainder);
  if (!left.meets({0, 1})) return Outside{};
  if (left.size() > 1) return cut_at(remainder, left.begin < 0 ? 0 : 1, false);
  return inside;
}

}  // namespace anystride
