#pragma once

#include <array>
#include <cstddef>
#include <ranges>
#include <tuple>
#include <type_traits>
#include <utility>

#include "anystride/expr.h"
#include "anystride/function.h"

namespace anystride {
namespace detail {

inline constexpr std::size_t max_deduced_arity = 64;

template <std::size_t>
using Parameter = Expr;

/// The fewest arguments that `Body` takes.
template <class Body, std::size_t... positions>
constexpr std::size_t arity_of() {
  constexpr std::size_t count = sizeof...(positions);
  if constexpr (std::is_invocable_v<Body, Parameter<positions>...>) {
    return count;
  } else {
    static_assert(count < max_deduced_arity, "fuse: the parameters must be `auto` or `Expr`");
    return arity_of<Body, positions..., count>();
  }
}

template <class Returned>
void add_results(Graph& graph, const Returned& returned) {
  if constexpr (std::same_as<Returned, Expr>) {
    graph.results.push_back(returned.node());
  } else if constexpr (std::ranges::range<Returned>) {
    for (const auto& each : returned) add_results(graph, each);
  } else {
    std::apply([&](const auto&... each) { (add_results(graph, each), ...); }, returned);
  }
}

}  // namespace detail

/// Records `body`, which is called once, now. It takes an `Expr` for each argument, array or
/// scalar, and returns an `Expr`, a tuple or a range of them, or nothing if it works in place.
template <class Body>
Function fuse(Body body, Options options = {}) {
  Graph graph;
  [&]<std::size_t... positions>(std::index_sequence<positions...>) {
    const std::array<Expr, sizeof...(positions)> arguments{
        Expr(graph, {.kind = NodeKind::argument, .integers = {positions}})...};
    if constexpr (std::is_void_v<decltype(body(Expr(arguments[positions])...))>) {
      body(Expr(arguments[positions])...);
    } else {
      detail::add_results(graph, body(Expr(arguments[positions])...));
    }
  }(std::make_index_sequence<detail::arity_of<Body>()>());
  return Function(std::move(graph), options);
}

/// From any layout and dtype to any other. `source` broadcasts, and may be a scalar.
void copy(const Argument& source, const View& target, Stream stream = nullptr);

}  // namespace anystride
