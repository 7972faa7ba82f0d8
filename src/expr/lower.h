#pragma once

#include <vector>

#include "anystride/options.h"
#include "expr/heap.h"
#include "expr/program.h"
#include "expr/scalar_source.h"

namespace anystride {

/// Loops of one store each, which between them write every byte of memory that the heap's writes
/// change, once. Their loads are of memory as it was before the call, even where a store overlaps.
struct Pieces {
  std::vector<Loop> loops;
  std::vector<ScalarSource> scalars;
};

/// Pushes views down to the loads, and removes every intermediate array.
Pieces lower(const Heap& heap, const Options& options);

}  // namespace anystride
