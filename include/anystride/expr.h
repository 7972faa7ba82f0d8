#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "anystride/graph.h"

// What a fused lambda works on. Each function here adds a node to the graph being recorded, and
// means what its namesake does in PyTorch.

namespace anystride {

/// An array or a scalar, whose dtype and shape are not known until the function is called.
class Expr {
 public:
  Expr(Graph& graph, Node node) : graph_(&graph), node_(graph.add(std::move(node))) {}

  Graph& graph() const { return *graph_; }
  int node() const { return node_; }

 private:
  Graph* graph_;
  int node_;
};

template <class T>
concept Value = std::same_as<T, Expr> || std::convertible_to<T, Scalar>;

/// Expressions and numbers, with at least one expression.
template <class... Ts>
concept Values = (Value<Ts> && ...) && (std::same_as<Ts, Expr> || ...);

namespace detail {

using Input = std::variant<Expr, Scalar>;

/// Adds `node` with `inputs`, of which the numbers become constants.
Expr record(Node node, std::span<const Input> inputs);

inline Expr record(Node node, std::initializer_list<Input> inputs) {
  return record(std::move(node), std::span(inputs));
}

}  // namespace detail

#define ANYSTRIDE_FUNCTION(name, arity, ...)                               \
  template <class... Ts>                                                   \
    requires(sizeof...(Ts) == (arity) && Values<Ts...>)                    \
  Expr name(const Ts&... operands) {                                       \
    return detail::record({.op = Op::name}, {detail::Input(operands)...}); \
  }
ANYSTRIDE_OPS(ANYSTRIDE_FUNCTION)
#undef ANYSTRIDE_FUNCTION

/// Writes `value` into `target`'s memory, rounding to its dtype, and gives `target`.
template <Value T>
Expr assign(const Expr& target, const T& value) {
  return detail::record({.kind = NodeKind::assign, .integers = {1}}, {target, value});
}

#define ANYSTRIDE_OPERATOR(symbol, name)         \
  template <class A, class B>                    \
    requires Values<A, B>                        \
  Expr operator symbol(const A& a, const B& b) { \
    return name(a, b);                           \
  }

// As in PyTorch, `x += y` writes into x's memory, and `x = x + y` does not.
#define ANYSTRIDE_ASSIGNING_OPERATOR(symbol, name)                                       \
  ANYSTRIDE_OPERATOR(symbol, name)                                                       \
  template <Value T>                                                                     \
  Expr operator symbol## = (const Expr& a, const T& b) {                                 \
    return detail::record({.kind = NodeKind::assign, .integers = {0}}, {a, name(a, b)}); \
  }

ANYSTRIDE_ASSIGNING_OPERATOR(+, add)
ANYSTRIDE_ASSIGNING_OPERATOR(-, sub)
ANYSTRIDE_ASSIGNING_OPERATOR(*, mul)
ANYSTRIDE_ASSIGNING_OPERATOR(/, div)
ANYSTRIDE_ASSIGNING_OPERATOR(%, remainder)
ANYSTRIDE_ASSIGNING_OPERATOR(&, bitwise_and)
ANYSTRIDE_ASSIGNING_OPERATOR(|, bitwise_or)
ANYSTRIDE_ASSIGNING_OPERATOR(^, bitwise_xor)
ANYSTRIDE_ASSIGNING_OPERATOR(<<, bitwise_left_shift)
ANYSTRIDE_ASSIGNING_OPERATOR(>>, bitwise_right_shift)
ANYSTRIDE_OPERATOR(==, eq)
ANYSTRIDE_OPERATOR(!=, ne)
ANYSTRIDE_OPERATOR(<, lt)
ANYSTRIDE_OPERATOR(<=, le)
ANYSTRIDE_OPERATOR(>, gt)
ANYSTRIDE_OPERATOR(>=, ge)
ANYSTRIDE_OPERATOR(&&, logical_and)
ANYSTRIDE_OPERATOR(||, logical_or)
#undef ANYSTRIDE_ASSIGNING_OPERATOR
#undef ANYSTRIDE_OPERATOR

inline Expr operator-(const Expr& x) { return neg(x); }
inline Expr operator~(const Expr& x) { return bitwise_not(x); }
inline Expr operator!(const Expr& x) { return logical_not(x); }

Expr cast(const Expr& x, DType dtype);
Expr bitcast(const Expr& x, DType dtype);
Expr contiguous(const Expr& x, Order order = Order::row_major);
Expr clone(const Expr& x);
Expr detach(const Expr& x);
Expr full_like(const Expr& x, Scalar value, std::optional<DType> dtype = std::nullopt);
/// 0, 1, ..., count - 1 as int64, in the function that `beside` belongs to.
Expr arange(const Expr& beside, std::int64_t count);

// Views and rearrangements, none of which costs a pass over memory.
Expr permute(const Expr& x, const Dims& axes);
Expr transpose(const Expr& x, int a, int b);
Expr slice(const Expr& x, int axis, std::int64_t start, std::int64_t stop = open_end,
           std::int64_t step = 1);
Expr select(const Expr& x, int axis, std::int64_t index);
std::vector<Expr> chunk(const Expr& x, int count, int axis);
Expr unsqueeze(const Expr& x, int axis);
Expr squeeze(const Expr& x, int axis);
Expr expand(const Expr& x, const Dims& shape);
Expr reshape(const Expr& x, const Dims& shape);
Expr flatten(const Expr& x, int first = 0, int last = -1);
Expr unflatten(const Expr& x, int axis, const Dims& extents);
Expr cat(const std::vector<Expr>& parts, int axis);
Expr stack(const std::vector<Expr>& parts, int axis);
Expr flip(const Expr& x, const Dims& axes);
Expr roll(const Expr& x, std::int64_t shift, int axis);
/// `pads` has a pair, before and after, for each axis from the last backwards.
Expr pad(const Expr& x, const std::vector<std::int64_t>& pads, Scalar value = 0);
Expr repeat(const Expr& x, const Dims& counts);
Expr repeat_interleave(const Expr& x, std::int64_t count, int axis);
Expr pixel_shuffle(const Expr& x, int factor);
Expr pixel_unshuffle(const Expr& x, int factor);

}  // namespace anystride
