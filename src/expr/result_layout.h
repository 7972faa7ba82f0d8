#pragma once

#include <span>

#include "anystride/graph.h"
#include "anystride/options.h"
#include "expr/heap.h"

// The order in memory, outermost axis first, that each array library gives a new array.

namespace anystride {

/// Of a pointwise op's result, to whose `shape` the operands broadcast.
Dims pointwise_order(std::span<const Array> operands, const Dims& shape, Library library);

/// Of a copy of `array`.
Dims copy_order(const Array& array, Order order, Library library);

/// Of an array that `parts` are joined or padded into.
Dims joined_order(std::span<const Array> parts, Library library);

/// Any order but `keep`, which gives row-major.
Dims named_order(Order order, int rank);

Dims padded_order(const Array& array, Library library);

}  // namespace anystride
