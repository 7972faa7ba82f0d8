#pragma once

#include "kernels/types.h"

// Narrow floats to and from f32, in software. There are no branches, so loops over these vectorise.

namespace anystride::kernels {

template <int mantissa, int exponent_bias, u32 overflow_code, u32 nan_code>
struct FloatFormat {
  static constexpr int mantissa_bits = mantissa;
  static constexpr int bias = exponent_bias;
  /// The magnitude that a value too large becomes: infinity, the largest number, or NaN.
  static constexpr u32 overflow = overflow_code;
  static constexpr u32 nan = nan_code;

  static constexpr bool has_infinity = overflow % (1U << mantissa) == 0 && overflow != nan;
  /// In the "fnuz" formats, the code of negative zero is the one NaN.
  static constexpr bool has_negative_zero = overflow != nan;

  static constexpr int dropped_bits = 23 - mantissa;
  /// What to add to an exponent field, placed as in f32, to give it f32's bias.
  static constexpr u32 rebias = static_cast<u32>(127 - bias) << 23;
  static constexpr u32 smallest_normal = rebias + (1U << 23);
};

// clang-format off
template <class Narrow> struct Format;
template <> struct Format<f16> : FloatFormat<10, 15, 0x7c00, 0x7e00> {};
template <> struct Format<bf16> : FloatFormat<7, 127, 0x7f80, 0x7fc0> {};
template <> struct Format<f8e4m3fn> : FloatFormat<3, 7, 0x7e, 0x7f> {};
template <> struct Format<f8e5m2> : FloatFormat<2, 15, 0x7c, 0x7f> {};
template <> struct Format<f8e4m3fnuz> : FloatFormat<3, 8, 0x80, 0x80> {};
template <> struct Format<f8e5m2fnuz> : FloatFormat<2, 16, 0x80, 0x80> {};
// clang-format on

/// Exact.
template <class Narrow>
AX_INLINE f32 widen_in_software(Narrow x) {
  using F = Format<Narrow>;
  const u32 code = x.bits;
  if constexpr (is_same<Narrow, bf16>) {
    return bit_cast<f32>(code << 16);
  } else {
    constexpr u32 sign_bit = 1U << (bit_count<Narrow> - 1);
    const i32 magnitude = static_cast<i32>(code & (sign_bit - 1));
    const u32 shifted = static_cast<u32>(magnitude) << F::dropped_bits;
    const f32 subnormal =
        bit_cast<f32>(shifted + F::smallest_normal) - bit_cast<f32>(F::smallest_normal);
    u32 wide = magnitude < (1 << F::mantissa_bits) ? bit_cast<u32>(subnormal) : shifted + F::rebias;
    if constexpr (F::has_infinity) {
      wide = magnitude >= static_cast<i32>(F::overflow) ? shifted | 0x7f800000U : wide;
    } else {
      const u32 compared = F::has_negative_zero ? static_cast<u32>(magnitude) : code;
      wide = compared == F::nan ? 0x7fc00000U : wide;
    }
    return bit_cast<f32>(wide | (code & sign_bit) << (32 - bit_count<Narrow>));
  }
}

/// Drops the `count` lowest bits, rounding to nearest and ties to even.
AX_INLINE u32 round_off(u32 bits, int count) {
  return (bits + ((1U << (count - 1)) - 1) + (bits >> count & 1)) >> count;
}

/// Rounds to nearest, ties to even.
template <class Narrow>
AX_INLINE Narrow narrow_in_software(f32 x) {
  using F = Format<Narrow>;
  const u32 bits = bit_cast<u32>(x);
  if constexpr (is_same<Narrow, bf16>) {
    return {static_cast<u16>(x != x ? F::nan : round_off(bits, 16))};
  } else {
    const u32 magnitude = bits & 0x7fffffffU;
    // A sum with this number has the subnormals' spacing, so the adder does the rounding.
    constexpr u32 aligner = F::smallest_normal + (static_cast<u32>(F::dropped_bits) << 23);
    const u32 subnormal =
        bit_cast<u32>(bit_cast<f32>(magnitude) + bit_cast<f32>(aligner)) - aligner;
    const u32 normal = round_off(magnitude - F::rebias, F::dropped_bits);
    const bool is_subnormal = static_cast<i32>(magnitude) < static_cast<i32>(F::smallest_normal);
    i32 code = static_cast<i32>(is_subnormal ? subnormal : normal);
    code = code < static_cast<i32>(F::overflow) ? code : static_cast<i32>(F::overflow);
    code = x != x ? static_cast<i32>(F::nan) : code;
    u32 sign = (bits ^ magnitude) >> (32 - bit_count<Narrow>);
    if constexpr (!F::has_negative_zero) sign = code == 0 ? 0 : sign;
    return {static_cast<Bits<Narrow>>(static_cast<u32>(code) | sign)};
  }
}

}  // namespace anystride::kernels
