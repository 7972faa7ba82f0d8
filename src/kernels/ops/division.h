#pragma once

#include "kernels/math.h"
#include "kernels/ops/arithmetic.h"
#include "kernels/types.h"

// An integer quotient or remainder by zero is 0, and the lowest integer over -1 wraps.

namespace anystride::kernels::ops {

template <class T>
AX_INLINE T div(T a, T b) {
  if constexpr (is_complex<T>) {
    // Smith's method: dividing through by the larger part keeps |b|^2 from overflowing.
    if (b.re == 0 && b.im == 0) return {a.re / math::fabs(b.re), a.im / math::fabs(b.im)};
    if (math::fabs(b.re) < math::fabs(b.im)) {
      a = {a.im, -a.re};
      b = {b.im, -b.re};
    }
    const auto ratio = b.im / b.re;
    const auto divisor = b.re + b.im * ratio;
    return {(a.re + a.im * ratio) / divisor, (a.im - a.re * ratio) / divisor};
  } else {
    return a / b;
  }
}

template <class T>
AX_INLINE T reciprocal(T x) {
  if constexpr (is_complex<T>) {
    return div(T{1, 0}, x);
  } else {
    return 1 / x;
  }
}

template <class T>
AX_INLINE T addcdiv(T x, T a, T b, T value) {
  return add_scaled(x, div(a, b), value);
}

template <class T>
AX_INLINE T trunc_divide(T a, T b) {
  if constexpr (is_float<T>) {
    return math::trunc(a / b);
  } else {
    if (is_signed<T> && b == static_cast<T>(-1)) return neg(a);
    return b == 0 ? T{0} : static_cast<T>(a / b);
  }
}

/// Has the sign of `a`.
template <class T>
AX_INLINE T fmod(T a, T b) {
  if constexpr (is_float<T>) {
    return math::fmod(a, b);
  } else {
    return b == 0 ? T{0} : sub(a, mul(trunc_divide(a, b), b));
  }
}

/// Whether a truncated quotient, which left `rest`, is one above the floored quotient.
template <class T>
AX_INLINE bool truncated_upward([[maybe_unused]] T rest, [[maybe_unused]] T divisor) {
  if constexpr (is_float<T> || is_signed<T>) {
    return rest != 0 && (rest < 0) != (divisor < 0);
  } else {
    return false;
  }
}

/// Has the sign of `b`.
template <class T>
AX_INLINE T remainder(T a, T b) {
  const T rest = fmod(a, b);
  return truncated_upward(rest, b) ? add(rest, b) : rest;
}

template <class T>
AX_INLINE T floor_divide(T a, T b) {
  const T rest = fmod(a, b);
  const T excess = truncated_upward(rest, b) ? 1 : 0;
  if constexpr (is_float<T>) {
    // As in Python. floor(a / b) is wrong where the quotient rounds up to an integer.
    if (b == 0) return a / b;
    const T quotient = (a - rest) / b - excess;
    if (quotient == 0) return math::copysign(T{0}, a / b);
    const T floored = math::floor(quotient);
    return quotient - floored > T{0.5} ? floored + 1 : floored;
  } else {
    return sub(trunc_divide(a, b), excess);
  }
}

}  // namespace anystride::kernels::ops
