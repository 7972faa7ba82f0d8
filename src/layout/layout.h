#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "anystride/dims.h"

namespace anystride {

/// Where an array's elements lie: index i is at byte `offset + dot(i, strides)`.
struct Layout {
  Dims shape;
  Dims strides;
  std::int64_t offset = 0;

  int rank() const { return shape.size(); }

  friend bool operator==(const Layout&, const Layout&) = default;
};

/// Past any address, and low enough that sums of offsets need no checks of their own.
inline constexpr std::int64_t max_offset = std::int64_t{1} << 58;

/// The bytes from `begin` up to `end`.
struct Span {
  std::int64_t begin = 0;
  std::int64_t end = 0;

  std::int64_t size() const { return end - begin; }
  bool meets(Span other) const {
    return begin < end && other.begin < other.end && begin < other.end && other.begin < end;
  }
};

constexpr std::int64_t ceil_div(std::int64_t a, std::int64_t b) { return a / b + (a % b > 0); }
constexpr std::int64_t floor_div(std::int64_t a, std::int64_t b) { return a / b - (a % b < 0); }
constexpr std::int64_t floor_mod(std::int64_t a, std::int64_t b) { return a % b + (a % b < 0) * b; }

/// These throw std::invalid_argument on overflow.
std::int64_t checked_add(std::int64_t a, std::int64_t b);
std::int64_t checked_mul(std::int64_t a, std::int64_t b);
std::int64_t element_count(const Dims& shape);

/// From the lowest byte of any element to past the highest. Empty if there are no elements.
Span span_of(const Dims& shape, const Dims& strides, std::int64_t offset, int element_size);
inline Span span_of(const Layout& layout, int element_size) {
  return span_of(layout.shape, layout.strides, layout.offset, element_size);
}

/// Throws std::invalid_argument if an element lies past `max_offset`.
void check_addressable(const Layout& layout, int element_size);

/// Bytes of distinct elements: a broadcast axis counts once.
std::int64_t distinct_bytes(const Layout& layout, int element_size);

/// 0, 1, ..., rank - 1.
Dims all_axes(int rank);

/// result[k] = dims[axes[k]]
Dims permuted(const Dims& dims, const Dims& axes);
Layout permuted(const Layout& layout, const Dims& axes);

/// The axes from the largest stride's magnitude to the smallest. Ties keep their order.
Dims axes_by_stride(const Dims& strides);

/// A layout without gaps, whose axes lie in memory in `order`, outermost first.
Layout dense_layout(const Dims& shape, const Dims& order, int element_size);
Layout row_major_layout(const Dims& shape, int element_size);

/// Whether the strides are those of `dense_layout`, on every axis longer than 1.
bool is_dense(const Layout& layout, const Dims& order, int element_size);

/// The same elements under `shape`, to which the layout's own must broadcast.
Layout broadcast_to(const Layout& layout, const Dims& shape);

/// `count` indices along `axis`, from `start` and `step` apart.
Layout sliced(Layout layout, int axis, std::int64_t start, std::int64_t count,
              std::int64_t step = 1);

/// Splits `axis` into an outer axis and an inner one of extent `inner`, which must divide it.
Layout unmerged(Layout layout, int axis, std::int64_t inner);

/// The same elements in the same row-major order under `shape`, if strides can express that.
std::optional<Layout> reshaped(const Layout& layout, const Dims& shape, int element_size);

/// Rewrites layouts of one shape over the fewest axes that pair up the same elements, sorted by
/// the first layout's strides, which become non-negative. At least one axis remains.
void coalesce(std::span<Layout* const> layouts);

}  // namespace anystride
