#pragma once

#include "anystride/expr.h"
#include "expr/heap.h"

namespace anystride {

/// Takes `gradient`, of the `result` of a view or a rearrangement, back to its input `which`.
/// Where the node repeats its input, the answer has axes that are yet to be summed.
Expr adjoint_of_view(const Node& node, std::span<const Array> inputs, int which,
                     const Array& result, const Expr& gradient);

/// Whether going from one shape to the other takes more than splitting and merging axes. Strides
/// can then express it only for an array that is row-major in memory.
bool is_tangled(const Dims& a, const Dims& b);

}  // namespace anystride
