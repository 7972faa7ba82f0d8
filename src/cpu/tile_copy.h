#pragma once

#include <string_view>
#include <vector>

#include "anystride/dims.h"
#include "cpu/routines.h"
#include "cpu/tiling.h"

namespace anystride::cpu {

/// Copies a tile, by the fastest routine that the strides allow.
class TileCopy {
 public:
  /// Between `access` and an array with the strides `others`, which is usually its stage.
  TileCopy(const Routines& routines, const Tiling& tiling, const Access& access, bool is_load,
           const Dims& others);

  /// `extents` are those of the tile at hand. `may_stream` allows writing past the caches.
  void run(Address to, Address from, const Dims& extents, bool may_stream = false) const;

  Pattern pattern() const { return pattern_; }
  /// For `explain`.
  std::string_view method() const;

 private:
  struct Axis {
    int index = -1;     ///< Among the loop's axes. An axis with none has extent 1.
    BoxAxis steps;      ///< With a whole tile's extent.
    bool fixed = true;  ///< Whether every tile has that extent.
  };

  void choose_pattern(int element_size);
  void run_outer(Move move, int depth, Address to, Address from, const Dims& extents,
                 const Box& box) const;

  /// Innermost first: a box's columns, rows and planes, then those that are looped over.
  std::vector<Axis> axes_;
  Pattern pattern_ = Pattern::strided;
  int group_ = 0;
  Move move_ = nullptr;
  Move streaming_move_ = nullptr;
};

}  // namespace anystride::cpu
