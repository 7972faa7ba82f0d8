#pragma once

#include "kernels/types.h"

// Shared by the planner and the kernels.

namespace anystride::kernels {

/// How a thread gets at the elements of one vector of an operand.
enum class Mode : unsigned char {
  vector,      ///< Adjacent and aligned: accesses of up to 16 bytes.
  shifted,     ///< Adjacent but misaligned: the aligned loads around them, shifted in registers.
  straddling,  ///< Like `shifted`, but a vector may run into the next row: two of those, joined.
  broadcast,   ///< All the same: one load.
  two_rows,    ///< The same along a row, but a vector may run into the next: two loads.
  scalar,      ///< Anywhere: an access each.
  position,    ///< No memory: each element is its own offset.
  staged,      ///< In shared memory, in the order of the first result.
};

inline constexpr int line_bytes = 128;

/// The most axes that a tile kernel's grid, and any one walk within its tile, may have.
inline constexpr int grid_axes = 16;
inline constexpr int tile_axes = 8;

/// A tile's coordinates on up to three axes are compared at once, as fields of one word.
inline constexpr int coordinate_bits = 10;
inline constexpr int coordinate_fields = 3;

/// The widest access that divides `bytes`.
AX_INLINE constexpr int access_size(int bytes) { return bytes % 16 == 0 ? 16 : bytes & -bytes; }

}  // namespace anystride::kernels
