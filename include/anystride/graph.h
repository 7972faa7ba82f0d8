#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "anystride/dtype.h"
#include "anystride/op.h"
#include "anystride/view.h"

// A function as it was recorded: no dtypes, shapes or strides until it meets its arguments.
// Most programs build one through `fuse` and `Expr`. Front ends add nodes themselves.

namespace anystride {

/// The order of a new array's axes in memory.
enum class Order : std::uint8_t { keep, row_major, column_major, channels_last };

/// Whose derivative a `maximum`, `minimum` or `clamp` has where its operands tie.
enum class Kink : std::uint8_t { own, clamp, hardtanh };

/// A slice's start or stop that was left out.
inline constexpr std::int64_t open_end = std::numeric_limits<std::int64_t>::min();

/// Each comment gives `(inputs) [integers]`. Negative axes count from the end. Nodes run in order
/// and mean what they do in eager PyTorch: a view shares its input's memory, and sees later writes.
enum class NodeKind : std::uint8_t {
  argument,  ///< () [position]
  constant,  ///< () [], with `value`
  op,        ///< (operands...) [an optional `Kink`], with `op`
  convert,   ///< (x) [always copy], with `dtype` and `order`. x itself if nothing has to change.
  bitcast,   ///< (x) [], with `dtype`. A view; a change of size rescales the last axis.
  assign,    ///< (target, value) [allow a lower category, is `out=`]. Writes, and gives the target.
  full,      ///< (value) [shape...], with `dtype` and `order`
  full_like,  ///< (x, value) [], with `dtype` and `order`
  arange,     ///< () [count]: int64 from zero
  detach,     ///< (x) []. x itself, but no gradient passes.

  // Views.
  permute,    ///< (x) [axes...]
  transpose,  ///< (x) [axis, axis]
  slice,      ///< (x) [axis, start, stop, step], as in Python
  select,     ///< (x) [axis, index]
  chunk,      ///< (x) [axis, count, which]
  unsqueeze,  ///< (x) [axis]
  squeeze,    ///< (x) [axes...]; with none, every axis of extent 1
  expand,     ///< (x) [shape...]; -1 keeps an extent
  view,       ///< (x) [shape...]; -1 is inferred. An error if the strides do not allow it.
  unflatten,  ///< (x) [axis, extents...]

  // Views where the strides allow, else copies.
  reshape,  ///< (x) [shape...]
  flatten,  ///< (x) [first axis, last axis]

  // New arrays.
  cat,                ///< (parts...) [axis]
  flip,               ///< (x) [axes...]
  roll,               ///< (x) [axis, shift]
  pad,                ///< (x, value) [before, after, ...], from the last axis backwards
  repeat,             ///< (x) [counts...]: tiles, as torch.Tensor.repeat does
  repeat_interleave,  ///< (x) [axis, count]
  pixel_shuffle,      ///< (x) [factor]
  pixel_unshuffle,    ///< (x) [factor]
};

struct Node {
  NodeKind kind = NodeKind::op;
  std::vector<int> inputs{};  ///< Earlier nodes.
  std::vector<std::int64_t> integers{};
  Op op{};
  std::optional<DType> dtype{};  ///< If absent: x's, or for `full` the value's default.
  Order order = Order::keep;
  Scalar value{};
  bool no_grad = false;  ///< Recorded while gradients were off.

  friend bool operator==(const Node&, const Node&) = default;
};

struct Graph {
  std::vector<Node> nodes;
  std::vector<int> results;

  int add(Node node) {
    nodes.push_back(std::move(node));
    return static_cast<int>(nodes.size()) - 1;
  }

  friend bool operator==(const Graph&, const Graph&) = default;
};

std::size_t hash(const Graph& graph);

}  // namespace anystride
