#pragma once

// Tells the compiler that glibc's libmvec has vector forms of these. <math.h> says so only under
// -ffast-math. The build defines ANYSTRIDE_LIBMVEC where it found them all.

#ifdef ANYSTRIDE_LIBMVEC

#define AX_VECTOR_FORM extern "C" __attribute__((simd("notinbranch"), const))
#define AX_UNARY(name)                          \
  AX_VECTOR_FORM float name##f(float) noexcept; \
  AX_VECTOR_FORM double name(double) noexcept;
#define AX_BINARY(name)                                \
  AX_VECTOR_FORM float name##f(float, float) noexcept; \
  AX_VECTOR_FORM double name(double, double) noexcept;

// clang-format off
AX_UNARY(exp2) AX_UNARY(expm1) AX_UNARY(log) AX_UNARY(log2) AX_UNARY(log10)
AX_UNARY(log1p) AX_UNARY(sin) AX_UNARY(cos) AX_UNARY(tan) AX_UNARY(asin) AX_UNARY(acos)
AX_UNARY(atan) AX_UNARY(sinh) AX_UNARY(cosh) AX_UNARY(tanh) AX_UNARY(asinh) AX_UNARY(acosh)
AX_UNARY(atanh) AX_UNARY(erf) AX_UNARY(erfc) AX_BINARY(pow) AX_BINARY(hypot) AX_BINARY(atan2)
// clang-format on

#undef AX_VECTOR_FORM
#undef AX_UNARY
#undef AX_BINARY

#endif
