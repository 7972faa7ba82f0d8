#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "cpu/routines.h"
#include "layout/layout.h"

// A staged load is read in one burst, so memory would idle while the tile is computed. Instead each
// block fetches a share of the next tile. Direct loads are prefetched as they are read.

namespace anystride::cpu {

/// An offset in each cache line of one tile of an operand, in the order of memory. Empty if there
/// are too many to keep in the cache.
std::vector<std::int64_t> footprint(const Layout& layout, const Dims& tile, int element_size);

class Prefetcher {
 public:
  /// Spreads the lines of the tile at `address` over the next `steps` steps.
  void aim(Address address, std::span<const std::int64_t> lines, std::int64_t steps) {
    lines_ = address == address_ ? lines.first(0) : lines;
    address_ = address;
    share_ = ceil_div(std::ssize(lines), steps);
  }

  void step() {
    if (lines_.empty()) return;
    const std::size_t count = std::min(share_, lines_.size());
    for (const std::int64_t line : lines_.first(count)) {
      __builtin_prefetch(reinterpret_cast<const void*>(address_ + line), 0, 2);
    }
    lines_ = lines_.subspan(count);
  }

 private:
  Address address_ = 0;
  std::span<const std::int64_t> lines_;
  std::size_t share_ = 0;
};

}  // namespace anystride::cpu
