#pragma once

#include "kernels/walk.h"

// Carries one operand's part of a tile between global memory, where it lies in runs of its own,
// and shared memory, where it lies in the order of the first result.
//
// A thread keeps the same places within a run as it goes from run to run, so it looks up where
// they go only once. Each element then costs an add and a shared access, for any permutation.

namespace anystride::kernels {

template <class T>
AX_INLINE T* in_shared_memory(u32 offset) {
  return reinterpret_cast<T*>(shared_memory() + offset);
}

template <class Index>
struct StageGeometry {
  // Offsets in shared memory.
  Index buffer;
  Index place_table;
  Index run_table;

  Index run_length;
  Index run_count;
  Index runs_per_step;  ///< Of the axis that rows continue along.
  Index halo_runs;

  Index step;  ///< Bytes between a run's elements.
  Divisor<Index> vectors_per_run;
  Index runs_per_pass;
  Walk<Index, 2> along;   ///< An element of a run: its place in the buffer, and its line.
  Walk<Index, 2> across;  ///< A run: its offset in global memory, and its place in the buffer.
};

/// Operand `number_` moves in vectors of `lanes` elements, `steps` at a time. `skew` is the padding
/// in bytes after each `lanes` lines of the buffer, which spreads a warp over the banks.
template <int number_, class T, bool is_store_, Mode mode, int lanes, int steps, int skew,
          bool is_async>
struct Stage {
  static constexpr int number = number_;
  static constexpr bool is_store = is_store_;
  using Op = Operand<number, T, is_store, mode>;

  template <class Index>
  struct alignas(2 * sizeof(Index)) Run {
    Index offset;
    u32 place;
  };

  template <class Index>
  struct Cursor {
    Memory<Index> global;
    Index first;
    Index step;

    AX_INLINE Memory<Index> memory(Op /*operand*/) const { return global; }
    AX_INLINE Index offset(Op /*operand*/, Index lane) const { return first + lane * step; }
  };

  template <class Index>
  static AX_INLINE u32 skewed(Index place, Index line) {
    return static_cast<u32>(place) + static_cast<u32>(line) / lanes * skew;
  }

  /// The tile's runs, and those of its halo, if `steps_left` leaves room for one.
  template <class Index>
  static AX_INLINE u32 count_runs(const StageGeometry<Index>& geometry, Index steps_left) {
    return geometry.run_count + smaller(geometry.halo_runs, steps_left * geometry.runs_per_step);
  }

  /// `origin` is the tile's offset in global memory, and `shift` the buffer's in shared memory.
  template <int threads, class Index>
  static AX_INLINE void fill_tables(const StageGeometry<Index>& geometry, const char* base,
                                    u32 run_count, Index origin, u32 shift) {
    // The first threads have the rows to see to, so the last take these.
    const u32 thread = threads - 1 - thread_index();
    AX_ROLLED
    for (u32 index = thread; index < geometry.run_length; index += threads) {
      const auto values = geometry.along.at(index);
      in_shared_memory<u16>(geometry.place_table)[index] = skewed(values.at[0], values.at[1]);
    }
    AX_ROLLED
    for (u32 run = thread; run < run_count; run += threads) {
      const auto values = geometry.across.at(run);
      if (!is_store && mode != Mode::vector &&
          run >= (is_async ? 0 : steps * geometry.runs_per_pass)) {
        // Registers and L1 hold only the first loads, but L2 can take the whole tile at once.
        AX_ROLLED
        for (u32 index = 0; index < geometry.run_length; index += line_bytes / sizeof(T)) {
          prefetch(base + (origin + values.at[0] + index * geometry.step));
        }
      }
      in_shared_memory<Run<Index>>(geometry.run_table)[run] = {
          origin + values.at[0], static_cast<u32>(geometry.buffer + values.at[1]) + shift};
    }
  }

  template <class Index>
  static AX_INLINE void transfer(const StageGeometry<Index>& geometry, u32 run_count,
                                 const Memory<Index>& memory) {
    Index first_run = thread_index();
    const Index vector = geometry.vectors_per_run.divide(first_run);
    if (first_run >= geometry.runs_per_pass) return;
    // A run's last vector moves back to end with the run, and repeats some of its neighbour.
    const Index start = smaller<Index>(vector * lanes, geometry.run_length - lanes);
    u32 places[lanes];
    AX_UNROLL
    for (int lane = 0; lane < lanes; ++lane) {
      places[lane] = in_shared_memory<u16>(geometry.place_table)[start + lane];
    }

    if constexpr (is_async) {
      AX_ROLLED for (; first_run < run_count; first_run += geometry.runs_per_pass) {
        const Run<Index> run = in_shared_memory<Run<Index>>(geometry.run_table)[first_run];
        copy_async<sizeof(T)>(in_shared_memory<char>(run.place + places[0]),
                              memory.base + (run.offset + start * geometry.step));
      }
      wait_for_copies();
      return;
    }
    AX_ROLLED
    for (; first_run < run_count; first_run += steps * geometry.runs_per_pass) {
      Register<Op, lanes> registers[steps];
      Run<Index> runs[steps];
      const auto run_at = [&](int step) { return first_run + step * geometry.runs_per_pass; };
      const auto cursor = [&](int step) {
        return Cursor<Index>{memory, runs[step].offset + start * geometry.step, geometry.step};
      };
      AX_UNROLL
      for (int step = 0; step < steps; ++step) {
        if (step > 0 && run_at(step) >= run_count) break;
        runs[step] = in_shared_memory<Run<Index>>(geometry.run_table)[run_at(step)];
        registers[step].request(cursor(step));
      }
      AX_UNROLL
      for (int step = 0; step < steps; ++step) {
        if (step > 0 && run_at(step) >= run_count) break;
        registers[step].take(cursor(step));
        AX_UNROLL
        for (int lane = 0; lane < lanes; ++lane) {
          char* const address = in_shared_memory<char>(runs[step].place + places[lane]);
          if constexpr (is_store) {
            registers[step].elements.at[lane] = load_element<T>(address);
          } else {
            store_element(address, registers[step].elements.at[lane]);
          }
        }
        registers[step].store(cursor(step));
      }
    }
  }
};

}  // namespace anystride::kernels
