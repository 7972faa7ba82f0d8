#pragma once

#include "cpu/simd/simd.h"

// Transposes in registers. Every instruction set can interleave within 16 bytes in one step, so the
// unit is a square 16 bytes wide, and a wider register holds several squares side by side.

namespace anystride::cpu::ANYSTRIDE_ISA {

/// The side of the largest square, in elements.
template <class T>
inline constexpr int side = 16 / sizeof(T);

/// Turns 1 or 2 squares of side `n` that are adjacent in the source.
template <class T, int n, int squares>
AX_INLINE void turn(Address to, std::int64_t to_pitch, Address from, std::int64_t from_pitch) {
  using V = Vector<T, n * squares>;
  V rows[n];
#pragma GCC unroll 16
  for (int i = 0; i < n; ++i) rows[i] = read<V>(from + i * from_pitch);
  // A perfect shuffle rotates the bits of (row, column) by one. After log2(n) the two have swapped.
#pragma GCC unroll 4
  for (int round = 1; round < n; round *= 2) {
    V shuffled[n];
#pragma GCC unroll 8
    for (int i = 0; i < n / 2; ++i) {
      shuffled[2 * i] = interleave<T, n, 0>(rows[i], rows[i + n / 2]);
      shuffled[2 * i + 1] = interleave<T, n, 1>(rows[i], rows[i + n / 2]);
    }
#pragma GCC unroll 16
    for (int i = 0; i < n; ++i) rows[i] = shuffled[i];
  }
#pragma GCC unroll 16
  for (int i = 0; i < n; ++i) {
    write(to + i * to_pitch, 0, shuffle<n>(rows[i], rows[i], [](int k) { return k; }));
    if constexpr (squares == 2) {
      write(to + (n + i) * to_pitch, 0, shuffle<n>(rows[i], rows[i], [](int k) { return n + k; }));
    }
  }
}

/// For a box of at least `n * squares` rows and `n` columns.
template <class T, int n, int squares>
void transpose_by_squares(Address to, Address from, const Box& box) {
  const BoxAxis planes = box.planes;
  const BoxAxis rows = box.rows;
  const BoxAxis columns = box.columns;
  for (std::int64_t plane = 0; plane < planes.extent; ++plane) {
    cover<n>(columns.extent, [&](std::int64_t column) {
      cover<n * squares>(rows.extent, [&](std::int64_t row) {
        turn<T, n, squares>(to + row * rows.to + column * bytes_of<T>, rows.to,
                            from + column * columns.from + row * bytes_of<T>, columns.from);
      });
    });
    to += planes.to;
    from += planes.from;
  }
}

}  // namespace anystride::cpu::ANYSTRIDE_ISA
