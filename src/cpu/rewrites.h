#pragma once

#include "expr/program.h"

// Rewrites of a loop that keep every bit. They may leave instructions unused.

namespace anystride::cpu {

/// A change of sign, between casts from and to one 16-bit float, becomes an op on that float.
Loop with_narrow_signs(Loop loop);

/// The scaled sums of float32, such as `addcmul`, become the steps that define them. A chain then
/// converts each operand as it comes to it.
Loop with_scaled_sums_split(Loop loop);

/// A load that cannot change any result, as under `isfinite` of an integer, reads only one element.
Loop with_idle_loads_pinned(Loop loop);

}  // namespace anystride::cpu
