#pragma once

#include "cpu/simd/simd.h"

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

}  // namespace anystride::cpu::ANYSTRIDE_ISA
