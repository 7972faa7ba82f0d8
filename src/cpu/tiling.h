#pragma once

#include <cstdint>
#include <vector>

#include "anystride/dims.h"
#include "expr/program.h"

// A loop's index space is cut into tiles, which threads share out. A tile's innermost axes,
// flattened, are a line, and the program runs along one line at a time.

namespace anystride::cpu {

/// How an operand meets a line.
enum class Mode : std::uint8_t {
  direct,   ///< Its elements are adjacent, and are used where they lie.
  uniform,  ///< It has one value, which is spread over a register.
  staged,   ///< Its part of the tile passes through scratch memory, where they are adjacent.
};

struct Tiling {
  Dims tile;          ///< Extents. A tile at the far edge of an axis may be shorter.
  int line_axis = 0;  ///< The outermost axis of a line. Tiles cover those after it whole.
  std::vector<Mode> loads;
  std::vector<Mode> stores;

  std::int64_t line_length() const;

  /// Where a staged operand's elements lie in scratch memory. `stage_bytes` leaves room to
  /// pad the last line to whole granules.
  Layout stage(int element_size) const;
  std::int64_t stage_bytes(int element_size) const;
};

Tiling choose_tiling(const Loop& loop);

}  // namespace anystride::cpu
