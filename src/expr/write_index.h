#pragma once

#include <optional>
#include <vector>

#include "expr/heap.h"

namespace anystride {

/// Finds the writes that a read may see, without trying each: lowering a `cat` of n parts would
/// otherwise take n^2 exact tests of overlap.
class WriteIndex {
 public:
  explicit WriteIndex(const Heap& heap);

  /// The last write to `array`'s buffer, before number `end`, that is not known to miss `access`.
  std::optional<int> last_near(const Array& array, const Layout& access, int end) const;

 private:
  /// Bounds on some bytes' offsets modulo each of a buffer's periods, and then on the offsets
  /// themselves. The remainders tell apart the columns of an array, whose spans all meet.
  using Footprint = std::vector<Span>;

  /// Halves a buffer's writes again and again. A run of them has its hull at its midpoint.
  struct Tree {
    Dims periods;
    std::vector<Footprint> hulls;
  };

  Footprint build(int buffer, int first, int last);
  std::optional<int> search(int buffer, int first, int last, const Footprint& footprint,
                            int end) const;

  const Heap& heap_;
  std::vector<Tree> trees_;  // One a buffer.
};

}  // namespace anystride
