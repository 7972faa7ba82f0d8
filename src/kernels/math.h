#pragma once

#include "kernels/types.h"

// Namespace `math`: what the ops need from the hardware and from its vendor's library.
//
// Beside those of vendor/c_functions.h, each vendor defines these, for f32 and f64:
//
//   exp, exp2, expm1, log, log1p, tanh and rsqrt
//   decay(x)              exp(-|x|)
//   unless_tiny(x)        x, or 0 for one under 2^-60 where a product that underflows is slow.
//   mul_add(a, b, c)      a * b + c, fused if that is as fast. For approximations only.
//   at_most(x, limit)     The smaller, for a limit of +0 or more. Either one if x is NaN.
//   quick_exp2(x)         For f32 under 2^22 in size. May give 0 or inf near the range's ends.
//   quick_reciprocal(x)   For f32, within 1 ulp. May flush subnormals to zero.
//
// It also says which of these the hardware has, and defines those:
//
//   has_maximum<T>            maximum(a, b) and minimum(a, b), as in IEEE 754-2019.
//   has_conversion<Narrow>    widen(x), widen_pair(a, b, x, y), narrow<Narrow>(x) and
//                             narrow_pair(a, b, x, y), with the results of narrow_float.h.
//   has_saturation<To, From>  saturate<To>(x), from a float to an integer.
//
// divides_as_floats<T> is whether a quotient of 32-bit integers is quicker to take in f64.

#ifdef __CUDACC__
#include "kernels/vendor/cuda_math.h"
#elif defined(AX_AMD)
#include "kernels/vendor/hip_math.h"
#else
#include "kernels/vendor/host_domains.h"
#include "kernels/vendor/host_exp.h"
#include "kernels/vendor/host_log.h"
#include "kernels/vendor/host_math.h"
#endif
