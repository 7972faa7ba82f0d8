#include "expr/views.h"

#include <algorithm>
#include <array>

#include "layout/text.h"

namespace anystride {
namespace {

using Integers = std::span<const std::int64_t>;

/// `extents` with its -1, if any, chosen to make `count` elements.
Dims inferred_shape(Integers extents, std::int64_t count) {
  Dims shape(extents);
  std::int64_t* unknown = std::ranges::find(shape, -1);
  if (unknown != shape.end()) {
    *unknown = 1;
    const std::int64_t known = element_count(checked_shape(shape));
    if (known == 0) refuse("the -1 in ", Dims(extents), " could be any extent");
    *unknown = count / known;
  }
  if (element_count(checked_shape(shape)) != count) {
    refuse("shape ", Dims(extents), " does not hold ", count, " elements");
  }
  return shape;
}

/// `shape` with the axes from `first` to `last` replaced.
Dims spliced(const Dims& shape, int first, int last, const Dims& replacement) {
  Dims result(Integers(shape).first(first));
  for (const std::int64_t extent : replacement) result.push_back(extent);
  for (int axis = last + 1; axis < shape.size(); ++axis) result.push_back(shape[axis]);
  return result;
}

Layout permute(const Layout& layout, Integers axes) {
  Dims order;
  for (const std::int64_t axis : axes) order.push_back(checked_axis(axis, layout.rank()));
  if (!std::ranges::is_permutation(order, all_axes(layout.rank()))) {
    refuse(Dims(axes), " is not an order of the axes of shape ", layout.shape);
  }
  return permuted(layout, order);
}

Layout transpose(const Layout& layout, std::int64_t a, std::int64_t b) {
  Dims order = all_axes(layout.rank());
  const int rank = std::max(layout.rank(), 1);
  std::swap(order[checked_axis(a, rank)], order[checked_axis(b, rank)]);
  return permuted(layout, order);
}

Layout slice(const Layout& layout, int axis, std::int64_t start, std::int64_t stop,
             std::int64_t step) {
  if (step == 0 || step == open_end) refuse("the step cannot be ", step);
  const std::int64_t extent = layout.shape[axis];
  const std::int64_t lowest = step > 0 ? 0 : -1;
  const std::int64_t highest = lowest + extent;
  const auto clamped = [&](std::int64_t index, std::int64_t if_open) {
    if (index == open_end) return if_open;
    return std::clamp(index < 0 ? index + extent : index, lowest, highest);
  };
  start = clamped(start, step > 0 ? lowest : highest);
  stop = clamped(stop, step > 0 ? highest : lowest);
  const std::int64_t count =
      step > 0 ? ceil_div(stop - start, step) : ceil_div(start - stop, -step);
  if (count <= 0) return sliced(layout, axis, 0, 0);
  return sliced(layout, axis, start, count, std::clamp(step, -extent, extent));
}

Layout without_axis(Layout layout, int axis) {
  layout.shape.erase(axis);
  layout.strides.erase(axis);
  return layout;
}

Layout select(const Layout& layout, int axis, std::int64_t index) {
  const std::int64_t extent = layout.shape[axis];
  if (index < -extent || index >= extent) {
    refuse("index ", index, " is outside axis ", axis, " of shape ", layout.shape);
  }
  return without_axis(sliced(layout, axis, floor_mod(index, extent), 1), axis);
}

Layout chunk(const Layout& layout, int axis, std::int64_t count, std::int64_t which) {
  const std::int64_t extent = layout.shape[axis];
  const std::int64_t size = count > 0 ? ceil_div(extent, count) : 0;
  if (which < 0 || which >= (size > 0 ? ceil_div(extent, size) : count)) {
    refuse("an axis of ", extent, " cut into ", count, " has no chunk ", which);
  }
  return sliced(layout, axis, which * size, std::min(size, extent - which * size));
}

Layout unsqueeze(Layout layout, int axis, int element_size) {
  const bool last = axis == layout.rank();
  layout.strides.insert(axis, last ? element_size : layout.strides[axis] * layout.shape[axis]);
  layout.shape.insert(axis, 1);
  return layout;
}

Layout squeeze(Layout layout, Integers axes) {
  Dims named;
  for (const std::int64_t axis : axes) {
    named.push_back(checked_axis(axis, std::max(layout.rank(), 1)));
  }
  for (int axis = layout.rank() - 1; axis >= 0; --axis) {
    const bool chosen = axes.empty() || std::ranges::contains(named, axis);
    if (chosen && layout.shape[axis] == 1) layout = without_axis(layout, axis);
  }
  return layout;
}

Layout expand(const Layout& layout, Integers extents) {
  Dims shape(extents);
  const int added = shape.size() - layout.rank();
  bool fits = added >= 0;
  for (int axis = 0; fits && axis < layout.rank(); ++axis) {
    if (shape[added + axis] == -1) shape[added + axis] = layout.shape[axis];
    fits = layout.shape[axis] == 1 || layout.shape[axis] == shape[added + axis];
  }
  if (!fits) refuse("shape ", layout.shape, " does not broadcast to ", Dims(extents));
  return broadcast_to(layout, checked_shape(shape));
}

Layout view(const Array& x, const Dims& shape) {
  const std::optional<Layout> layout = reshaped(x.layout, shape, size_of(x.dtype));
  if (!layout) refuse("the strides of shape ", x.shape(), " do not allow ", shape, "; use reshape");
  return *layout;
}

Array flatten(Heap& heap, const Array& x, std::int64_t from, std::int64_t to) {
  const int first = checked_axis(from, std::max(x.rank(), 1));
  const int last = checked_axis(to, std::max(x.rank(), 1));
  if (first > last) refuse("axis ", from, " comes after axis ", to);
  if (x.rank() == 0) return reshape(heap, x, {1});
  const std::int64_t extent = element_count(Integers(x.shape()).subspan(first, last - first + 1));
  return reshape(heap, x, spliced(x.shape(), first, last, {extent}));
}

}  // namespace

std::string_view name_of(NodeKind kind) {
  static constexpr std::array<std::string_view, 30> names = {"argument",
                                                             "constant",
                                                             "op",
                                                             "cast",
                                                             "bitcast",
                                                             "copy",
                                                             "full",
                                                             "full_like",
                                                             "arange",
                                                             "detach",
                                                             "permute",
                                                             "transpose",
                                                             "slice",
                                                             "select",
                                                             "chunk",
                                                             "unsqueeze",
                                                             "squeeze",
                                                             "expand",
                                                             "view",
                                                             "unflatten",
                                                             "reshape",
                                                             "flatten",
                                                             "cat",
                                                             "flip",
                                                             "roll",
                                                             "pad",
                                                             "repeat",
                                                             "repeat_interleave",
                                                             "pixel_shuffle",
                                                             "pixel_unshuffle"};
  return names.at(static_cast<int>(kind));
}

int checked_axis(std::int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) refuse("there is no axis ", axis, " among ", rank);
  return static_cast<int>(floor_mod(axis, rank));
}

Dims checked_shape(Integers extents) {
  const Dims shape(extents);
  if (std::ranges::any_of(shape, [](std::int64_t extent) { return extent < 0; })) {
    refuse("shape ", shape, " has a negative extent");
  }
  // A zero does not excuse the other extents, since strides are their products.
  std::int64_t count = 1;
  for (const std::int64_t extent : shape) count = checked_mul(count, extent > 0 ? extent : 1);
  if (count > max_offset) refuse("shape ", shape, " overflows any memory");
  return shape;
}

Array view_of(Heap& heap, const Node& node, const Array& x) {
  const std::vector<std::int64_t>& n = node.integers;
  const auto axis = [&] { return checked_axis(n.at(0), x.rank()); };
  switch (node.kind) {
    case NodeKind::permute:
      return x.with(permute(x.layout, n));
    case NodeKind::transpose:
      return x.with(transpose(x.layout, n.at(0), n.at(1)));
    case NodeKind::slice:
      return x.with(slice(x.layout, axis(), n.at(1), n.at(2), n.at(3)));
    case NodeKind::select:
      return x.with(select(x.layout, axis(), n.at(1)));
    case NodeKind::chunk:
      return x.with(chunk(x.layout, axis(), n.at(1), n.at(2)));
    case NodeKind::unsqueeze:
      return x.with(unsqueeze(x.layout, checked_axis(n.at(0), x.rank() + 1), size_of(x.dtype)));
    case NodeKind::squeeze:
      return x.with(squeeze(x.layout, n));
    case NodeKind::expand:
      return x.with(expand(x.layout, n));
    case NodeKind::view:
      return x.with(view(x, inferred_shape(n, element_count(x.shape()))));
    case NodeKind::unflatten: {
      const int split = axis();
      const Dims extents = inferred_shape(Integers(n).subspan(1), x.shape()[split]);
      return x.with(view(x, spliced(x.shape(), split, split, extents)));
    }
    case NodeKind::reshape:
      return reshape(heap, x, inferred_shape(n, element_count(x.shape())));
    default:
      return flatten(heap, x, n.at(0), n.at(1));
  }
}

Array reshape(Heap& heap, const Array& x, const Dims& shape) {
  if (const auto layout = reshaped(x.layout, shape, size_of(x.dtype))) return x.with(*layout);
  return heap.clone(x, x.dtype, all_axes(x.rank())).with(row_major_layout(shape, size_of(x.dtype)));
}

Array bitcast(const Array& x, DType dtype) {
  Array result = x;
  result.dtype = dtype;
  result.rounded = true;
  if (size_of(dtype) == size_of(x.dtype)) return result;
  Layout& layout = result.layout;
  if (x.rank() == 0 || (layout.strides.back() != size_of(x.dtype) && layout.shape.back() > 1) ||
      layout.shape.back() * size_of(x.dtype) % size_of(dtype) != 0) {
    refuse("the last axis of ", x.dtype, " ", x.shape(), " is not a dense run of whole ", dtype);
  }
  layout.shape.back() = layout.shape.back() * size_of(x.dtype) / size_of(dtype);
  layout.strides.back() = size_of(dtype);
  return result;
}

}  // namespace anystride
