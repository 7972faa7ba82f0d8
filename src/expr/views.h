#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "anystride/graph.h"
#include "anystride/options.h"
#include "expr/heap.h"

namespace anystride {

std::string_view name_of(NodeKind kind);

/// `axis` counted from the front. Throws if an array of `rank` has no such axis.
int checked_axis(std::int64_t axis, int rank);

/// Throws if an extent is negative or the element count overflows.
Dims checked_shape(std::span<const std::int64_t> extents);

/// The view that `node`, of a kind from `permute` to `flatten`, takes of `x`.
Array view_of(Heap& heap, const Node& node, const Array& x);

/// `x` under `shape`: a view if the strides allow, else a view of a row-major copy.
Array reshape(Heap& heap, const Array& x, const Dims& shape);

/// `x`'s bytes as `dtype`.
Array bitcast(const Array& x, DType dtype);

}  // namespace anystride
