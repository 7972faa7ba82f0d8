#pragma once

#include <cstdint>

#include "anystride/dtype.h"

namespace anystride {

/// Whose rules decide promotion and the layout of a new result.
enum class Library : std::uint8_t { torch, numpy, cupy };

enum class Rounding : std::uint8_t {
  fused,  ///< Narrow floats stay in float32 between ops.
  eager,  ///< Every op rounds to its dtype.
};

/// For measuring what the GPU planner's choices are worth. None of these changes a result.
struct Tuning {
  bool unroll = true;         ///< Several accesses a thread.
  bool interleave = true;     ///< No bounds tests in full tiles, so the body is one basic block.
  bool mixed_vectors = true;  ///< Vector accesses when the operands' dtypes differ.
  // Zero leaves each of these to the planner.
  int threads = 0;  ///< Threads a block.
  int lanes = 0;    ///< Elements a vector.
  int steps = 0;    ///< Vectors a thread.

  friend bool operator==(const Tuning&, const Tuning&) = default;
};

struct Options {
  Rounding rounding = Rounding::fused;
  Library library = Library::torch;
  DType default_float = DType::float32;  ///< PyTorch's default dtype. NumPy's is always float64.
  Tuning tuning{};

  friend bool operator==(const Options&, const Options&) = default;
};

}  // namespace anystride
