#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cpu/block_program.h"
#include "cpu/routines.h"
#include "cpu/tile_copy.h"
#include "cpu/tiling.h"
#include "expr/program.h"

namespace anystride::cpu {

/// A load or a store, and how it is reached.
struct Operand {
  Access access;
  int size = 0;
  Mode mode{};
  /// The end of the bytes that a line may be padded over: from the operand's base address or, if it
  /// is staged, from the start of scratch memory.
  std::int64_t end = 0;
  Dims line_strides;       ///< From one line of a tile to the next, in the operand or in its stage.
  std::int64_t stage = 0;  ///< Its offset in scratch memory.
  std::optional<TileCopy> copy;
  std::vector<std::int64_t> footprint{};  ///< What to prefetch of the next tile, if anything.
  std::int64_t ahead = 0;                 ///< As in `Place`.
};

/// The last-level cache that a process can count on.
double cache_bytes();

/// All that is decided about a loop before its addresses are known.
struct Schedule {
  /// Any number of threads may run it. It is quickest on about `threads`.
  Schedule(const Loop& loop, const Routines& routines, int threads = 1,
           double cache = cache_bytes());

  const Routines& routines;
  Dims shape;
  Tiling tiling;
  BlockProgram program;
  std::vector<Operand> operands;  ///< The loads, then the stores.
  int load_count = 0;
  std::vector<int> scalars;  ///< As in `Loop`.
  /// If there is one, it takes each tile straight from the load to the store, and no program runs.
  std::optional<TileCopy> plain_copy;
  Move copy_rows;    ///< Of bytes,
  Move stream_rows;  ///< as are these.

  Dims tile_counts;
  std::int64_t tile_count = 0;
  /// With no stage to fill, a thread takes its neighbouring tiles along this axis as one, which
  /// saves 5-10% within the caches on Zen 3. Negative if it cannot.
  int joined_axis = -1;
  std::int64_t blocks_per_tile = 0;
  std::int64_t scratch_bytes = 0;
  /// An estimate of one thread's time, as the bytes that it could copy meanwhile.
  double work = 0;
  /// Whether the operands are too large for the cache to keep, so that stores should bypass it.
  bool streams = false;
};

std::string to_string(const Schedule& schedule);

}  // namespace anystride::cpu
