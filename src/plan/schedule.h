#pragma once

#include <cstdint>
#include <vector>

#include "expr/program.h"

namespace anystride {

/// A call's launches, in order.
struct Schedule {
  std::vector<Loop> loops;
  /// Bytes of each temporary: a copy of input that would be overwritten before it is read.
  std::vector<std::int64_t> temporaries;
};

/// Joins the pieces that can share an iteration, and orders the rest so that all memory is read
/// before it is written. Temporaries are numbered from `first_temporary`.
Schedule make_schedule(std::vector<Loop> pieces, int first_temporary);

/// Each distinct element that is loaded or stored, once.
std::int64_t bytes_moved(const Loop& loop);

}  // namespace anystride
