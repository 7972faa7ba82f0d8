#include "anystride/expr.h"

#include <algorithm>

#include "layout/text.h"

namespace anystride {
namespace {

Expr view_of(const Expr& x, NodeKind kind, std::span<const std::int64_t> integers) {
  return detail::record({.kind = kind, .integers = {std::from_range, integers}}, {x});
}

Expr view_of(const Expr& x, NodeKind kind, std::initializer_list<std::int64_t> integers) {
  return view_of(x, kind, std::span(integers));
}

}  // namespace

Expr detail::record(Node node, std::span<const Input> inputs) {
  const auto first = std::ranges::find(inputs, 0, &Input::index);
  if (first == inputs.end()) refuse("fuse: an op needs at least one expression");
  Graph& graph = std::get<Expr>(*first).graph();
  for (const Input& input : inputs) {
    if (const auto* number = std::get_if<Scalar>(&input)) {
      node.inputs.push_back(graph.add({.kind = NodeKind::constant, .value = *number}));
      continue;
    }
    const Expr& expr = std::get<Expr>(input);
    if (&expr.graph() != &graph) refuse("fuse: an expression of another function was used");
    node.inputs.push_back(expr.node());
  }
  return {graph, std::move(node)};
}

Expr cast(const Expr& x, DType dtype) {
  return detail::record({.kind = NodeKind::convert, .integers = {0}, .dtype = dtype}, {x});
}

Expr bitcast(const Expr& x, DType dtype) {
  return detail::record({.kind = NodeKind::bitcast, .dtype = dtype}, {x});
}

Expr contiguous(const Expr& x, Order order) {
  return detail::record({.kind = NodeKind::convert, .integers = {0}, .order = order}, {x});
}

Expr clone(const Expr& x) { return view_of(x, NodeKind::convert, {1}); }

Expr detach(const Expr& x) { return view_of(x, NodeKind::detach, {}); }

Expr full_like(const Expr& x, Scalar value, std::optional<DType> dtype) {
  return detail::record({.kind = NodeKind::full_like, .dtype = dtype}, {x, value});
}

Expr arange(const Expr& beside, std::int64_t count) {
  return {beside.graph(), {.kind = NodeKind::arange, .integers = {count}}};
}

Expr permute(const Expr& x, const Dims& axes) { return view_of(x, NodeKind::permute, axes); }

Expr transpose(const Expr& x, int a, int b) { return view_of(x, NodeKind::transpose, {a, b}); }

Expr slice(const Expr& x, int axis, std::int64_t start, std::int64_t stop, std::int64_t step) {
  return view_of(x, NodeKind::slice, {axis, start, stop, step});
}

Expr select(const Expr& x, int axis, std::int64_t index) {
  return view_of(x, NodeKind::select, {axis, index});
}

std::vector<Expr> chunk(const Expr& x, int count, int axis) {
  std::vector<Expr> chunks;
  chunks.reserve(std::max(count, 0));
  for (int which = 0; which < count; ++which) {
    chunks.push_back(view_of(x, NodeKind::chunk, {axis, count, which}));
  }
  return chunks;
}

Expr unsqueeze(const Expr& x, int axis) { return view_of(x, NodeKind::unsqueeze, {axis}); }

Expr squeeze(const Expr& x, int axis) { return view_of(x, NodeKind::squeeze, {axis}); }

Expr expand(const Expr& x, const Dims& shape) { return view_of(x, NodeKind::expand, shape); }

Expr reshape(const Expr& x, const Dims& shape) { return view_of(x, NodeKind::reshape, shape); }

Expr flatten(const Expr& x, int first, int last) {
  return view_of(x, NodeKind::flatten, {first, last});
}

Expr unflatten(const Expr& x, int axis, const Dims& extents) {
  Dims integers = extents;
  integers.insert(0, axis);
  return view_of(x, NodeKind::unflatten, integers);
}

Expr cat(const std::vector<Expr>& parts, int axis) {
  return detail::record({.kind = NodeKind::cat, .integers = {axis}},
                        std::vector<detail::Input>(std::from_range, parts));
}

Expr stack(const std::vector<Expr>& parts, int axis) {
  std::vector<Expr> widened = parts;
  for (Expr& part : widened) part = unsqueeze(part, axis);
  return cat(widened, axis);
}

Expr flip(const Expr& x, const Dims& axes) { return view_of(x, NodeKind::flip, axes); }

Expr roll(const Expr& x, std::int64_t shift, int axis) {
  return view_of(x, NodeKind::roll, {axis, shift});
}

Expr pad(const Expr& x, const std::vector<std::int64_t>& pads, Scalar value) {
  return detail::record({.kind = NodeKind::pad, .integers = pads}, {x, value});
}

Expr repeat(const Expr& x, const Dims& counts) { return view_of(x, NodeKind::repeat, counts); }

Expr repeat_interleave(const Expr& x, std::int64_t count, int axis) {
  return view_of(x, NodeKind::repeat_interleave, {axis, count});
}

Expr pixel_shuffle(const Expr& x, int factor) {
  return view_of(x, NodeKind::pixel_shuffle, {factor});
}

Expr pixel_unshuffle(const Expr& x, int factor) {
  return view_of(x, NodeKind::pixel_unshuffle, {factor});
}

}  // namespace anystride
