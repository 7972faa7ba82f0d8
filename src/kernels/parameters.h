#pragma once

#include "kernels/operand.h"

namespace anystride::kernels {

template <class T>
AX_INLINE T smaller(T a, T b) {
  return a < b ? a : b;
}

/// Division by multiply and shift. Right for dividends whose top bit is clear.
template <class Index>
struct Divisor {
  Index value;
  Index multiplier;
  Index shift;

  AX_INLINE Index quotient(Index dividend) const {
    return (multiply_high(dividend, multiplier) + dividend) >> shift;
  }

  /// Leaves the quotient in `dividend`, and gives the remainder.
  AX_INLINE Index divide(Index& dividend) const {
    const Index whole = quotient(dividend);
    const Index remainder = dividend - whole * value;
    dividend = whole;
    return remainder;
  }
};

/// A kernel's one argument. The host fills in `scalars`, `bases` and `mirror` on each call. From
/// `mirror` on, it is words of `Index`, in which a negative stride wraps.
template <class Index, int scalar_count, int operand_count, class Geometry>
struct Parameters {
  ScalarSlot scalars[scalar_count];
  GlobalAddress bases[operand_count];
  Index mirror;  ///< To go backward, the number of the last block. Otherwise zero.
  struct {
    Index origin;  ///< The offset of index zero.
    Index low;
    Index high;
  } bounds[operand_count];
  Geometry geometry;

  AX_INLINE Index block() const { return mirror != 0 ? mirror - block_index() : block_index(); }

  AX_INLINE Memory<Index> memory(int operand) const {
    return {bases[operand], bounds[operand].low, bounds[operand].high};
  }
};

}  // namespace anystride::kernels
