#pragma once

#include "cpu/simd/floats.h"
#include "cpu/simd/simd.h"
#include "kernels/narrow_float.h"

// Casts between f32 and 8-bit floats, by way of the hardware's f16 conversion. The tests hold them
// to `cast`, bit for bit.

#ifdef AX_HAS_FLOAT_VECTORS

namespace anystride::cpu::ANYSTRIDE_ISA {

/// An 8-bit float's fields, moved into an f16's, stand for the value divided by this. Subnormals
/// line up too, and 16-bit lanes do twice the work of 32-bit ones.
template <class Narrow>
inline constexpr f32 f16_scale = static_cast<f32>(1 << 16) / (2 << Format<Narrow>::bias);

/// Every format but e5m2fnuz, whose largest exponent is f16's infinity.
template <class Narrow>
inline constexpr bool fits_f16 = is_one_of<Narrow, f8e4m3fn, f8e5m2, f8e4m3fnuz>;

template <class Narrow>
inline constexpr int f16_shift = 10 - Format<Narrow>::mantissa_bits;

template <class Narrow>
AX_INLINE u16 spread_to_f16(Narrow x) {
  using F = Format<Narrow>;
  if constexpr (F::has_infinity) {
    return static_cast<u16>(x.bits << f16_shift<Narrow>);
  } else {
    // Sign extension fills the top two bits, and the lower of them is the exponent's.
    const u16 spread = static_cast<u16>(static_cast<i8>(x.bits) * (1 << f16_shift<Narrow>));
    const u16 compared = spread & (F::has_negative_zero ? 0x3fff : 0x7fff);
    const u16 nan = compared == F::nan << f16_shift<Narrow> ? 0x7e00 : 0;
    return (spread & 0xbfff) | nan;
  }
}

/// Rounds an f16 to the fields of an 8-bit float.
template <class Narrow>
AX_INLINE Narrow gather_from_f16(u16 half) {
  using F = Format<Narrow>;
  constexpr int shift = f16_shift<Narrow>;
  constexpr i16 overflow = F::overflow << shift;
  const i16 magnitude = static_cast<i16>(half & 0x7fff);
  const u16 limited = magnitude < overflow ? magnitude : overflow;
  const u16 biased = limited + ((1 << (shift - 1)) - 1) + (limited >> shift & 1);
  const u16 code = magnitude > 0x7c00 ? F::nan : biased >> shift;
  const u16 sign = F::has_negative_zero || code != 0 ? half >> 8 & 0x80 : 0;
  return {static_cast<u8>(code | sign)};
}

template <class Narrow, int count>
AX_INLINE void widen_float8(Floats (&floats)[count], Address in) {
  u16 halves[count * lanes];
  for (int i = 0; i < count * lanes; ++i) halves[i] = spread_to_f16(read<Narrow>(in, i));
#pragma GCC unroll 16
  for (int i = 0; i < count; ++i) {
    floats[i] = load_floats<f16>(reinterpret_cast<Address>(halves), i) * f16_scale<Narrow>;
  }
}

/// As `store_floats`.
template <class Narrow, int count>
AX_INLINE void narrow_float8(Address out, Floats (&floats)[count], bool streams) {
  // Rounded to odd at six bits, a value is exact in f16 unless it ends up as zero or overflows.
  constexpr u32 mask = (1U << 18) - 1;
#pragma GCC unroll 16
  for (Floats& x : floats) {
    const auto bits = bit_cast<Words>(x);
    x = bit_cast<Floats>((bits | ((bits & mask) + mask)) & ~mask) * (1 / f16_scale<Narrow>);
  }
  u16 halves[count * lanes];
  store_floats<f16>(reinterpret_cast<Address>(halves), floats, false);
  Bytes codes[count / 4];
  for (int i = 0; i < count * lanes; ++i) {
    write(reinterpret_cast<Address>(codes), i, gather_from_f16<Narrow>(halves[i]));
  }
  put_vectors(out, codes, streams);
}

}  // namespace anystride::cpu::ANYSTRIDE_ISA

#endif
