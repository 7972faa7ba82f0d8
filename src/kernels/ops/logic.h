#pragma once

#include "kernels/math.h"
#include "kernels/types.h"

namespace anystride::kernels::ops {

template <class T>
AX_INLINE bool eq(T a, T b) {
  if constexpr (is_complex<T>) {
    return a.re == b.re && a.im == b.im;
  } else {
    return a == b;
  }
}

template <class T>
AX_INLINE bool ne(T a, T b) {
  return !eq(a, b);
}

template <class T>
AX_INLINE bool lt(T a, T b) {
  return a < b;
}

template <class T>
AX_INLINE bool le(T a, T b) {
  return a <= b;
}

template <class T>
AX_INLINE bool gt(T a, T b) {
  return a > b;
}

template <class T>
AX_INLINE bool ge(T a, T b) {
  return a >= b;
}

template <class T>
AX_INLINE bool isnan(T x) {
  return ne(x, x);
}

template <class T>
AX_INLINE bool isinf([[maybe_unused]] T x) {
  if constexpr (is_complex<T>) {
    return isinf(x.re) || isinf(x.im);
  } else if constexpr (is_float<T>) {
    return math::fabs(x) == infinity<T>();
  } else {
    return false;
  }
}

template <class T>
AX_INLINE bool isfinite(T x) {
  if constexpr (is_float<T>) {
    return math::fabs(x) < infinity<T>();
  } else {
    return !isnan(x) && !isinf(x);
  }
}

template <class T>
AX_INLINE bool signbit([[maybe_unused]] T x) {
  if constexpr (is_float<T> || is_signed<T>) {
    return bit_cast<Bits<T>>(x) >> (bit_count<T> - 1) != 0;
  } else {
    return false;
  }
}

template <class T>
AX_INLINE T bitwise_and(T a, T b) {
  return static_cast<T>(a & b);
}

template <class T>
AX_INLINE T bitwise_or(T a, T b) {
  return static_cast<T>(a | b);
}

template <class T>
AX_INLINE T bitwise_xor(T a, T b) {
  return static_cast<T>(a ^ b);
}

template <class T>
AX_INLINE T bitwise_not(T x) {
  if constexpr (is_bool<T>) {
    return !x;
  } else {
    return static_cast<T>(~x);
  }
}

template <class T>
AX_INLINE bool logical_and(T a, T b) {
  return bitwise_and<bool>(a, b);
}

template <class T>
AX_INLINE bool logical_or(T a, T b) {
  return bitwise_or<bool>(a, b);
}

template <class T>
AX_INLINE bool logical_xor(T a, T b) {
  return bitwise_xor<bool>(a, b);
}

template <class T>
AX_INLINE bool logical_not(T x) {
  return !x;
}

/// A negative count does too.
template <class T>
AX_INLINE bool shifts_all_out(T count) {
  return static_cast<Bits<T>>(count) >= bit_count<T>;
}

template <class T>
AX_INLINE T bitwise_left_shift(T x, T count) {
  return shifts_all_out(count) ? T{0} : static_cast<T>(static_cast<Bits<T>>(x) << count);
}

template <class T>
AX_INLINE T bitwise_right_shift(T x, T count) {
  if constexpr (is_signed<T>) {
    const T shifted = static_cast<T>(x >> (count & (bit_count<T> - 1)));
    return shifts_all_out(count) ? static_cast<T>(x >> (bit_count<T> - 1)) : shifted;
  } else {
    return shifts_all_out(count) ? T{0} : static_cast<T>(x >> count);
  }
}

}  // namespace anystride::kernels::ops
