#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "cpu/routines.h"
#include "cpu/with_type.h"
#include "kernels/types.h"

// This folder is built once for each instruction set, into the namespace that ANYSTRIDE_ISA names.
// It must call no inline function from outside that namespace unless it is AX_INLINE: the linker
// keeps one copy of such a function, and it might be the one that this processor cannot run.

namespace anystride::cpu::ANYSTRIDE_ISA {

using namespace kernels;

Map find_op(Op wanted, DType dtype);
Map find_cast(DType from, DType to);
Map find_lookup(int index_size, int entry_size);
const Chains* find_chains(std::int64_t row_length);
Correlate find_correlate(DType dtype, int bank_filters, bool interleaves);
Move find_move(Pattern pattern, int element_size, int group);

/// Marks a loop whose iterations are independent, though its arrays may coincide.
#ifdef __clang__
#define AX_INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define AX_INDEPENDENT _Pragma("GCC ivdep")
#endif

/// Follows the parameters of a lambda that is called once for each vector or piece.
#define AX_LAMBDA __attribute__((always_inline))

/// Any element of `size` bytes.
template <int size>
using Word = Conditional<size == 16, c128, Bits<char[size]>>;

template <class T>
inline constexpr std::int64_t bytes_of = sizeof(T);

/// A complex number at any address.
template <class Real>
struct [[gnu::packed, gnu::may_alias]] LooseComplex {
  Real re;
  Real im;
};

template <class T>
AX_INLINE T read(Address array, std::int64_t index = 0) {
  if constexpr (is_bool<T>) {
    return read<u8>(array, index) != 0;
  } else if constexpr (is_narrow<T>) {
    return {read<Bits<T>>(array, index)};
  } else if constexpr (is_complex<T>) {
    const auto* elements = reinterpret_cast<const LooseComplex<decltype(T::re)>*>(array);
    return {elements[index].re, elements[index].im};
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
    auto* elements = reinterpret_cast<LooseComplex<decltype(T::re)>*>(array);
    elements[index].re = value.re;
    elements[index].im = value.im;
  } else {
    using Loose [[gnu::may_alias, gnu::aligned(1)]] = T;
    reinterpret_cast<Loose*>(array)[index] = value;
  }
}

template <class T, int count>
struct VectorOf {
  using Type [[gnu::vector_size(count * sizeof(T))]] = T;
};
template <class T, int count>
using Vector = typename VectorOf<T, count>::Type;

template <class V, class Source, int... i>
AX_INLINE auto shuffle(V a, V b, Source source, std::integer_sequence<int, i...>) {
  return __builtin_shufflevector(a, b, source(i)...);
}

/// A vector of `count` lanes. Lane i is lane source(i) of `a` followed by `b`.
template <int count, class V, class Source>
AX_INLINE auto shuffle(V a, V b, Source source) {
  return shuffle(a, b, source, std::make_integer_sequence<int, count>());
}

/// Interleaves the low or high halves of each `n` lanes of `a` and `b`.
template <class T, int n, int half, class V>
AX_INLINE V interleave(V a, V b) {
  constexpr int count = sizeof(V) / sizeof(T);
  return shuffle<count>(a, b,
                        [](int i) { return i / n * n + half * n / 2 + i % n / 2 + i % 2 * count; });
}

/// visit(start), for pieces of `size` that cover `extent`. The last overlaps the one before it.
template <int size, class Visit>
AX_INLINE void cover(std::int64_t extent, Visit visit) {
  for (std::int64_t next = 0; next < extent; next += size) {
    visit(next < extent - size ? next : extent - size);
  }
}

#if defined(__AVX512F__)
inline constexpr int vector_bytes = 64;
#elif defined(__AVX2__)
inline constexpr int vector_bytes = 32;
#else
inline constexpr int vector_bytes = 16;
#endif

using Bytes = Vector<u8, vector_bytes>;

}  // namespace anystride::cpu::ANYSTRIDE_ISA
