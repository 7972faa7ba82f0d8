#pragma once

#include "kernels/walk.h"

// Carries one operand's part of a tile between global memory, where it lies in runs of its own,
// and shared memory, where it lies in the order of the first result.
//
// A thread keeps the same places within a run as it goes from run to run, so it looks up where
// they go only once. Each element then costs an add and a shared access, for any permutation.

namespace anystride::kernels {

template <class Index>
struct StageGeometry {
  Index buffer;  ///< Where in shared memory the elements lie, in bytes.
  Index table;   ///< And where the table of a run's places does.
  Index run_length;
  Index run_count;
  Index step;  ///< Bytes between a run's elements.
  Divisor<Index> vectors_per_run;
  Index runs_per_pass;
  Walk<Index, 2> along;   ///< An element of a run: its place in the buffer, and its line.
  Walk<Index, 2> across;  ///< A run: its offset in global memory, and its place in the buffer.
};

/// Operand `number_` moves in vectors of `lanes` elements, `steps` at a time. `skew` is the padding
/// in bytes after each `lanes` lines of the buffer, which spreads a warp over the banks.
template <int number_, class T, bool is_store_, Mode mode, int lanes, int steps, int skew>
struct Stage {
  static constexpr int number = number_;
  static constexpr bool is_store = is_store_;
  using Op = Operand<number, T, is_store, mode>;

  template <class Index>
  static AX_INLINE u32 skewed(Index place, Index line) {
    return static_cast<u32>(place) + static_cast<u32>(line) / lanes * skew;
  }

  template <class Index>
  struct Cursor {
    Memory<Index> global;
    Index first;
    Index step;

    AX_INLINE Memory<Index> memory(Op /*operand*/) const { return global; }
    AX_INLINE Index offset(Op /*operand*/, Index lane) const { return first + lane * step; }
  };

  template <int threads, class Index>
  static AX_INLINE void fill_table(const StageGeometry<Index>& geometry) {
    auto* table = reinterpret_cast<u16*>(shared_memory() + geometry.table);
    AX_ROLLED
    for (u32 index = thread_index(); index < geometry.run_length; index += threads) {
      const auto values = geometry.along.at(index);
      table[index] = static_cast<u16>(skewed(values.at[0], values.at[1]));
    }
  }

  /// `origin` is the tile's offset in `memory`, and `shift` the buffer's in shared memory.

  template <int threads, class Index>
  static AX_INLINE void transfer(const StageGeometry<Index>& geometry, const Memory<Index>& memory,
                                 Index origin, u32 shift) {
    Index first_run = thread_index();
    const Index vector = geometry.vectors_per_run.divide(first_run);
    // A run's last vector moves back to end with the run, and repeats some of its neighbour.
    const Index last = geometry.run_length - lanes;
    const Index start = vector * lanes < last ? vector * lanes : last;
    if (first_run >= geometry.runs_per_pass) first_run = geometry.run_count;

    Register<Op, lanes> registers[steps];
    Index offsets[steps];
    u32 run_places[steps];
    const auto run_at = [&](int step) { return first_run + step * geometry.runs_per_pass; };
    const auto cursor = [&](int step) {
      return Cursor<Index>{memory, offsets[step], geometry.step};
    };
    const auto begin_pass = [&] {
      AX_UNROLL
      for (int step = 0; step < steps; ++step) {
        if (run_at(step) >= geometry.run_count) continue;
        const auto values = geometry.across.at(run_at(step));
        offsets[step] = origin + values.at[0] + start * geometry.step;
        run_places[step] = static_cast<u32>(geometry.buffer + values.at[1]) + shift;
        registers[step].request(cursor(step));
      }
    };

    // The first loads are in flight while the table is made.
    begin_pass();
    fill_table<threads>(geometry);
    synchronize_block();
    const auto* table = reinterpret_cast<const u16*>(shared_memory() + geometry.table);
    u32 places[lanes];
    AX_UNROLL
    for (int lane = 0; lane < lanes; ++lane) places[lane] = table[start + lane];

    AX_ROLLED
    while (first_run < geometry.run_count) {
      AX_UNROLL
      for (int step = 0; step < steps; ++step) {
        if (run_at(step) >= geometry.run_count) continue;
        registers[step].take(cursor(step));
        AX_UNROLL
        for (int lane = 0; lane < lanes; ++lane) {
          char* const address = shared_memory() + (run_places[step] + places[lane]);
          if constexpr (is_store) {
            registers[step].elements.at[lane] = load_element<T>(address);
          } else {
            store_element(address, registers[step].elements.at[lane]);
          }
        }
        registers[step].store(cursor(step));
      }
      first_run = run_at(steps);
      begin_pass();
    }
  }
};

}  // namespace anystride::kernels
