#pragma once

#include "kernels/math.h"
#include "kernels/ops/selection.h"
#include "kernels/polynomial.h"
#include "kernels/types.h"

// None of these branches. Each has the limit that mathematics gives it at both infinities, where
// the usual formulas give inf * 0.

namespace anystride::kernels::ops {

template <class T>
AX_INLINE T threshold(T x, T bound, T value) {
  return x <= bound ? value : x;
}

template <class T>
AX_INLINE T relu(T x) {
  if constexpr (math::has_maximum<T>) {
    return math::maximum(x, T{0});
  } else {
    return threshold(x, T{0}, T{0});
  }
}

template <class T>
AX_INLINE T leaky_relu(T x, T negative_slope) {
  return x > 0 ? x : x * negative_slope;
}

template <class T>
AX_INLINE T elu(T x, T alpha) {
  const T negative = alpha * math::expm1(x);
  return x > 0 ? x : negative;
}

template <class T>
AX_INLINE T celu(T x, T alpha) {
  const T negative = alpha * math::expm1(x / alpha);
  return x > 0 ? x : negative;
}

template <class T>
AX_INLINE T selu(T x) {
  constexpr f64 scale = 1.0507009873554805;
  constexpr f64 alpha = 1.6732632423543773;
  const T negative = static_cast<T>(scale * alpha) * math::expm1(x);
  return x > 0 ? static_cast<T>(scale) * x : negative;
}

/// 1 / x, for x of at least 1. IEEE division has a slow path that f32 can do without.
template <class T>
AX_INLINE T inverse(T x) {
  if constexpr (is_same<T, f32>) {
    return math::quick_reciprocal(x);
  } else {
    return 1 / x;
  }
}

/// Past this magnitude, exp(-|x|) is zero.
template <class T>
inline constexpr T exp_vanishes = is_same<T, f32> ? 104 : 746;

/// x * gate, for a gate that falls to zero as exp(x) does.
template <class T>
AX_INLINE T gated(T x, T gate) {
  return math::at_most(-x, exp_vanishes<T>) * -gate;
}

template <class T>
AX_INLINE T sigmoid(T x) {
  const T e = math::decay(x);
  const T numerator = x < 0 ? e : 1;
  const T scale = inverse(1 + e);
  const T estimate = numerator * scale;
  // The residual undoes three roundings. A GPU's exp leaves no room for them within 4 ulp.
  const T residual = math::mul_add(-math::unless_tiny(e), estimate, numerator - estimate);
  return math::mul_add(residual, scale, estimate);
}

template <class T>
AX_INLINE T silu(T x) {
  return gated(x, sigmoid(x));
}

/// x * P(x), for a distribution with P(x) + P(-x) = 1, given `tail` = P(-|x|).
template <class T>
AX_INLINE T times_probability(T x, T finite_magnitude, T tail) {
  return math::mul_add(-finite_magnitude, tail, x < 0 ? -T{0} : x);
}

template <class T>
AX_INLINE T gelu(T x) {
  if constexpr (is_same<T, f32>) {
    // A minimax fit to log2 of the normal distribution's tail. The tail's error is under 3e-8, and
    // under 0.15% of the tail itself. This takes half the instructions of `erff`.
    const f32 a = math::at_most(math::fabs(x), 14.5F);
    const f32 log2_tail =
        math::polynomial(a, -1.0F, -1.1511073F, -0.4591853F, -0.052573662F, 0.0071754246F,
                         -0.00020986967F, -0.00017059811F, 4.3826116e-05F, -5.481421e-06F,
                         3.8880736e-07F, -1.4870961e-08F, 2.381916e-10F);
    return times_probability(x, a, math::quick_exp2(log2_tail));
  } else {
    const f64 a = math::at_most(math::fabs(x), 40.0);
    return times_probability(x, a, 0.5 * math::erfc(a * 0.70710678118654752));
  }
}

/// (1 + tanh(u)) / 2 is sigmoid(2u).
template <class T>
AX_INLINE T gelu_tanh(T x) {
  constexpr f64 linear = 2.3022081981443252;  // 2 sqrt(2 / pi) / ln 2
  const T a = math::at_most(math::fabs(x), T{32});
  const T exponent =
      a * math::mul_add(a * a, static_cast<T>(0.044715 * linear), static_cast<T>(linear));
  if constexpr (is_same<T, f32>) {
    return times_probability(x, a, inverse(1 + math::quick_exp2(exponent)));
  } else {
    return times_probability(x, a, inverse(1 + math::exp2(exponent)));
  }
}

template <class T>
AX_INLINE T logsigmoid(T x) {
  return math::at_most(x, T{0}) - math::log1p(math::decay(x));
}

template <class T>
AX_INLINE T softplus(T x, T beta, T linear_above) {
  const T scaled = x * beta;
  const T curved = -logsigmoid(-scaled) / beta;
  return scaled > linear_above ? x : curved;
}

template <class T>
AX_INLINE T mish(T x) {
  // With e = exp(-|x|), tanh(softplus(x)) is e * (1 - p / (p + e + 2)) below zero, where
  // p = e^2 + e, and 1 - e^2 / (p + 1/2) above.
  const T e = math::decay(x);
  const T small = math::unless_tiny(e);
  const T p = math::mul_add(small, small, small);
  const T lead = x < 0 ? e : 1;
  const T shortfall = (x < 0 ? p : small * small) * inverse(p + (x < 0 ? e + 2 : T{0.5}));
  return gated(x, math::mul_add(-lead, shortfall, lead));
}

template <class T>
AX_INLINE T softsign(T x) {
  const T magnitude = math::fabs(x);
  return math::copysign(magnitude == infinity<T>() ? 1 : magnitude / (1 + magnitude), x);
}

template <class T>
AX_INLINE T hardsigmoid(T x) {
  return clamp(x + 3, T{0}, T{6}) / 6;
}

template <class T>
AX_INLINE T hardswish(T x) {
  const T floored = x < -3 ? -3 : x;
  return x >= 3 ? x : floored * (floored + 3) / 6;
}

template <class T>
AX_INLINE T hardshrink(T x, T lambda) {
  return math::fabs(x) <= lambda ? 0 : x;
}

template <class T>
AX_INLINE T softshrink(T x, T lambda) {
  return math::fabs(x) <= lambda ? 0 : x - math::copysign(lambda, x);
}

}  // namespace anystride::kernels::ops
