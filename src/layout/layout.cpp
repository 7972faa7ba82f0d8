#include "layout/layout.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "layout/text.h"

namespace anystride {
namespace {

/// Out of line, so that the checks themselves are small enough to inline.
[[noreturn, gnu::noinline]] void refuse_overflow(std::int64_t a, const char* op, std::int64_t b) {
  refuse("size ", a, op, b, " overflows 64 bits");
}

}  // namespace

void Dims::refuse_rank(std::size_t rank) {
  refuse("rank ", rank, " is past the limit of ", max_rank, " axes");
}

std::string to_string(const Dims& dims) {
  std::string list;
  for (const std::int64_t value : dims) list += text(list.empty() ? "" : ", ", value);
  return text("[", list, "]");
}

std::int64_t checked_add(std::int64_t a, std::int64_t b) {
  std::int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) refuse_overflow(a, " + ", b);
  return sum;
}

std::int64_t checked_mul(std::int64_t a, std::int64_t b) {
  std::int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) refuse_overflow(a, " * ", b);
  return product;
}

std::int64_t element_count(const Dims& shape) {
  if (std::ranges::contains(shape, 0)) return 0;
  return std::ranges::fold_left(shape, std::int64_t{1}, checked_mul);
}

Span span_of(const Dims& shape, const Dims& strides, std::int64_t offset, int element_size) {
  if (std::ranges::contains(shape, 0)) return {offset, offset};
  Span span{offset, checked_add(offset, element_size)};
  for (int axis = 0; axis < shape.size(); ++axis) {
    const std::int64_t reach = checked_mul(shape[axis] - 1, strides[axis]);
    std::int64_t& side = reach < 0 ? span.begin : span.end;
    side = checked_add(side, reach);
  }
  return span;
}

void check_addressable(const Layout& layout, int element_size) {
  const Span span = span_of(layout, element_size);
  if (span.begin < -max_offset || span.end > max_offset) {
    refuse("shape ", layout.shape, " with byte strides ", layout.strides, " overflows any memory");
  }
}

std::int64_t distinct_bytes(const Layout& layout, int element_size) {
  std::int64_t bytes = element_size;
  for (int axis = 0; axis < layout.rank(); ++axis) {
    if (layout.strides[axis] != 0) bytes = checked_mul(bytes, layout.shape[axis]);
  }
  return bytes;
}

Dims all_axes(int rank) {
  Dims axes = Dims::filled(rank, 0);
  std::ranges::iota(axes, 0);
  return axes;
}

Dims permuted(const Dims& dims, const Dims& axes) {
  Dims result;
  for (const std::int64_t axis : axes) result.push_back(dims[axis]);
  return result;
}

Layout permuted(const Layout& layout, const Dims& axes) {
  return {permuted(layout.shape, axes), permuted(layout.strides, axes), layout.offset};
}

Dims axes_by_stride(const Dims& strides) {
  Dims axes = all_axes(strides.size());
  std::ranges::sort(axes, {},
                    [&](std::int64_t axis) { return std::pair(-std::abs(strides[axis]), axis); });
  return axes;
}

Layout dense_layout(const Dims& shape, const Dims& order, int element_size) {
  Layout layout{shape, shape};
  std::int64_t stride = element_size;
  for (int place = order.size() - 1; place >= 0; --place) {
    layout.strides[order[place]] = stride;
    stride = checked_mul(stride, std::max<std::int64_t>(shape[order[place]], 1));
  }
  return layout;
}

Layout row_major_layout(const Dims& shape, int element_size) {
  return dense_layout(shape, all_axes(shape.size()), element_size);
}

bool is_dense(const Layout& layout, const Dims& order, int element_size) {
  if (element_count(layout.shape) == 0) return true;
  const Dims dense = dense_layout(layout.shape, order, element_size).strides;
  return std::ranges::all_of(order, [&](std::int64_t axis) {
    return layout.shape[axis] == 1 || layout.strides[axis] == dense[axis];
  });
}

Layout broadcast_to(const Layout& layout, const Dims& shape) {
  Layout result{shape, Dims::filled(shape.size(), 0), layout.offset};
  const int added = shape.size() - layout.rank();
  for (int axis = std::max(0, -added); axis < layout.rank(); ++axis) {
    if (layout.shape[axis] == shape[added + axis]) {
      result.strides[added + axis] = layout.strides[axis];
    }
  }
  return result;
}

Layout sliced(Layout layout, int axis, std::int64_t start, std::int64_t count, std::int64_t step) {
  layout.offset += start * layout.strides[axis];
  layout.shape[axis] = count;
  layout.strides[axis] = checked_mul(layout.strides[axis], step);
  return layout;
}

Layout unmerged(Layout layout, int axis, std::int64_t inner) {
  layout.shape.insert(axis + 1, inner);
  layout.strides.insert(axis + 1, layout.strides[axis]);
  layout.shape[axis] /= inner;
  layout.strides[axis] *= inner;
  return layout;
}

std::optional<Layout> reshaped(const Layout& layout, const Dims& shape, int element_size) {
  if (shape == layout.shape) return layout;
  Layout result = row_major_layout(shape, element_size);
  result.offset = layout.offset;
  if (element_count(shape) <= 1) return result;

  // From the inside out, each new axis takes its extent from a run of evenly spaced elements.
  int unread = layout.rank();
  std::int64_t run = 1;
  std::int64_t stride = layout.strides.back();
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    while (run % shape[axis] != 0) {
      --unread;
      if (layout.shape[unread] == 1) continue;
      if (run == 1) stride = layout.strides[unread];
      if (layout.strides[unread] != stride * run) return std::nullopt;
      run *= layout.shape[unread];
    }
    result.strides[axis] = stride;
    stride *= shape[axis];
    run /= shape[axis];
  }
  return result;
}

void coalesce(std::span<Layout* const> layouts) {
  const Layout first = *layouts.front();
  Dims axes;
  for (const std::int64_t axis : axes_by_stride(first.strides)) {
    if (first.shape[axis] != 1) axes.push_back(axis);
  }
  for (Layout* layout : layouts) {
    for (int axis = 0; axis < first.rank(); ++axis) {
      const std::int64_t extent = first.shape[axis];
      if (first.strides[axis] < 0) *layout = sliced(*layout, axis, extent - 1, extent, -1);
    }
    *layout = axes.empty() ? Layout{{1}, {0}, layout->offset} : permuted(*layout, axes);
  }
  for (int inner = axes.size() - 1; inner > 0; --inner) {
    const auto continues = [&](const Layout* layout) {
      return layout->strides[inner - 1] == layout->strides[inner] * layout->shape[inner];
    };
    if (!std::ranges::all_of(layouts, continues)) continue;
    for (Layout* layout : layouts) {
      layout->shape[inner] *= layout->shape[inner - 1];
      layout->shape.erase(inner - 1);
      layout->strides.erase(inner - 1);
    }
  }
}

}  // namespace anystride
