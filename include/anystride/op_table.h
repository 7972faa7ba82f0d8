#pragma once

// Every pointwise op, under PyTorch's name. A row here and a function of the same name in
// src/kernels/ops make an op available on every back end, in C++ and in Python.
//
//   X(name, operands, typing, categories, cost)
//
// typing:      how the operands' dtypes give the op's; see `Typing` in op.h.
// categories:  what the scalar function takes, of Bool, Integer, Float and Complex.
// cost:        roughly the GPU instructions for one float32 element. Costly kernels unroll less.

// clang-format off
#define ANYSTRIDE_OPS(X)                                                                  \
  /* Arithmetic */                                                                        \
  X(add,                 2, common,    BIFC,  1)                                          \
  X(sub,                 2, common,    IFC,   1)                                          \
  X(mul,                 2, common,    BIFC,  1)                                          \
  X(div,                 2, quotient,  FC,   12)                                          \
  X(trunc_divide,        2, common,    IF,   20)                                          \
  X(floor_divide,        2, common,    IF,   80)                                          \
  X(remainder,           2, common,    IF,   60)                                          \
  X(fmod,                2, common,    IF,   60)                                          \
  X(neg,                 1, common,    IFC,   1)                                          \
  X(abs,                 1, real,      BIFC,  1)                                          \
  X(sign,                1, common,    BIF,   3)                                          \
  X(square,              1, common,    IFC,   1)                                          \
  X(reciprocal,          1, floating,  FC,   10)                                          \
  X(copysign,            2, floating,  F,     1)                                          \
  X(conj,                1, common,    BIFC,  1)                                          \
  X(real,                1, real,      BIFC,  1)                                          \
  X(imag,                1, real,      BIFC,  1)                                          \
  X(add_scaled,          3, common,    BIFC,  2) /* a + alpha * b, from (a, b, alpha) */  \
  X(sub_scaled,          3, common,    IFC,   2) /* a - alpha * b, from (a, b, alpha) */  \
  X(addcmul,             4, common,    IFC,   3) /* (x, a, b, value) */                   \
  X(addcdiv,             4, quotient,  FC,   14) /* (x, a, b, value) */                   \
  X(fma,                 3, common,    IF,    1) /* a * b + c, rounded once */            \
  X(lerp,                3, floating,  F,     6)                                          \
  /* Selection */                                                                         \
  X(where,               3, select,    BIFC,  1) /* (condition, a, b) */                  \
  X(masked_fill,         3, fill,      BIFC,  1) /* (x, mask, value); runs as `where` */  \
  X(maximum,             2, common,    BIF,   2)                                          \
  X(minimum,             2, common,    BIF,   2)                                          \
  X(fmax,                2, common,    BIF,   2)                                          \
  X(fmin,                2, common,    BIF,   2)                                          \
  X(clamp,               3, common,    BIF,   4)                                          \
  X(nan_to_num,          4, common,    F,     6) /* (x, nan, posinf, neginf) */           \
  X(heaviside,           2, common,    BIF,   3)                                          \
  /* Comparisons and logic */                                                             \
  X(eq,                  2, compare,   BIFC,  1)                                          \
  X(ne,                  2, compare,   BIFC,  1)                                          \
  X(lt,                  2, compare,   BIF,   1)                                          \
  X(le,                  2, compare,   BIF,   1)                                          \
  X(gt,                  2, compare,   BIF,   1)                                          \
  X(ge,                  2, compare,   BIF,   1)                                          \
  X(isnan,               1, compare,   BIFC,  1)                                          \
  X(isinf,               1, compare,   BIFC,  1)                                          \
  X(isfinite,            1, compare,   BIFC,  1)                                          \
  X(signbit,             1, compare,   BIF,   1)                                          \
  X(logical_and,         2, logical,   B,     1)                                          \
  X(logical_or,          2, logical,   B,     1)                                          \
  X(logical_xor,         2, logical,   B,     1)                                          \
  X(logical_not,         1, logical,   B,     1)                                          \
  X(bitwise_and,         2, bitwise,   BI,    1)                                          \
  X(bitwise_or,          2, bitwise,   BI,    1)                                          \
  X(bitwise_xor,         2, bitwise,   BI,    1)                                          \
  X(bitwise_not,         1, bitwise,   BI,    1)                                          \
  X(bitwise_left_shift,  2, shift,     I,     2)                                          \
  X(bitwise_right_shift, 2, shift,     I,     2)                                          \
  /* Rounding */                                                                          \
  X(floor,               1, common,    BIF,   2)                                          \
  X(ceil,                1, common,    BIF,   2)                                          \
  X(trunc,               1, common,    BIF,   2)                                          \
  X(round,               1, common,    IF,    2) /* ties to even */                       \
  X(frac,                1, common,    F,     3)                                          \
  /* Powers and logarithms */                                                             \
  X(pow,                 2, power,     IF,   80)                                          \
  X(sqrt,                1, floating,  F,    12)                                          \
  X(rsqrt,               1, floating,  F,     5)                                          \
  X(hypot,               2, floating,  F,    25)                                          \
  X(exp,                 1, floating,  F,     8)                                          \
  X(exp2,                1, floating,  F,     4)                                          \
  X(expm1,               1, floating,  F,    25)                                          \
  X(log,                 1, floating,  F,    25)                                          \
  X(log2,                1, floating,  F,    25)                                          \
  X(log10,               1, floating,  F,    25)                                          \
  X(log1p,               1, floating,  F,    30)                                          \
  X(logaddexp,           2, floating,  F,    45)                                          \
  X(xlogy,               2, floating,  F,    30)                                          \
  X(logit,               1, floating,  F,    45)                                          \
  /* Trigonometric, hyperbolic and error functions */                                     \
  X(sin,                 1, floating,  F,   100)                                          \
  X(cos,                 1, floating,  F,   100)                                          \
  X(tan,                 1, floating,  F,   100)                                          \
  X(asin,                1, floating,  F,    25)                                          \
  X(acos,                1, floating,  F,    25)                                          \
  X(atan,                1, floating,  F,    25)                                          \
  X(atan2,               2, floating,  F,    60)                                          \
  X(sinh,                1, floating,  F,    25)                                          \
  X(cosh,                1, floating,  F,    18)                                          \
  X(tanh,                1, floating,  F,    16)                                          \
  X(asinh,               1, floating,  F,    50)                                          \
  X(acosh,               1, floating,  F,    50)                                          \
  X(atanh,               1, floating,  F,    40)                                          \
  X(erf,                 1, floating,  F,    24)                                          \
  X(erfc,                1, floating,  F,    45)                                          \
  /* Activations */                                                                       \
  X(relu,                1, common,    IF,    1)                                          \
  X(leaky_relu,          2, floating,  F,     3) /* (x, negative_slope) */                \
  X(elu,                 2, floating,  F,    28) /* (x, alpha) */                         \
  X(celu,                2, floating,  F,    40) /* (x, alpha) */                         \
  X(selu,                1, floating,  F,    28)                                          \
  X(gelu,                1, floating,  F,    16)                                          \
  X(gelu_tanh,           1, floating,  F,    16)                                          \
  X(sigmoid,             1, floating,  F,    14)                                          \
  X(logsigmoid,          1, floating,  F,    40)                                          \
  X(silu,                1, floating,  F,    15)                                          \
  X(mish,                1, floating,  F,    30)                                          \
  X(softplus,            3, floating,  F,    55) /* (x, beta, threshold) */               \
  X(softsign,            1, floating,  F,    14)                                          \
  X(hardsigmoid,         1, floating,  F,    15)                                          \
  X(hardswish,           1, floating,  F,    16)                                          \
  X(hardshrink,          2, floating,  F,     3) /* (x, lambda) */                        \
  X(softshrink,          2, floating,  F,     5) /* (x, lambda) */                        \
  X(threshold,           3, common,    IF,    2) /* (x, threshold, value) */
// clang-format on
