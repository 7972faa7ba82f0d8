#pragma once

#include "kernels/math.h"
#include "kernels/types.h"

namespace anystride::kernels::ops {

template <class T>
AX_INLINE T where(bool condition, T a, T b) {
  return condition ? a : b;
}

/// NaN if either is, and +0 is above -0.
template <class T>
AX_INLINE T maximum(T a, T b) {
  if constexpr (math::has_maximum<T>) {
    return math::maximum(a, b);
  } else if constexpr (is_float<T>) {
    // The two differ only for zeros of opposite sign, or NaN.
    const auto both = bit_cast<Bits<T>>(a > b ? a : b) & bit_cast<Bits<T>>(b > a ? b : a);
    return a != a || b != b ? a + b : bit_cast<T>(both);
  } else if constexpr (is_bool<T>) {
    return a | b;
  } else {
    return a > b ? a : b;
  }
}

/// NaN if either is, and -0 is below +0.
template <class T>
AX_INLINE T minimum(T a, T b) {
  if constexpr (math::has_maximum<T>) {
    return math::minimum(a, b);
  } else if constexpr (is_float<T>) {
    // A NaN stays one whatever bits are set in it.
    return bit_cast<T>(bit_cast<Bits<T>>(a < b ? a : b) | bit_cast<Bits<T>>(b < a ? b : a));
  } else if constexpr (is_bool<T>) {
    return a & b;
  } else {
    return a < b ? a : b;
  }
}

/// NaN only if both are.
template <class T>
AX_INLINE T fmax(T a, T b) {
  return maximum(a != a ? b : a, b != b ? a : b);
}

template <class T>
AX_INLINE T fmin(T a, T b) {
  return minimum(a != a ? b : a, b != b ? a : b);
}

/// `high` wins where the bounds cross.
template <class T>
AX_INLINE T clamp(T x, T low, T high) {
  return minimum(maximum(x, low), high);
}

template <class T>
AX_INLINE T nan_to_num(T x, T nan, T posinf, T neginf) {
  const T if_infinite = x > 0 ? posinf : neginf;
  const T if_number = math::fabs(x) == infinity<T>() ? if_infinite : x;
  return x != x ? nan : if_number;
}

/// 0 for NaN.
template <class T>
AX_INLINE T heaviside(T x, T at_zero) {
  return x == T{0} ? at_zero : static_cast<T>(x > T{0} ? 1 : 0);
}

}  // namespace anystride::kernels::ops
