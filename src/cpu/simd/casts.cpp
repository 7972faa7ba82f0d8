#include "cpu/simd/simd.h"
#include "kernels/convert.h"

#if defined(__F16C__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

namespace anystride::cpu::ANYSTRIDE_ISA {
namespace {

template <class From, class To>
void convert(Address out, Address in, Address, Address, Address, std::int64_t granules) {
  AX_INDEPENDENT
  for (std::uint64_t i = 0, count = elements_in(granules); i != count; ++i) write(out, i, cast<To>(read<From>(in, i)));
}

// g++ 12 converts _Float16 one element at a time.
#if defined(__F16C__) || defined(__aarch64__)

constexpr int lanes = vector_bytes / 4;
using Halves = Vector<u16, lanes>;
using Floats = Vector<f32, lanes>;

#if defined(__AVX512F__)
// The masked forms, because g++ 12 warns of the others' undefined operand.
AX_INLINE Floats widen(Halves x) { return _mm512_maskz_cvtph_ps(0xffff, bit_cast<__m256i>(x)); }
AX_INLINE Halves narrow(Floats x) {
  return bit_cast<Halves>(_mm512_maskz_cvtps_ph(0xffff, x, _MM_FROUND_TO_NEAREST_INT));
}
#elif defined(__F16C__)
AX_INLINE Floats widen(Halves x) { return _mm256_cvtph_ps(bit_cast<__m128i>(x)); }
AX_INLINE Halves narrow(Floats x) {
  return bit_cast<Halves>(_mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
}
#else
AX_INLINE Floats widen(Halves x) { return vcvt_f32_f16(bit_cast<float16x4_t>(x)); }
AX_INLINE Halves narrow(Floats x) { return bit_cast<Halves>(vcvt_f16_f32(x)); }
#endif

template <>
void convert<f16, f32>(Address out, Address in, Address, Address, Address, std::int64_t granules) {
  for (std::int64_t i = 0; i < granules * (granule / lanes); ++i) {
    write(out, i, widen(read<Halves>(in, i)));
  }
}

template <>
void convert<f32, f16>(Address out, Address in, Address, Address, Address, std::int64_t granules) {
  for (std::int64_t i = 0; i < granules * (granule / lanes); ++i) {
    write(out, i, narrow(read<Floats>(in, i)));
  }
}

#endif

/// Whether a cast to or from a narrow float is the same as two casts, by way of f32.
template <class From, class To>
constexpr bool passes_through_f32 =
    !is_same<From, f32> && !is_same<To, f32> &&
    (is_narrow<From> || (is_narrow<To> && (sizeof(From) <= 2 || is_same<From, c64>)));

}  // namespace

Map find_cast(DType from, DType to) {
  return with_type(from, [to]<class From>(From) {
    return with_type(to, []<class To>(To) -> Map {
      if constexpr (is_same<From, To>) {
        return convert<Word<sizeof(To)>, Word<sizeof(To)>>;
      } else if constexpr (passes_through_f32<From, To>) {
        return nullptr;
      } else if constexpr (is_integer<From> && is_integer<To>) {
        return convert<From, Bits<To>>;
      } else {
        return convert<From, To>;
      }
    });
  });
}

}  // namespace anystride::cpu::ANYSTRIDE_ISA
