#pragma once

#include "cpu/simd/simd.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace anystride::cpu::ANYSTRIDE_ISA {

/// Copies at least `width` bytes, `width` at a time. The last piece overlaps the one before it.
template <int width>
AX_INLINE void copy_pieces(Address to, Address from, std::int64_t bytes) {
  using Piece = Vector<u8, width>;
  const std::int64_t last = bytes - width;
  for (std::int64_t at = 0; at < last; at += width) write(to + at, 0, read<Piece>(from + at));
  write(to + last, 0, read<Piece>(from + last));
}

/// As memcpy, without the cost of a call for a short row. `to` may equal `from`.
template <int width = vector_bytes>
AX_INLINE void copy_bytes(Address to, Address from, std::int64_t bytes) {
  if (bytes >= width) {
    copy_pieces<width>(to, from, bytes);
  } else if constexpr (width > 1) {
    copy_bytes<width / 2>(to, from, bytes);
  }
}

/// Writes a whole register past the caches, to an address aligned to it.
template <class V>
AX_INLINE void stream_vector(Address to, V value) {
#if defined(__AVX512F__)
  _mm512_stream_si512(reinterpret_cast<__m512i*>(to), bit_cast<__m512i>(value));
#elif defined(__AVX2__)
  _mm256_stream_si256(reinterpret_cast<__m256i*>(to), bit_cast<__m256i>(value));
#elif defined(__x86_64__)
  _mm_stream_si128(reinterpret_cast<__m128i*>(to), bit_cast<__m128i>(value));
#else
  write(to, 0, value);  // Arm cores notice by themselves that whole lines are being overwritten.
#endif
}

template <class V, int count>
AX_INLINE void put_vectors(Address to, const V (&vectors)[count], bool streams) {
  if (streams) [[unlikely]] {
#pragma GCC unroll 16
    for (int i = 0; i < count; ++i) stream_vector(to + i * bytes_of<V>, vectors[i]);
  } else {
#pragma GCC unroll 16
    for (int i = 0; i < count; ++i) write(to, i, vectors[i]);
  }
}

template <int bytes>
AX_INLINE void prefetch_bytes(Address first) {
#pragma GCC unroll 16
  for (int at = 0; at < bytes; at += cache_line)
    __builtin_prefetch(reinterpret_cast<const void*>(first + at));
}

/// Only whole cache lines stream: memory would have to be read to merge a part of one.
AX_INLINE void stream_bytes(Address to, Address from, std::int64_t bytes) {
  std::int64_t at = -to & (cache_line - 1);
  if (at > bytes) at = bytes;
  if (at != 0) copy_bytes(to, from, at);
  for (; at + cache_line <= bytes; at += cache_line) {
    for (int part = 0; part < cache_line; part += vector_bytes) {
      stream_vector(to + at + part, read<Vector<u8, vector_bytes>>(from + at + part));
    }
  }
  if (at != bytes) copy_bytes(to + at, from + at, bytes - at);
}

}  // namespace anystride::cpu::ANYSTRIDE_ISA
