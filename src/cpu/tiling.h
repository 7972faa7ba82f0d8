#pragma once

#include <cstdint>
#include <vector>

#include "anystride/dims.h"
#include "expr/program.h"

// A loop's index space is cut into tiles, which threads share out. A tile's innermost axes,
// flattened, are a line. The lines along its next axis are the rows of a plane.

namespace anystride::cpu {

/// How an operand meets a line.
enum class Mode : std::uint8_t {
  direct,   ///< Its elements are adjacent, and are used where they lie.
  uniform,  ///< It has one value, which is spread over a register.
  staged,   ///< Its part of the tile passes through scratch memory, where they are adjacent.
};

struct Tiling {
  Dims tile;                ///< Extents. A tile at the far edge of an axis may be shorter.
  int line_axis = 0;        ///< The outermost axis of a line. Tiles cover those after it whole.
  int row_axis = -1;        ///< Negative if a tile is one line.
  bool is_crossed = false;  ///< Whether an operand has its axes in another order than the loop.
  std::vector<Mode> loads;
  std::vector<Mode> stores;
  /// An estimate of one thread's time for an element, as the bytes that it could copy meanwhile.
  std::int64_t element_work = 0;

  std::int64_t line_length() const;
  std::int64_t rows() const { return row_axis < 0 ? 1 : tile[row_axis]; }
  std::int64_t pitch(const Dims& strides) const { return row_axis < 0 ? 0 : strides[row_axis]; }

  /// Where a staged operand's elements lie in scratch memory. `stage_bytes` leaves room to
  /// pad the last line to whole pieces.
  Layout stage(int element_size) const;
  std::int64_t stage_bytes(int element_size) const;
};

Tiling choose_tiling(const Loop& loop);

}  // namespace anystride::cpu
