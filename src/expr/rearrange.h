#pragma once

#include <span>

#include "anystride/graph.h"
#include "anystride/options.h"
#include "expr/heap.h"

namespace anystride {

/// The new array that `node`, of a kind from `cat` on, makes by copying views of its inputs.
Array rearrange(Heap& heap, const Node& node, std::span<const Array> inputs,
                const Options& options);

}  // namespace anystride
