#pragma once

// AMD's instructions on the host, under the names that clang and LLVM give them, so that the vendor
// headers run as they are.
// The matrix layouts are those that AMD's Matrix Instruction Calculator prints.

#include "kernels/narrow_float.h"
#include "shim/host_warp.h"

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
namespace anystride::kernels {

using Floats2 = f32 __attribute__((vector_size(8)));
using Floats4 = f32 __attribute__((vector_size(16)));
using Floats8 = f32 __attribute__((vector_size(32)));
using Ints4 = i32 __attribute__((vector_size(16)));
using Ints8 = i32 __attribute__((vector_size(32)));
using Descriptor = u32 __attribute__((vector_size(16)));

inline void require(bool condition) {
  if (!condition) __builtin_trap();
}

/// Element `index` of a register, or of several.
template <class T, class Registers>
auto element_of(const Registers& registers, unsigned index) {
  T element;
  __builtin_memcpy(&element, reinterpret_cast<const char*>(&registers) + index * sizeof(T),
                   sizeof(T));
  if constexpr (is_narrow<T>) {
    return widen_in_software(element);
  } else {
    return element;
  }
}

template <class Operand>
struct Factors {
  Operand a;
  Operand b;
};

/// A[i][k] and B[k][i] lie in lane 16 * (k / n) + i, which holds n elements of each. D[i][j] lies
/// in register i % 4 of lane 16 * (i / 4) + j.
template <class T, class Operand, class Sums>
Sums emulate_mfma(Operand a, Operand b, Sums sums, int modifiers) {
  require(modifiers == 0);
  constexpr unsigned n = sizeof(Operand) / sizeof(T);
  const auto* lanes = shim::Warp<64>::share(Factors<Operand>{a, b});
  const unsigned lane = thread_index() % 64;
  for (unsigned r = 0; r < 4; ++r) {
    for (unsigned k = 0; k < 4 * n; ++k) {
      sums[r] += element_of<T>(lanes[16 * (k / n) + lane / 16 * 4 + r].a, k % n) *
                 element_of<T>(lanes[16 * (k / n) + lane % 16].b, k % n);
    }
  }
  return sums;
}

/// A[i][k] and B[k][i] lie in lanes i and i + 16 alike. D[i][j] lies in register i / 2 of lane
/// 16 * (i % 2) + j.
template <class A, class B, class Operand, class Sums>
Sums emulate_wmma(Operand a, Operand b, Sums sums) {
  const auto* lanes = shim::Warp<32>::share(Factors<Operand>{a, b});
  const unsigned lane = thread_index() % 32;
  require(__builtin_memcmp(&lanes[lane], &lanes[lane ^ 16], sizeof(*lanes)) == 0);
  for (unsigned r = 0; r < 8; ++r) {
    for (unsigned k = 0; k < 16; ++k) {
      sums[r] += element_of<A>(lanes[2 * r + lane / 16].a, k) * element_of<B>(lanes[lane].b, k);
    }
  }
  return sums;
}

template <class A, class B, class Operand, class Sum>
Sum emulate_dot(Operand a, Operand b, Sum sum, bool clamps) {
  require(!clamps);
  for (unsigned k = 0; k < 4 / sizeof(A); ++k) sum += element_of<A>(a, k) * element_of<B>(b, k);
  return sum;
}

#define AX_MFMA(name, T, Sums, bytes)                                                             \
  template <class Operand>                                                                        \
  Sums __builtin_amdgcn_mfma_##name(Operand a, Operand b, Sums c, int cbsz, int abid, int blgp) { \
    static_assert(sizeof(Operand) == bytes);                                                      \
    return emulate_mfma<T>(a, b, c, cbsz | abid | blgp);                                          \
  }
AX_MFMA(f32_16x16x4f32, f32, Floats4, 4)
AX_MFMA(f32_16x16x16f16, f16, Floats4, 8)
AX_MFMA(f32_16x16x16bf16_1k, bf16, Floats4, 8)
AX_MFMA(i32_16x16x16i8, i8, Ints4, 4)
AX_MFMA(i32_16x16x32_i8, i8, Ints4, 8)
#undef AX_MFMA

template <class Operand>
Floats8 __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(Operand a, Operand b, Floats8 c) {
  return emulate_wmma<f16, f16>(a, b, c);
}

template <class Operand>
Floats8 __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32(Operand a, Operand b, Floats8 c) {
  return emulate_wmma<bf16, bf16>(a, b, c);
}

template <class Operand>
Ints8 __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32(bool a_is_signed, Operand a, bool b_is_signed,
                                                 Operand b, Ints8 c, bool clamps) {
  require(a_is_signed && !clamps);
  return b_is_signed ? emulate_wmma<i8, i8>(a, b, c) : emulate_wmma<i8, u8>(a, b, c);
}

template <class Operand>
f32 __builtin_amdgcn_fdot2(Operand a, Operand b, f32 c, bool clamps) {
  return emulate_dot<f16, f16>(a, b, c, clamps);
}

inline i32 __builtin_amdgcn_sdot4(u32 a, u32 b, i32 c, bool clamps) {
  return emulate_dot<i8, i8>(a, b, c, clamps);
}

inline i32 __builtin_amdgcn_sudot4(bool a_is_signed, u32 a, bool b_is_signed, u32 b, i32 c,
                                   bool clamps) {
  require(b_is_signed);
  return a_is_signed ? emulate_dot<i8, i8>(a, b, c, clamps) : emulate_dot<u8, i8>(a, b, c, clamps);
}

/// An access that straddles the buffer's end differs among architectures, so none may.
template <class T>
T emulate_buffer_load(Descriptor buffer, u32 offset, u32 uniform_offset, u32 policy) {
  require(uniform_offset == 0 && policy == 0 && buffer[1] >> 16 == 0);
  if (offset >= buffer[2]) return T{};
  require(u64{offset} + sizeof(T) <= buffer[2]);
  return *bit_cast<const T*>((u64{buffer[1]} << 32 | buffer[0]) + offset);
}

#define AX_BUFFER_LOAD(Type, suffix)                                                   \
  Type emulate_load_##suffix(Descriptor, u32, u32,                                     \
                             u32) asm("llvm.amdgcn.raw.buffer.load." #suffix);         \
  Type emulate_load_##suffix(Descriptor buffer, u32 offset, u32 uniform, u32 policy) { \
    return emulate_buffer_load<Type>(buffer, offset, uniform, policy);                 \
  }
using Unsigned2 = u32 __attribute__((vector_size(8)));
AX_BUFFER_LOAD(u8, i8)
AX_BUFFER_LOAD(u16, i16)
AX_BUFFER_LOAD(u32, i32)
AX_BUFFER_LOAD(Unsigned2, v2i32)
AX_BUFFER_LOAD(Descriptor, v4i32)
#undef AX_BUFFER_LOAD

#ifdef __gfx942__
using Fp8 = f8e4m3fnuz;
using Bf8 = f8e5m2fnuz;
#else
using Fp8 = f8e4m3fn;
using Bf8 = f8e5m2;
#endif

/// Past the format's range the result depends on a mode register, so no operand may be.
template <class Narrow>
u32 emulate_narrowing(f32 a, f32 b, u32 old, bool upper) {
  const f32 largest = is_same<Narrow, Bf8> ? 57344 : is_same<Narrow, f8e4m3fn> ? 448 : 240;
  require(!upper && __builtin_fabsf(a) <= largest && __builtin_fabsf(b) <= largest);
  return (old & 0xffff0000) | narrow_in_software<Narrow>(b).bits << 8 |
         narrow_in_software<Narrow>(a).bits;
}

inline u32 __builtin_amdgcn_cvt_pk_fp8_f32(f32 a, f32 b, u32 old, bool upper) {
  return emulate_narrowing<Fp8>(a, b, old, upper);
}
inline u32 __builtin_amdgcn_cvt_pk_bf8_f32(f32 a, f32 b, u32 old, bool upper) {
  return emulate_narrowing<Bf8>(a, b, old, upper);
}
inline Floats2 __builtin_amdgcn_cvt_pk_f32_fp8(i32 word, bool upper) {
  return Floats2{element_of<Fp8>(word, upper ? 2 : 0), element_of<Fp8>(word, upper ? 3 : 1)};
}
inline Floats2 __builtin_amdgcn_cvt_pk_f32_bf8(i32 word, bool upper) {
  return Floats2{element_of<Bf8>(word, upper ? 2 : 0), element_of<Bf8>(word, upper ? 3 : 1)};
}

inline f32 __builtin_amdgcn_exp2f(f32 x) { return __builtin_exp2f(x); }
inline f32 __builtin_amdgcn_rcpf(f32 x) { return 1 / x; }

// The only function of OCML's that exact ops reach.
extern "C" f32 __ocml_fabs_f32(f32 x) { return __builtin_fabsf(x); }

}  // namespace anystride::kernels
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
