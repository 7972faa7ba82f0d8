#pragma once

#include "cpu/simd/bytes.h"
#include "cpu/simd/simd.h"

// The loop that every map shares.

namespace anystride::cpu::ANYSTRIDE_ISA {

/// A loop over one piece. Its count is constant, so no scalar loop follows the vectors. They would
/// give other bits for some math functions.
#define AX_EACH_ELEMENT(i, count) \
  AX_INDEPENDENT                  \
  for (int i = 0; i < count; ++i)

/// A complex number's parts go to separate vectors.
template <class T>
inline constexpr int lane_size = is_complex<T> ? sizeof(T) / 2 : sizeof(T);

/// What a map reads and writes. A kernel derives from this, and adds a static function for one
/// piece: `compute(Address out, const Address* in, bool streams)`.
template <class Out, class... In>
struct Signature {
  static constexpr int arity = sizeof...(In);
  static constexpr int out_size = sizeof(Out);
  static constexpr int in_sizes[] = {sizeof(In)...};
  static constexpr int piece = [] {
    int narrowest = lane_size<Out>;
    ((narrowest = lane_size<In> < narrowest ? lane_size<In> : narrowest), ...);
    return piece_for(narrowest);
  }();
};

/// Writes `count` elements of type T, which fill(address) computes.
template <class T, int count, class Fill>
AX_INLINE void put_piece(Address out, bool streams, Fill fill) {
  Bytes computed[count * sizeof(T) / vector_bytes];  // The compiler keeps it in registers.
  fill(reinterpret_cast<Address>(computed));
  put_vectors(out, computed, streams);
}

/// `k` counts the operands.
template <class Kernel, std::size_t... k>
AX_INLINE void run_rows(const Place* places, const int* values, Extent extent,
                        std::index_sequence<k...>) {
  constexpr int piece = Kernel::piece;
  constexpr int out_bytes = piece * Kernel::out_size;
  const Place& result = places[values[0]];
  const Place* const operands[] = {&places[values[1 + k]]...};
  const std::int64_t steps[] = {piece * operands[k]->stride...};
  const std::int64_t aheads[] = {operands[k]->ahead...};
  const bool streams = result.streams;

  // Each of these is added once a row: before its last piece if that overlaps, and after it.
  const std::int64_t overlap = -extent.columns & (piece - 1);
  const std::int64_t backs[] = {overlap * operands[k]->stride...};
  const std::int64_t skips[] = {operands[k]->pitch - extent.columns * operands[k]->stride...};
  const std::int64_t out_skip = result.pitch - extent.columns * Kernel::out_size;

  Address out = result.first;
  Address in[] = {operands[k]->first...};
  for (std::int64_t rows = extent.rows, after = extent.columns - piece;;) {
    do {
      (prefetch_bytes<piece * Kernel::in_sizes[k]>(in[k] + aheads[k]), ...);
      Kernel::compute(out, in, streams);
      out += out_bytes;
      ((in[k] += steps[k]), ...);
    } while ((after -= piece) >= 0);
    if (after != -piece) {
      out -= overlap * Kernel::out_size;
      ((in[k] -= backs[k]), ...);
      after = 0;
    } else {
      if (--rows == 0) return;
      out += out_skip;
      ((in[k] += skips[k]), ...);
      after = extent.columns - piece;
    }
  }
}

template <class Kernel>
void run_pieces(const Place* places, const int* values, Extent extent) {
  run_rows<Kernel>(places, values, extent, std::make_index_sequence<Kernel::arity>());
}

template <class Kernel>
inline constexpr Map map_of = {run_pieces<Kernel>, Kernel::piece};

}  // namespace anystride::cpu::ANYSTRIDE_ISA
