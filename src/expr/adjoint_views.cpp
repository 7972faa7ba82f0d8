#include "expr/adjoint_views.h"

#include <algorithm>
#include <vector>

#include "expr/views.h"
#include "layout/text.h"

namespace anystride {
namespace {

Expr zeros(const Expr& beside, const Dims& shape, DType dtype) {
  const Expr zero(beside.graph(), {.kind = NodeKind::constant, .value = 0});
  return detail::record(
      {.kind = NodeKind::full, .integers = {std::from_range, shape}, .dtype = dtype}, {zero});
}

/// For `slice`, `chunk` and `select`.
Expr scattered(const Node& node, const Array& x, const Expr& gradient) {
  if (element_count(x.shape()) == 0) return zeros(gradient, x.shape(), x.dtype);
  const int axis = checked_axis(node.integers.at(0), x.rank());
  // With these strides, an offset is an index along the axis.
  Layout indices{x.shape(), Dims::filled(x.rank(), 0)};
  indices.strides[axis] = 1;
  Heap unused;
  const Layout part = view_of(unused, node, x.with(indices)).layout;

  const bool selects = node.kind == NodeKind::select;
  const std::int64_t count = selects ? 1 : part.shape[axis];
  if (count == 0) return zeros(gradient, x.shape(), x.dtype);
  if (count > 1 && part.strides[axis] != 1) {
    const Expr whole = zeros(gradient, x.shape(), compute_dtype(x.dtype));
    assign(detail::record({.kind = node.kind, .integers = node.integers}, {whole}), gradient);
    return whole;
  }
  std::vector<std::int64_t> pads(std::size_t{2} * (x.rank() - 1 - axis));
  pads.insert(pads.end(), {part.offset, x.shape()[axis] - part.offset - count});
  return pad(selects ? unsqueeze(gradient, axis) : gradient, pads);
}

Expr part_of_cat(const Node& node, std::span<const Array> parts, int which, const Array& result,
                 const Expr& gradient) {
  const Array& part = parts[which];
  if (element_count(part.shape()) == 0) return zeros(gradient, part.shape(), part.dtype);
  const int axis = checked_axis(node.integers.at(0), result.rank());
  std::int64_t start = 0;
  for (const Array& earlier : parts.first(which)) {
    if (earlier.rank() == result.rank()) start += earlier.shape()[axis];
  }
  return slice(gradient, axis, start, start + part.shape()[axis]);
}

/// Gives each axis's copies an axis of their own, at the front.
Expr stacked_copies(const Array& x, const Dims& counts, bool interleaved, const Expr& gradient) {
  const int added = counts.size() - x.rank();
  Dims split;
  Dims copies;
  Dims kept;
  for (int axis = 0; axis < counts.size(); ++axis) {
    const auto add_axis = [&](Dims& group, std::int64_t extent) {
      group.push_back(split.size());
      split.push_back(extent);
    };
    if (counts[axis] != 1 && !interleaved) add_axis(copies, counts[axis]);
    if (axis >= added) add_axis(kept, x.shape()[axis - added]);
    if (counts[axis] != 1 && interleaved) add_axis(copies, counts[axis]);
  }
  for (const std::int64_t axis : kept) copies.push_back(axis);
  return permute(reshape(gradient, split), copies);
}

}  // namespace

Expr adjoint_of_view(const Node& node, std::span<const Array> inputs, int which,
                     const Array& result, const Expr& gradient) {
  const Array& x = inputs[0];
  std::vector<std::int64_t> n = node.integers;
  switch (node.kind) {
    case NodeKind::permute: {
      Dims inverse = Dims::filled(x.rank(), 0);
      for (int axis = 0; axis < x.rank(); ++axis) inverse[checked_axis(n[axis], x.rank())] = axis;
      return permute(gradient, inverse);
    }
    case NodeKind::transpose:
    case NodeKind::flip:
      return detail::record({.kind = node.kind, .integers = n}, {gradient});
    case NodeKind::slice:
    case NodeKind::select:
    case NodeKind::chunk:
      return scattered(node, x, gradient);
    case NodeKind::expand:
      return gradient;
    case NodeKind::unsqueeze:
    case NodeKind::squeeze:
    case NodeKind::view:
    case NodeKind::unflatten:
    case NodeKind::reshape:
    case NodeKind::flatten:
      return reshape(gradient, x.shape());
    case NodeKind::cat:
      return part_of_cat(node, inputs, which, result, gradient);
    case NodeKind::roll:
      return roll(gradient, -n.at(1), static_cast<int>(n.at(0)));
    case NodeKind::pad:
      if (which == 1) refuse("pad: there is no derivative by the value");
      for (std::int64_t& width : n) width = -width;
      return pad(gradient, n);
    case NodeKind::repeat:
      return stacked_copies(x, Dims(n), false, gradient);
    case NodeKind::repeat_interleave: {
      Dims counts = Dims::filled(x.rank(), 1);
      counts[checked_axis(n.at(0), x.rank())] = n.at(1);
      return stacked_copies(x, counts, true, gradient);
    }
    case NodeKind::pixel_shuffle:
      return pixel_unshuffle(gradient, static_cast<int>(n.at(0)));
    case NodeKind::pixel_unshuffle:
      return pixel_shuffle(gradient, static_cast<int>(n.at(0)));
    default:
      refuse(name_of(node.kind), ": there is no derivative");
  }
}

bool is_tangled(const Dims& a, const Dims& b) {
  if (element_count(a) == 0) return false;
  std::vector<std::int64_t> strides;
  for (const Dims& shape : {a, b}) {
    const Dims each = row_major_layout(shape, 1).strides;
    strides.append_range(each);
  }
  std::ranges::sort(strides);
  return std::ranges::adjacent_find(strides, [](std::int64_t low, std::int64_t high) {
           return high % low != 0;
         }) != strides.end();
}

}  // namespace anystride
