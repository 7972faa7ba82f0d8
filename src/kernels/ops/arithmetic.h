#pragma once

#include "kernels/math.h"
#include "kernels/types.h"

namespace anystride::kernels::ops {

/// The type that T's sums and products are taken in. Integers are unsigned there, and so wrap.
template <class T>
using Wrapping = Conditional<is_integer<T> || is_bool<T>, Conditional<sizeof(T) == 8, u64, u32>, T>;

template <class T>
AX_INLINE T add(T a, T b) {
  if constexpr (is_complex<T>) {
    return {a.re + b.re, a.im + b.im};
  } else {
    return static_cast<T>(static_cast<Wrapping<T>>(a) + static_cast<Wrapping<T>>(b));
  }
}

template <class T>
AX_INLINE T sub(T a, T b) {
  if constexpr (is_complex<T>) {
    return {a.re - b.re, a.im - b.im};
  } else {
    return static_cast<T>(static_cast<Wrapping<T>>(a) - static_cast<Wrapping<T>>(b));
  }
}

template <class T>
AX_INLINE T mul(T a, T b) {
  if constexpr (is_complex<T>) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
  } else {
    return static_cast<T>(static_cast<Wrapping<T>>(a) * static_cast<Wrapping<T>>(b));
  }
}

template <class T>
AX_INLINE T neg(T x) {
  if constexpr (is_complex<T>) {
    return {-x.re, -x.im};
  } else {
    return static_cast<T>(-static_cast<Wrapping<T>>(x));
  }
}

template <class T>
AX_INLINE auto abs(T x) {
  if constexpr (is_complex<T>) {
    return math::hypot(x.re, x.im);
  } else if constexpr (is_float<T>) {
    return math::fabs(x);
  } else if constexpr (is_signed<T>) {
    return x < 0 ? neg(x) : x;
  } else {
    return x;
  }
}

/// 0 for NaN.
template <class T>
AX_INLINE T sign(T x) {
  if constexpr (is_float<T> || is_signed<T>) {
    return x > 0 ? T{1} : (x < 0 ? T{-1} : T{0});
  } else {
    return x != 0;
  }
}

template <class T>
AX_INLINE T square(T x) {
  return mul(x, x);
}

template <class T>
AX_INLINE T copysign(T a, T b) {
  return math::copysign(a, b);
}

template <class T>
AX_INLINE T conj(T x) {
  if constexpr (is_complex<T>) x.im = -x.im;
  return x;
}

template <class T>
AX_INLINE auto real(T x) {
  if constexpr (is_complex<T>) {
    return x.re;
  } else {
    return x;
  }
}

template <class T>
AX_INLINE auto imag([[maybe_unused]] T x) {
  if constexpr (is_complex<T>) {
    return x.im;
  } else {
    return T{};
  }
}

template <class T>
AX_INLINE T add_scaled(T a, T b, T alpha) {
  return add(a, mul(alpha, b));
}

template <class T>
AX_INLINE T sub_scaled(T a, T b, T alpha) {
  return sub(a, mul(alpha, b));
}

template <class T>
AX_INLINE T addcmul(T x, T a, T b, T value) {
  return add_scaled(x, mul(a, b), value);
}

template <class T>
AX_INLINE T fma(T a, T b, T c) {
  if constexpr (is_float<T>) {
    return math::fma(a, b, c);
  } else {
    return add(mul(a, b), c);
  }
}

/// Starts from the nearer end, so that weights 0 and 1 give the ends exactly.
template <class T>
AX_INLINE T lerp(T start, T end, T weight) {
  const bool from_start = math::fabs(weight) < T{0.5};
  return (from_start ? start : end) + (from_start ? weight : -(1 - weight)) * (end - start);
}

template <class T>
AX_INLINE T floor(T x) {
  if constexpr (is_float<T>) x = math::floor(x);
  return x;
}

template <class T>
AX_INLINE T ceil(T x) {
  if constexpr (is_float<T>) x = math::ceil(x);
  return x;
}

template <class T>
AX_INLINE T trunc(T x) {
  if constexpr (is_float<T>) x = math::trunc(x);
  return x;
}

template <class T>
AX_INLINE T round(T x) {
  if constexpr (is_float<T>) x = math::rint(x);
  return x;
}

template <class T>
AX_INLINE T frac(T x) {
  return x - math::trunc(x);
}

}  // namespace anystride::kernels::ops
