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
    const bool turns = math::fabs(b.re) < math::fabs(b.im);
    const T x = {turns ? a.im : a.re, turns ? -a.re : a.im};
    const T y = {turns ? b.im : b.re, turns ? -b.re : b.im};
    const auto ratio = y.im / y.re;
    const auto divisor = y.re + y.im * ratio;
    const bool by_zero = y.re == 0 && y.im == 0;
    return {(by_zero ? a.re : x.re + x.im * ratio) / (by_zero ? 0 : divisor),
            (by_zero ? a.im : x.im - x.re * ratio) / (by_zero ? 0 : divisor)};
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
  } else if constexpr (sizeof(T) <= 2) {
    // The half keeps the quotient 2^-17 of itself from any integer, far more than its error.
    const f32 dividend = static_cast<f32>(a);
    const f32 divisor = static_cast<f32>(b);
    // 1 / b, or 0 for 0, with no branch. The nudge is lost in any other square's rounding.
    const f32 scale = divisor * math::quick_reciprocal(math::mul_add(divisor, divisor, 0x1p-30F));
    return static_cast<T>(static_cast<i32>((dividend + math::copysign(0.5F, dividend)) * scale));
  } else if constexpr (math::divides_as_floats<T>) {
    // The float has bits to spare, so no quotient rounds up to an integer.
    const bool is_special = b == 0 || (is_signed<T> && b == static_cast<T>(-1));
    const auto whole =
        static_cast<T>(static_cast<f64>(a) / static_cast<f64>(is_special ? T{1} : b));
    return is_special ? mul(a, b) : whole;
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
  if constexpr (is_float<T>) {
    return rest * math::copysign(T{1}, divisor) < 0;
  } else if constexpr (is_signed<T>) {
    return (rest != 0 ? rest ^ divisor : 0) < 0;
  } else {
    return false;
  }
}

/// `rest` is fmod(a, b), here and below.
template <class T>
AX_INLINE T remainder_from(T rest, T b) {
  return truncated_upward(rest, b) ? add(rest, b) : rest;
}

/// For floats, as in Python. floor(a / b) is wrong where the quotient rounds up to an integer.
template <class T>
AX_INLINE T floor_divide_from(T rest, T a, T b) {
  const T excess = truncated_upward(rest, b) ? 1 : 0;
  const T plain = a / b;
  const T quotient = (a - rest) / b - excess;
  const T floored = math::floor(quotient);
  const T nearest = floored + (quotient - floored > T{0.5} ? T{1} : T{0});
  return b == 0 ? plain : math::copysign(nearest, plain);
}

/// Has the sign of `b`.
template <class T>
AX_INLINE T remainder(T a, T b) {
  return remainder_from(fmod(a, b), b);
}

template <class T>
AX_INLINE T floor_divide(T a, T b) {
  if constexpr (is_float<T>) {
    return floor_divide_from(fmod(a, b), a, b);
  } else {
    // Given `fmod` here, NVRTC divides twice.
    const T quotient = trunc_divide(a, b);
    const bool is_above = truncated_upward(sub(a, mul(quotient, b)), b);
    return sub(quotient, static_cast<T>(is_above && b != 0));
  }
}

}  // namespace anystride::kernels::ops
