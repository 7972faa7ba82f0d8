#pragma once

#include "kernels/parameters.h"

namespace anystride::kernels {

/// `count` affine functions of the coordinates of a box, whose rank is known only at run time.
template <class Index, int count>
struct Walk {
  Index inner_rank;  ///< The outermost axis needs no division, and is kept apart.
  Index outer_strides[count];
  struct {
    Divisor<Index> extent;
    Index strides[count];
  } inner[tile_axes - 1];

  /// The functions' values at the box's element number `index`.
  AX_INLINE Array<Index, count> at(Index index) const {
    Array<Index, count> values{};
    AX_ROLLED
    for (u32 axis = 0; axis < inner_rank; ++axis) {
      const Index coordinate = inner[axis].extent.divide(index);
      AX_UNROLL
      for (int n = 0; n < count; ++n) values.at[n] += coordinate * inner[axis].strides[n];
    }
    AX_UNROLL
    for (int n = 0; n < count; ++n) values.at[n] += index * outer_strides[n];
    return values;
  }
};

}  // namespace anystride::kernels
