#pragma once

#include "cpu/simd/elementwise.h"
#include "cpu/simd/function.h"
#include "cpu/simd/pieces.h"

// Other ways to the same bits, for ops whose scalar definitions vectorise badly or not at all.

namespace anystride::cpu::ANYSTRIDE_ISA {

/// fmod(a, b) if the quotient is small enough to be a whole number exactly, and otherwise NaN.
template <class T>
AX_INLINE T short_fmod(T a, T b) {
  constexpr T limit = is_same<T, f32> ? 0x1p23 : 0x1p52;
  const T divisor = math::fabs(b);
  const T quotient = math::trunc(math::fabs(a) / divisor);
  const T rest = math::fma(-quotient, divisor, math::fabs(a));
  // The quotient may have rounded up.
  const T corrected = math::copysign(rest + (rest < 0 ? divisor : 0), a);
  return quotient < limit ? corrected : static_cast<T>(__builtin_nanf(""));
}

/// The C library's fmod takes a step for each bit of the quotient, so it gets only the long ones.
template <Op op, class T>
struct FromFmod : Signature<T, T, T> {
  static AX_INLINE void compute(Address out, const Address* in, bool streams) {
    constexpr int piece = FromFmod::piece;
    const Address a = in[0];
    const Address b = in[1];
    T rests[piece];
    Bits<T> long_ones = 0;
    AX_EACH_ELEMENT(i, piece) {
      rests[i] = short_fmod(read<T>(a, i), read<T>(b, i));
      long_ones |= ops::isnan(rests[i]) ? 1 : 0;
    }
    for (int i = 0; long_ones > 0 && i < piece; ++i) {
      if (ops::isnan(rests[i])) rests[i] = ops::fmod(read<T>(a, i), read<T>(b, i));
    }
    put_piece<T, piece>(out, streams, [&](Address results) AX_LAMBDA {
      AX_EACH_ELEMENT(i, piece) {
        T result = rests[i];
        if constexpr (op == Op::remainder) result = ops::remainder_from(result, read<T>(b, i));
        if constexpr (op == Op::floor_divide)
          result = ops::floor_divide_from(result, read<T>(a, i), read<T>(b, i));
        write(results, i, result);
      }
    });
  }
};

/// No vector unit divides 64-bit integers, but most are small.
template <Op op, class T>
struct DivideAsInt32 {
  static AX_INLINE bool fits(T a, T b) {
    constexpr u64 bias = is_signed<T> ? 1 << 30 : 0;
    return ((a + bias) | (b + bias)) >> 31 == 0;
  }
  static AX_INLINE T apply(T a, T b) {
    return Function<op>::apply(static_cast<i32>(a), static_cast<i32>(b));
  }
};

/// Squares and multiplies a whole piece, for as many steps as its largest exponent needs.
template <class T>
struct IntegerPower : Signature<T, T, T> {
  static AX_INLINE void compute(Address out, const Address* in, bool streams) {
    constexpr int piece = IntegerPower::piece;
    put_piece<T, piece>(out, streams, [&](Address results) AX_LAMBDA {
      T bases[piece];
      Bits<T> exponents[piece];
      Bits<T> steps = 0;
      AX_EACH_ELEMENT(i, piece) {
        bases[i] = read<T>(in[0], i);
        const T exponent = read<T>(in[1], i);
        // A negative power is 0, or else that of 1 or -1, where only the lowest bit counts.
        const bool is_negative = ops::signbit(exponent);
        exponents[i] = is_negative ? exponent & 1 : exponent;
        steps |= exponents[i];
        write<T>(results, i, is_negative && ops::abs(bases[i]) != 1 ? 0 : 1);
      }
      for (; steps != 0; steps >>= 1) {
        AX_EACH_ELEMENT(i, piece) {
          write(results, i,
                ops::mul(read<T>(results, i), (exponents[i] & 1) != 0 ? bases[i] : T{1}));
          bases[i] = ops::square(bases[i]);
          exponents[i] >>= 1;
        }
      }
    });
  }
};

/// x86 lacks most shifts by a count for each lane. This shifts by each bit of the count in turn,
/// and has the sign shifted in as a zero.
template <Op op, class T>
struct ShiftByBits : Signature<T, T, T> {
  using U = Bits<T>;
  using V = Vector<U, vector_bytes / sizeof(T)>;
  using Signed = decltype(V{} < V{});

  template <int step = 1>
  static AX_INLINE V shifted(V x, V count) {
    if constexpr ((sizeof(T) == 8 && vector_bytes > 16) || (sizeof(T) == 2 && vector_bytes == 64)) {
      count &= bit_count<T> - 1;
      return op == Op::bitwise_left_shift ? x << count : x >> count;
    } else if constexpr (sizeof(T) == 2 && vector_bytes == 32) {
      // AVX2 has it for words, whose halves take turns.
      using Words = Vector<u32, vector_bytes / 4>;
      const auto pairs = bit_cast<Words>(x);
      const auto counts = bit_cast<Words>(count & 15);
      const auto half = [&](u32 mask, Words by) {
        return (op == Op::bitwise_left_shift ? (pairs & mask) << by : (pairs & mask) >> by) & mask;
      };
      return bit_cast<V>(half(0xffff, counts & 0xffff) | half(0xffff0000, counts >> 16));
    } else if constexpr (step == bit_count<T>) {
      return x;
    } else {
      // No lane is narrower than 16 bits, so a byte loses what its neighbour shifted in.
      using Wide = Conditional<sizeof(T) == 1, Vector<u16, vector_bytes / 2>, V>;
      constexpr bool left = op == Op::bitwise_left_shift;
      constexpr U kept = static_cast<U>(left ? highest<U> << step : highest<U> >> step);
      const V moved =
          bit_cast<V>(left ? bit_cast<Wide>(x) << step : bit_cast<Wide>(x) >> step) & kept;
      return shifted<2 * step>((count & step) == 0 ? x : moved, count);
    }
  }

  static AX_INLINE void compute(Address out, const Address* in, bool streams) {
    V results[cache_line / vector_bytes];
#pragma GCC unroll 4
    for (int i = 0; i < cache_line / vector_bytes; ++i) {
      const V x = read<V>(in[0], i);
      const V count = read<V>(in[1], i);
      const V sign = is_signed<T> && op == Op::bitwise_right_shift
                         ? bit_cast<V>(bit_cast<Signed>(x) < 0)
                         : V{};
      results[i] =
          ((count & static_cast<U>(-bit_count<T>)) == 0 ? shifted(x ^ sign, count) : 0) ^ sign;
    }
    put_vectors(out, results, streams);
  }
};

/// `where`, by bit operations. For AVX-512 g++ would use masked loads, which took three times as
/// long from memory on Zen 5.
struct SelectBits {
  template <class T>
  static AX_INLINE T apply(u8 condition, T a, T b) {
    const T mask = condition == 0 ? 0 : highest<T>;
    return b ^ ((a ^ b) & mask);
  }
};

/// `neg`, `abs` or `copysign` of a 16-bit float, which need not be widened.
template <Op op>
struct OnSignBit {
  static AX_INLINE u16 apply(u16 x) { return op == Op::neg ? x ^ 0x8000 : x & 0x7fff; }
  static AX_INLINE u16 apply(u16 x, u16 sign) { return (x & 0x7fff) | (sign & 0x8000); }
};

/// An op on bools, as one on the bytes 0 and 1. g++ would turn each into a mask and back.
template <Op op>
struct OnBytes {
  static AX_INLINE u8 truth(u8 byte) { return byte < 1 ? byte : 1; }

  static AX_INLINE u8 apply(u8 a, u8 b) {
    if constexpr (op == Op::eq) return apply_to<Op::bitwise_xor>(a, b) ^ 1;
    if constexpr (op == Op::logical_and) return apply_to<Op::bitwise_and>(a, b);
    if constexpr (op == Op::logical_or || op == Op::add) return apply_to<Op::bitwise_or>(a, b);
    if constexpr (op == Op::logical_xor || op == Op::ne) return apply_to<Op::bitwise_xor>(a, b);
    return apply_to<op>(a, b);
  }

  template <Op on_bytes>
  static AX_INLINE u8 apply_to(u8 a, u8 b) {
    return Function<on_bytes>::apply(truth(a), truth(b));
  }
};

}  // namespace anystride::cpu::ANYSTRIDE_ISA
