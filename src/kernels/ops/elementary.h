#pragma once

#include "kernels/math.h"
#include "kernels/ops/arithmetic.h"
#include "kernels/ops/selection.h"
#include "kernels/types.h"

namespace anystride::kernels::ops {

using math::acos;
using math::acosh;
using math::asin;
using math::asinh;
using math::atan;
using math::atan2;
using math::atanh;
using math::cos;
using math::cosh;
using math::erf;
using math::erfc;
using math::exp;
using math::exp2;
using math::expm1;
using math::hypot;
using math::log;
using math::log10;
using math::log1p;
using math::log2;
using math::rsqrt;
using math::sin;
using math::sinh;
using math::sqrt;
using math::tan;
using math::tanh;

/// An integer to a negative power is truncated: 0, unless the base is 1 or -1.
template <class T>
AX_INLINE T pow(T base, T exponent) {
  if constexpr (is_float<T>) {
    return math::pow(base, exponent);
  } else {
    if constexpr (is_signed<T>) {
      if (exponent < 0 && base != 1 && base != -1) return 0;
    }
    T result = 1;
    for (auto bits = static_cast<Bits<T>>(exponent); bits != 0; bits >>= 1) {
      if ((bits & 1) != 0) result = mul(result, base);
      base = square(base);
    }
    return result;
  }
}

template <class T>
AX_INLINE T logaddexp(T a, T b) {
  // Equal infinities have no difference.
  const T distance = a == b ? 0 : a - b;
  return maximum(a, b) + log1p(math::decay(distance));
}

template <class T>
AX_INLINE T xlogy(T x, T y) {
  const T product = x * log(y);
  return x == 0 && y == y ? 0 : product;
}

template <class T>
AX_INLINE T logit(T x) {
  // Near one half, the logarithm would magnify the rounding of odds near 1.
  const T near_half = log1p((2 * x - 1) / (1 - x));
  const T near_zero = log(x / (1 - x));
  return x < T{0.3125} ? near_zero : near_half;
}

}  // namespace anystride::kernels::ops
