#pragma once

#include <cstdint>
#include <variant>
#include <vector>

#include "layout/layout.h"

// Reading an array through a view means finding, for each index of the view, the coordinates at
// which that element was written. Over a whole box they are often not affine: a reshape carries
// from one axis to the next, and a concatenation changes source. They are over parts of the box.

namespace anystride {

/// One of a region's coordinates, as `start + dot(index, steps)` over a box of indices.
struct Coordinate {
  std::int64_t start = 0;
  Dims steps;
};

/// Law: access(i) == region(coordinates(i)) for every index i.
struct Inside {
  Dims shape;
  std::vector<Coordinate> coordinates;

  /// A layout over the region's shape, seen from the box: result(i) == layout(coordinates(i)).
  Layout compose(const Layout& layout) const;
};

/// The access does not line up with the region anywhere.
struct Outside {};

/// Ask again, with `axis` split into an outer axis and one of extent `inner`.
struct Factor {
  int axis;
  std::int64_t inner;
};

/// Ask again, for the indices before `at` along `axis`, and for the rest.
struct Cut {
  int axis;
  std::int64_t at;
  bool at_carry;  ///< Rather than at an edge of the region. There may be one of these a row.
};

using Location = std::variant<Inside, Outside, Factor, Cut>;

/// Where the elements of `access` lie in `region`, which must be coalesced. Neither is empty.
Location locate(const Layout& access, const Layout& region);

}  // namespace anystride
