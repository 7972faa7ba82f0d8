#pragma once

#include "cpu/simd/bytes.h"
#include "cpu/simd/simd.h"
#include "kernels/convert.h"

#if defined(__AVX2__)
#include <immintrin.h>
#define AX_HAS_FLOAT_VECTORS
#elif defined(__aarch64__)
#include <arm_neon.h>
#define AX_HAS_FLOAT_VECTORS
#endif

// Vectors of f32, converted as they are loaded and stored. Given `cast`, g++ converts f16 in
// software and widens the rest in several steps. The tests hold these to `cast`, bit for bit.

#ifdef AX_HAS_FLOAT_VECTORS

namespace anystride::cpu::ANYSTRIDE_ISA {

inline constexpr int lanes = vector_bytes / 4;
using Floats = Vector<f32, lanes>;
using Words = Vector<u32, lanes>;
using Halves = Vector<u16, lanes>;
using HalvesPair = Vector<u16, 2 * lanes>;

#if defined(__AVX512F__)

AX_INLINE Floats from_f16(Halves x) { return _mm512_cvtph_ps(bit_cast<__m256i>(x)); }
AX_INLINE Halves to_f16(Floats x) {
  return bit_cast<Halves>(_mm512_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
}
AX_INLINE Floats from_bf16(Halves x) {
  const auto sources =
      bit_cast<__m512i>(Words{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15} << 16);
  constexpr __mmask32 high_halves = 0xaaaaaaaa;
  return bit_cast<Floats>(_mm512_maskz_permutexvar_epi16(
      high_halves, sources, _mm512_castsi256_si512(bit_cast<__m256i>(x))));
}
template <class Byte>
AX_INLINE Floats load_bytes(Address in) {
  const auto bytes = read<Vector<i64, 2>>(in);
  return _mm512_cvtepi32_ps(is_signed<Byte> ? _mm512_cvtepi8_epi32(bytes)
                                            : _mm512_cvtepu8_epi32(bytes));
}

#elif defined(__AVX2__)

AX_INLINE Floats from_f16(Halves x) { return _mm256_cvtph_ps(bit_cast<__m128i>(x)); }
AX_INLINE Halves to_f16(Floats x) {
  return bit_cast<Halves>(_mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
}
AX_INLINE Floats from_bf16(Halves x) {
  // The load does the broadcast, which leaves one shuffle.
  const __m256i to_high_halves =
      _mm256_setr_epi8(-1, -1, 0, 1, -1, -1, 2, 3, -1, -1, 4, 5, -1, -1, 6, 7,  //
                       -1, -1, 8, 9, -1, -1, 10, 11, -1, -1, 12, 13, -1, -1, 14, 15);
  return bit_cast<Floats>(
      _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(bit_cast<__m128i>(x)), to_high_halves));
}
template <class Byte>
AX_INLINE Floats load_bytes(Address in) {
  const __m128i bytes = _mm_loadl_epi64(reinterpret_cast<const __m128i_u*>(in));
  return _mm256_cvtepi32_ps(is_signed<Byte> ? _mm256_cvtepi8_epi32(bytes)
                                            : _mm256_cvtepu8_epi32(bytes));
}

#else

AX_INLINE Floats from_f16(Halves x) { return vcvt_f32_f16(bit_cast<float16x4_t>(x)); }
AX_INLINE Halves to_f16(Floats x) { return bit_cast<Halves>(vcvt_f16_f32(x)); }
AX_INLINE Floats from_bf16(Halves x) { return bit_cast<Floats>(vshll_n_u16(x, 16)); }
template <class Byte>
AX_INLINE Floats load_bytes(Address in) {
  const uint8x8_t bytes = vcreate_u8(read<u32>(in));
  const int16x8_t wide =
      is_signed<Byte> ? vmovl_s8(bit_cast<int8x8_t>(bytes)) : bit_cast<int16x8_t>(vmovl_u8(bytes));
  return vcvtq_f32_s32(vmovl_s16(vget_low_s16(wide)));
}

#endif

/// Keeps a NaN from rounding to a bf16 that is none. It is rare, so x86 tests for it first.
template <int count>
AX_INLINE void shorten_nans(Floats (&floats)[count]) {
#if defined(__AVX512F__)
  __mmask16 ordered = 0xffff;
#pragma GCC unroll 4
  for (int i = 0; i < count; i += 2) {
    ordered = _mm512_mask_cmp_ps_mask(ordered, floats[i], floats[i + 1], _CMP_ORD_Q);
  }
  if (_kortestc_mask16_u8(ordered, ordered) != 0) [[likely]]
    return;
#elif defined(__AVX2__)
  __m256 found = {};
#pragma GCC unroll 4
  for (int i = 0; i < count; i += 2) {
    found = _mm256_or_ps(found, _mm256_cmp_ps(floats[i], floats[i + 1], _CMP_UNORD_Q));
  }
  if (_mm256_movemask_ps(found) == 0) [[likely]]
    return;
#endif
#pragma GCC unroll 16
  for (Floats& x : floats) {
    x = x == x ? x : bit_cast<Floats>((bit_cast<Words>(x) & 0xffff0000U) | 0x00400000U);
  }
}

// On x86 the rounding is in 16-bit lanes, which halves the arithmetic. The top bit of the average
// is the carry out of low + 0x7fff + (high & 1).
#if defined(__AVX512F__)

AX_INLINE HalvesPair to_bf16(Floats a, Floats b) {
  const auto first = bit_cast<HalvesPair>(a);
  const auto second = bit_cast<HalvesPair>(b);
  const auto low = shuffle<2 * lanes>(first, second, [](int i) { return 2 * i; });
  const auto high = shuffle<2 * lanes>(first, second, [](int i) { return 2 * i + 1; });
  const __m512i average =
      _mm512_avg_epu16(bit_cast<__m512i>(low), bit_cast<__m512i>((high & 1) | 0x7ffe));
  return high + (bit_cast<HalvesPair>(average) >> 15);
}

#elif defined(__AVX2__)

AX_INLINE HalvesPair to_bf16(Floats a, Floats b) {
  const __m256i low_halves_first =
      _mm256_setr_epi8(0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15,  //
                       0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15);
  const __m256i first = _mm256_shuffle_epi8(bit_cast<__m256i>(a), low_halves_first);
  const __m256i second = _mm256_shuffle_epi8(bit_cast<__m256i>(b), low_halves_first);
  const auto high = bit_cast<HalvesPair>(_mm256_unpackhi_epi64(first, second));
  const __m256i average = _mm256_avg_epu16(_mm256_unpacklo_epi64(first, second),
                                           bit_cast<__m256i>((high & 1) | 0x7ffe));
  const HalvesPair rounded = high + (bit_cast<HalvesPair>(average) >> 15);
  return bit_cast<HalvesPair>(_mm256_permute4x64_epi64(bit_cast<__m256i>(rounded), 0xd8));
}

#else

AX_INLINE HalvesPair to_bf16(Floats a, Floats b) {
  const auto rounded = [](Floats x) {
    const auto bits = bit_cast<Words>(x);
    return bit_cast<HalvesPair>(bits + 0x7fff + (bits >> 16 & 1));
  };
  return shuffle<2 * lanes>(rounded(a), rounded(b), [](int i) { return 2 * i + 1; });
}

#endif

/// As `cast`, to an integer of 8 or 16 bits.
template <class T, int count>
AX_INLINE void saturate(Bytes* packed, const Floats (&floats)[count]) {
#if defined(__AVX2__) && !defined(__AVX512F__)
  // Packing saturates, and a float too low for int32 converts to the lowest.
  const auto integers = [&](int i) {
    const __m256 capped = _mm256_min_ps(_mm256_set1_ps(highest<T>), floats[i]);
    return _mm256_cvttps_epi32(is_signed<T> ? (capped == capped ? capped : 0) : capped);
  };
  const auto halves = [&](int i) {
    return _mm256_packs_epi32(integers(2 * i), integers(2 * i + 1));
  };
#pragma GCC unroll 4
  for (int i = 0; i < count * bytes_of<T> / 4; ++i) {
    if constexpr (sizeof(T) == 2) {
      packed[i] = bit_cast<Bytes>(_mm256_permute4x64_epi64(halves(i), 0xd8));
    } else {
      const __m256i bytes = is_signed<T> ? _mm256_packs_epi16(halves(2 * i), halves(2 * i + 1))
                                         : _mm256_packus_epi16(halves(2 * i), halves(2 * i + 1));
      const __m256i order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
      packed[i] = bit_cast<Bytes>(_mm256_permutevar8x32_epi32(bytes, order));
    }
  }
#else
  for (int i = 0; i < count * lanes; ++i) {
    write(reinterpret_cast<Address>(packed), i,
          cast<T>(read<f32>(reinterpret_cast<Address>(floats), i)));
  }
#endif
}

template <class T>
inline constexpr bool loads_as_floats = is_one_of<T, f32, bf16, f16, i32, i16, u8, i8, bool>;
template <class T>
inline constexpr bool stores_from_floats = is_one_of<T, f32, bf16, f16, i16, u8, i8>;

template <class T>
AX_INLINE Floats load_floats(Address array, std::int64_t vector) {
  if constexpr (is_same<T, f32>) {
    return read<Floats>(array, vector);
  } else if constexpr (is_same<T, bf16>) {
    return from_bf16(read<Halves>(array, vector));
  } else if constexpr (is_same<T, f16>) {
    return from_f16(read<Halves>(array, vector));
  } else if constexpr (is_same<T, i32>) {
    return __builtin_convertvector(read<Vector<i32, lanes>>(array, vector), Floats);
  } else if constexpr (is_same<T, i16>) {
    const auto high_halves = bit_cast<Vector<i32, lanes>>(from_bf16(read<Halves>(array, vector)));
    return __builtin_convertvector(high_halves >> 16, Floats);
  } else {
    const Floats numbers = load_bytes<T>(array + vector * lanes);
    return is_bool<T> ? (numbers != 0 ? Floats{} + 1 : Floats{}) : numbers;
  }
}

/// May change a NaN's payload in `floats`. To stream, `array` must start a cache line.
template <class T, int count>
AX_INLINE void store_floats(Address array, Floats (&floats)[count], bool streams) {
  if constexpr (is_same<T, f32>) {
    put_vectors(array, floats, streams);
  } else if constexpr (is_integer<T>) {
    Bytes packed[count * sizeof(T) / 4];
    saturate<T>(packed, floats);
    put_vectors(array, packed, streams);
  } else {
    if constexpr (is_same<T, bf16>) shorten_nans(floats);
    HalvesPair pairs[count / 2];
#pragma GCC unroll 8
    for (int i = 0; i < count / 2; ++i) {
      const Floats a = floats[2 * i];
      const Floats b = floats[2 * i + 1];
      if constexpr (is_same<T, bf16>) {
        pairs[i] = to_bf16(a, b);
      } else {
        pairs[i] = shuffle<2 * lanes>(to_f16(a), to_f16(b), [](int k) { return k; });
      }
    }
    put_vectors(array, pairs, streams);
  }
}

}  // namespace anystride::cpu::ANYSTRIDE_ISA

#endif
