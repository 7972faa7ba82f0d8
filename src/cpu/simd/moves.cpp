#include "cpu/simd/bytes.h"
#include "cpu/simd/channels.h"
#include "cpu/simd/simd.h"
#include "cpu/simd/transpose.h"

namespace anystride::cpu::ANYSTRIDE_ISA {
namespace {

/// visit(to, from), at each index along `axis`.
template <class Visit>
AX_INLINE void along(BoxAxis axis, Address to, Address from, Visit visit) {
#pragma GCC unroll 1
  for (std::int64_t i = 0; i < axis.extent; ++i) visit(to + i * axis.to, from + i * axis.from);
}

template <class Visit>
AX_INLINE void each_row(const Box& box, Address to, Address from, Visit visit) {
  along(box.planes, to, from, [&, rows = box.rows](Address to_plane, Address from_plane) {
    along(rows, to_plane, from_plane, visit);
  });
}

template <class T>
void strided(Address to, Address from, const Box& box) {
  each_row(box, to, from, [columns = box.columns](Address out, Address in) {
#pragma GCC unroll 4
    for (std::int64_t i = 0; i < columns.extent; ++i) {
      write(out + i * columns.to, 0, read<T>(in + i * columns.from));
    }
  });
}

void offsets(Address to, Address from, const Box& box) {
  each_row(box, to, from, [columns = box.columns](Address out, Address in) {
    along(columns, out, in,
          [](Address element, Address offset) { write<i64>(element, 0, offset); });
  });
}

template <class T>
void rows(Address to, Address from, const Box& box) {
  const std::int64_t bytes = box.columns.extent * bytes_of<T>;
  each_row(box, to, from, [bytes](Address out, Address in) { copy_bytes(out, in, bytes); });
}

/// A row's ragged ends cannot stream, and waiting for them would hold up the stores behind them. So
/// they are fetched a few rows ahead. On Zen 3 that made odd transposes 20-35% faster.
template <class T>
void streamed_rows(Address to, Address from, const Box& box) {
  const std::int64_t bytes = box.columns.extent * bytes_of<T>;
  const std::int64_t ahead = box.rows.to > bytes ? 8 * box.rows.to : 0;
  each_row(box, to, from, [bytes, ahead](Address out, Address in) {
    for (const Address end : {out + ahead, out + ahead + bytes}) {
      if (ahead != 0 && end % cache_line != 0) __builtin_prefetch(reinterpret_cast<void*>(end), 1);
    }
    stream_bytes(out, in, bytes);
  });
}

template <class T, int lanes = vector_bytes / sizeof(T)>
void fill(Address to, Address from, const Box& box) {
  if constexpr (lanes == 1) {
    strided<T>(to, from, box);
  } else if (box.columns.extent < lanes) {
    fill<T, lanes / 2>(to, from, box);
  } else {
    each_row(box, to, from, [count = box.columns.extent](Address out, Address in) {
      const auto value = read<T>(in) + Vector<T, lanes>{};
#pragma GCC unroll 1
      for (std::int64_t i = 0; i < (count - 1) / lanes; ++i) write(out, i, value);
      write(out + (count - lanes) * bytes_of<T>, 0, value);
    });
  }
}

/// Knowing the step, the compiler loads whole vectors and shuffles them.
template <class T, int step>
void pick(Address to, Address from, const Box& box) {
  each_row(box, to, from, [count = box.columns.extent](Address out, Address in) {
    AX_INDEPENDENT
    for (std::int64_t i = 0; i < count; ++i) write(out, i, read<T>(in, i * step));
  });
}

template <class T, int group>
void split(Address to, Address from, const Box& box) {
  along(box.planes, to, from,
        [count = box.columns.extent, pitch = box.rows.to](Address out, Address in) {
          if constexpr (moves_by_halves<group>) {
            using Pixels = Channels<T, group>;
            if (count >= Pixels::pixels) {
              return cover<Pixels::pixels>(count, [&](std::int64_t i) AX_LAMBDA {
                Pixels::split(out + i * bytes_of<T>, pitch, in + i * group * bytes_of<T>);
              });
            }
          }
          AX_INDEPENDENT
          for (std::int64_t i = 0; i < count; ++i) {
#pragma GCC unroll 4
            for (int k = 0; k < group; ++k) write(out + k * pitch, i, read<T>(in, i * group + k));
          }
        });
}

template <class T, int group>
void weave(Address to, Address from, const Box& box) {
  along(box.planes, to, from,
        [count = box.rows.extent, pitch = box.columns.from](Address out, Address in) {
          if constexpr (moves_by_halves<group>) {
            using Pixels = Channels<T, group>;
            if (count >= Pixels::pixels) {
              return cover<Pixels::pixels>(count, [&](std::int64_t i) AX_LAMBDA {
                Pixels::weave(out + i * group * bytes_of<T>, in + i * bytes_of<T>, pitch);
              });
            }
          }
          AX_INDEPENDENT
          for (std::int64_t i = 0; i < count; ++i) {
#pragma GCC unroll 4
            for (int k = 0; k < group; ++k) write(out, i * group + k, read<T>(in + k * pitch, i));
          }
        });
}

template <class T, int n = side<T>>
void transpose(Address to, Address from, const Box& box) {
  if (box.rows.extent < n || box.columns.extent < n) {
    if constexpr (n > 4) {
      transpose<T, n / 2>(to, from, box);
    } else {
      strided<T>(to, from, box);
    }
  } else if constexpr (vector_bytes > 16 && n == side<T>) {
    (box.rows.extent < 2 * n ? transpose_by_squares<T, n, 1>
                             : transpose_by_squares<T, n, 2>)(to, from, box);
  } else {
    transpose_by_squares<T, n, 1>(to, from, box);
  }
}

template <class T>
Move find(Pattern pattern, int group) {
  const auto by_group = [group](Move two, Move three, Move four) {
    return group == 2 ? two : (group == 3 ? three : four);
  };
  if (pattern == Pattern::rows) return rows<T>;
  if (pattern == Pattern::streamed_rows) return streamed_rows<T>;
  if constexpr (sizeof(T) < 16) {
    if (pattern == Pattern::fill) return fill<T>;
    if (pattern == Pattern::reverse) return pick<T, -1>;
    if (pattern == Pattern::pick) return by_group(pick<T, 2>, pick<T, 3>, pick<T, 4>);
    if (pattern == Pattern::transpose) return transpose<T>;
    if (pattern == Pattern::split) return by_group(split<T, 2>, split<T, 3>, split<T, 4>);
    if (pattern == Pattern::weave) return by_group(weave<T, 2>, weave<T, 3>, weave<T, 4>);
  }
  return strided<T>;
}

}  // namespace

Move find_move(Pattern pattern, int element_size, int group) {
  if (pattern == Pattern::offsets) return offsets;
  if (element_size == 1) return find<Word<1>>(pattern, group);
  if (element_size == 2) return find<Word<2>>(pattern, group);
  if (element_size == 4) return find<Word<4>>(pattern, group);
  if (element_size == 8) return find<Word<8>>(pattern, group);
  return find<Word<16>>(pattern, group);
}

}  // namespace anystride::cpu::ANYSTRIDE_ISA
