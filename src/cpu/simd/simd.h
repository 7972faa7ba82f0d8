#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/routines.h"
#include "kernels/types.h"

// This folder is built once for each instruction set, into the namespace that ANYSTRIDE_ISA names.
// It must call no inline function from outside that namespace unless it is AX_INLINE: the linker
// keeps one copy of such a function, and it might be the one that this processor cannot run.

namespace anystride::cpu::ANYSTRIDE_ISA {

using namespace kernels;

Map find_op(Op op, DType dtype);
Map find_cast(DType from, DType to);
Move find_move(Pattern pattern, int element_size, int group);

/// Marks a loop whose iterations are independent, though its arrays may coincide.
#ifdef __clang__
#define AX_INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define AX_INDEPENDENT _Pragma("GCC ivdep")
#endif

/// Any element of `size` bytes.
template <int size>
using Word = Conditional<size == 16, c128, Bits<char[size]>>;

template <class T>
inline constexpr std::int64_t bytes_of = sizeof(T);

template <class T>
AX_INLINE T read(Address array, std::int64_t index = 0) {
  if constexpr (is_bool<T>) {
    return read<u8>(array, index) != 0;
  } else if constexpr (is_narrow<T>) {
    return {read<Bits<T>>(array, index)};
  } else if constexpr (is_complex<T>) {
    using Real = decltype(T::re);
    return {read<Real>(array, 2 * index), read<Real>(array, 2 * index + 1)};
  } else {
    using Loose [[gnu::may_alias, gnu::aligned(1)]] = T;
    return reinterpret_cast<const Loose*>(array)[index];
  }
}

template <class T>
AX_INLINE void write(Address array, std::int64_t index, T value) {
  if constexpr (is_bool<T>) {
    write<u8>(array, index, value ? 1 : 0);
  } else if constexpr (is_narrow<T>) {
    write(array, index, value.bits);
  } else if constexpr (is_complex<T>) {
    write(array, 2 * index, value.re);
    write(array, 2 * index + 1, value.im);
  } else {
    using Loose [[gnu::may_alias, gnu::aligned(1)]] = T;
    reinterpret_cast<Loose*>(array)[index] = value;
  }
}

/// Unsigned, and to be compared with `!=`: only then does g++ see that no scalar loop is needed.
AX_INLINE std::uint64_t elements_in(std::int64_t granules) {
  return static_cast<std::uint64_t>(granules) * granule;
}

template <class T, int count>
struct VectorOf {
  using Type [[gnu::vector_size(count * sizeof(T))]] = T;
};
template <class T, int count>
using Vector = typename VectorOf<T, count>::Type;

#if defined(__AVX512F__)
inline constexpr int vector_bytes = 64;
#elif defined(__AVX2__)
inline constexpr int vector_bytes = 32;
#else
inline constexpr int vector_bytes = 16;
#endif

/// visit(T{}), for the T that stores `dtype`.
template <class Visit>
AX_INLINE auto with_type(DType dtype, Visit visit) {
  // clang-format off
  switch (dtype) {
    case DType::boolean: return visit(bool{});
    case DType::int8: return visit(i8{});
    case DType::int16: return visit(i16{});
    case DType::int32: return visit(i32{});
    case DType::int64: return visit(i64{});
    case DType::uint8: return visit(u8{});
    case DType::uint16: return visit(u16{});
    case DType::uint32: return visit(u32{});
    case DType::uint64: return visit(u64{});
    case DType::float8_e4m3fn: return visit(f8e4m3fn{});
    case DType::float8_e5m2: return visit(f8e5m2{});
    case DType::float8_e4m3fnuz: return visit(f8e4m3fnuz{});
    case DType::float8_e5m2fnuz: return visit(f8e5m2fnuz{});
    case DType::float16: return visit(f16{});
    case DType::bfloat16: return visit(bf16{});
    case DType::float32: return visit(f32{});
    case DType::float64: return visit(f64{});
    case DType::complex64: return visit(c64{});
    case DType::complex128: break;
  }
  // clang-format on
  return visit(c128{});
}

}  // namespace anystride::cpu::ANYSTRIDE_ISA
