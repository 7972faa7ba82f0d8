#pragma once

#include "kernels/math.h"
#include "kernels/narrow_float.h"
#include "kernels/types.h"

namespace anystride::kernels {

/// Clears the `count` lowest bits and, if any was set, sets the next. This is rounding to odd: a
/// later rounding to nearest, at least two bits higher, gives what it would give for `x` itself.
template <class Integer>
AX_INLINE Integer round_to_odd(Integer x, int count) {
  const Integer mask = (Integer{1} << count) - 1;
  return (x | ((x & mask) + mask)) & ~mask;
}

/// An f32 that rounds to the same `Narrow` as the real number `x` does.
template <class Narrow, class From>
AX_INLINE f32 stand_in(From x) {
  if constexpr (is_same<From, f64>) {
    // The 13 bits left fit f32 even among its subnormals, down to where bf16 rounds to zero.
    return static_cast<f32>(bit_cast<f64>(round_to_odd(bit_cast<u64>(x), 40)));
  } else if constexpr (is_integer<From> && sizeof(From) >= 4 && is_same<Narrow, bf16>) {
    // The other narrow floats overflow before an integer becomes inexact in f32.
    constexpr int exact_bits = sizeof(From) == 4 ? 24 : 53;
    const From high = x >> exact_bits;
    const bool exact = high == 0 || (is_signed<From> && high == static_cast<From>(-1));
    const From folded = exact ? x : round_to_odd(x, bit_count<From> - exact_bits);
    if constexpr (sizeof(From) == 4) {
      return static_cast<f32>(folded);
    } else {
      return stand_in<Narrow>(static_cast<f64>(folded));
    }
  } else {
    return static_cast<f32>(x);
  }
}

/// Rounds toward zero and saturates. NaN gives 0.
template <class To, class Float>
AX_INLINE To float_to_integer(Float x) {
  if constexpr (math::has_saturation<To, Float>) {
    return math::saturate<To>(x);
  } else if constexpr (sizeof(To) < 4) {
    constexpr Float low = lowest<To>;
    constexpr Float high = highest<To>;
    const Float clamped = math::at_most(x > low ? x : low, high);
    return static_cast<To>(static_cast<i32>(x == x ? clamped : 0));
  } else {
    // Both are powers of two or zero, and so exact.
    constexpr Float low = static_cast<Float>(lowest<To>);
    constexpr Float past_high = 2 * static_cast<Float>((highest<To> >> 1) + 1);
    const Float floored = x < low ? low : x;
    const To value = static_cast<To>(floored < past_high ? floored : 0);
    return x >= past_high ? highest<To> : value;
  }
}

/// Any dtype to any other, rounding once, to the same bits on every back end. Integers wrap, and a
/// complex number loses its imaginary part.
template <class To, class From>
AX_INLINE To cast(From x) {
  if constexpr (is_same<To, From>) {
    return x;
  } else if constexpr (is_narrow<From>) {
    if constexpr (math::has_conversion<From>) {
      return cast<To>(math::widen(x));
    } else {
      return cast<To>(widen_in_software(x));
    }
  } else if constexpr (is_complex<To>) {
    using Real = decltype(To::re);
    if constexpr (is_complex<From>) {
      return {cast<Real>(x.re), cast<Real>(x.im)};
    } else {
      return {cast<Real>(x), 0};
    }
  } else if constexpr (is_complex<From>) {
    if constexpr (is_bool<To>) {
      return x.re != 0 || x.im != 0;
    } else {
      return cast<To>(x.re);
    }
  } else if constexpr (is_narrow<To>) {
    if constexpr (math::has_conversion<To>) {
      return math::narrow<To>(stand_in<To>(x));
    } else {
      return narrow_in_software<To>(stand_in<To>(x));
    }
  } else if constexpr (is_float<From> && is_integer<To>) {
    return float_to_integer<To>(x);
  } else {
    return static_cast<To>(x);
  }
}

/// x = cast<To>(a) and y = cast<To>(b), in one instruction where the hardware has one.
template <class To, class From>
AX_INLINE void cast_pair(From a, From b, To& x, To& y) {
  constexpr bool differ = !is_same<To, From>;
  if constexpr (differ && math::has_conversion<From>) {
    f32 wide_a;
    f32 wide_b;
    math::widen_pair(a, b, wide_a, wide_b);
    cast_pair<To>(wide_a, wide_b, x, y);
  } else if constexpr (math::has_conversion<To> && !is_narrow<From> && !is_complex<From>) {
    math::narrow_pair(stand_in<To>(a), stand_in<To>(b), x, y);
  } else {
    x = cast<To>(a);
    y = cast<To>(b);
  }
}

}  // namespace anystride::kernels
