#pragma once

#include "kernels/stage.h"

// A block takes a box of indices, made of rows that are adjacent in the first result. Operands
// whose order differs pass through shared memory. A row is then aligned vectors, with single
// elements at its ends if it is ragged.
//
// A tile that would pass the end of an axis moves back to end with it, so every tile is full.
// It skips the elements that it then shares with its neighbour.

namespace anystride::kernels {

template <class... Stages>
struct StageList {};

/// `Config` gives:
///   Index, Expression, scalar_count, threads, lanes, steps
///   anchor      the operand whose alignment places the vectors, and `anchor_size`, its element
///   size ragged      rows may start or end within a vector
template <class Config, class Stages, class... Ops>
struct Tile;

template <class Config, class... Stages, class... Ops>
struct Tile<Config, StageList<Stages...>, Ops...> {
  using Index = typename Config::Index;
  using Expression = typename Config::Expression;
  static constexpr int operand_count = sizeof...(Ops);
  static constexpr int stage_count = sizeof...(Stages);
  static constexpr int lanes = Config::lanes;
  static constexpr int threads = Config::threads;

  // A row's functions: each operand's offset (in shared memory, if it is staged), each staged
  // operand's line, and the row's packed coordinates. Staged operands are numbered first.
  static constexpr int lines = operand_count;
  static constexpr int coordinates = lines + stage_count;
  using Offsets = Array<Index, operand_count>;

  struct GridAxis {
    Divisor<Index> tiles;
    Index tile_extent;
    Index last_start;
    Index weight_in_row;  ///< What a step along this axis adds to an index within a row,
    Index weight_packed;  ///< or to a row's packed coordinates.
    Index strides[operand_count];
  };

  struct Geometry {
    Index grid_rank;
    Index row_length;
    Index row_count;
    Divisor<Index> vectors_per_row;
    Index steps[operand_count];  ///< Bytes between a row's elements, for flat operands.
    Walk<Index, coordinates + 1> across;
    Walk<Index, operand_count> along;
    GridAxis grid[grid_axes];
    StageGeometry<Index> stages[stage_count + (stage_count == 0 ? 1 : 0)];
  };
  using Arguments = Parameters<Index, Config::scalar_count, operand_count, Geometry>;

  struct Origin {
    Offsets offsets;
    Index skipped_in_row;
    u32 skipped_rows;  ///< Packed coordinates.
  };

  static AX_INLINE Origin find_origin(const Arguments& arguments) {
    Origin origin{};
    AX_UNROLL
    for (int n = 0; n < operand_count; ++n) origin.offsets.at[n] = arguments.bounds[n].origin;
    Index block = block_index();
    AX_ROLLED
    for (u32 number = 0; number < arguments.geometry.grid_rank; ++number) {
      const GridAxis& axis = arguments.geometry.grid[number];
      const Index owned = axis.tiles.divide(block) * axis.tile_extent;
      const Index start = owned < axis.last_start ? owned : axis.last_start;
      origin.skipped_in_row += (owned - start) * axis.weight_in_row;
      origin.skipped_rows += static_cast<u32>((owned - start) * axis.weight_packed);
      AX_UNROLL
      for (int n = 0; n < operand_count; ++n) origin.offsets.at[n] += start * axis.strides[n];
    }
    return origin;
  }

  /// How many elements past a vector's start the anchor's byte `offset` lies.
  static AX_INLINE u32 phase_of(Index offset) {
    if constexpr (!Config::ragged) return 0;
    return static_cast<u32>(offset) / Config::anchor_size % lanes;
  }

  struct Cursor {
    Offsets row;
    Index index;  ///< Within the row.
    bool active;
  };

  struct BoundCursor {
    const Arguments& arguments;
    const Cursor& cursor;

    template <class Op>
    AX_INLINE Memory<Index> memory(Op /*operand*/) const {
      if constexpr (Op::mode == Mode::staged) return {shared_memory(), 0, 0};
      return arguments.memory(Op::number);
    }

    template <class Op>
    AX_INLINE Index offset(Op /*operand*/, Index lane) const {
      const Index index = cursor.index + lane;
      if constexpr (Op::is_flat) {
        return cursor.row.at[Op::number] + index * arguments.geometry.steps[Op::number];
      }
      return cursor.row.at[Op::number] + arguments.geometry.along.at(index).at[Op::number];
    }
  };

  /// At the first whole vector that this tile owns in row number `row`.
  static AX_INLINE Cursor find_row(const Geometry& geometry, const Origin& origin, Index row) {
    const auto values = geometry.across.at(row);
    Cursor cursor;
    AX_UNROLL
    for (int n = 0; n < operand_count; ++n) cursor.row.at[n] = origin.offsets.at[n] + values.at[n];
    ((cursor.row.at[Stages::number] =
          geometry.stages[Stages::number].buffer + buffer_shift<Stages>(origin) +
          Stages::skewed(values.at[Stages::number], values.at[lines + Stages::number])),
     ...);

    const u32 phase = phase_of(cursor.row.at[Config::anchor]) + origin.skipped_in_row;
    cursor.index = origin.skipped_in_row + (0 - phase) % lanes;
    // A field's top bit survives the subtraction only if its coordinate is not skipped.
    constexpr u32 top = 1U << (coordinate_bits - 1);
    constexpr u32 tops = top | top << coordinate_bits | top << 2 * coordinate_bits;
    const u32 packed = static_cast<u32>(values.at[coordinates]) + tops - origin.skipped_rows;
    cursor.active = row < geometry.row_count && (packed & tops) == tops;
    return cursor;
  }

  /// A buffer is as far out of alignment as the anchor, so that their vectors line up.
  template <class S>
  static AX_INLINE u32 buffer_shift(const Origin& origin) {
    return phase_of(origin.offsets.at[Config::anchor]) * sizeof(typename S::Op::Element);
  }

  template <bool stores, class S>
  static AX_INLINE void transfer(const Arguments& arguments, const Origin& origin) {
    if constexpr (S::is_store == stores) {
      S::template transfer<threads>(arguments.geometry.stages[S::number],
                                    arguments.memory(S::number), origin.offsets.at[S::number],
                                    buffer_shift<S>(origin));
    }
  }

  static AX_INLINE void run_vectors(const Arguments& arguments, const Origin& origin) {
    const Geometry& geometry = arguments.geometry;
    const Index count = geometry.row_count * geometry.vectors_per_row.value;
    AX_ROLLED
    for (Index first = thread_index(); first < count; first += threads * Config::steps) {
      Registers<Expression, lanes, Ops...> registers[Config::steps];
      Cursor cursors[Config::steps];
      AX_UNROLL
      for (int step = 0; step < Config::steps; ++step) {
        Index row = first + step * threads;
        const Index vector = geometry.vectors_per_row.divide(row);
        Cursor& cursor = cursors[step];
        cursor = find_row(geometry, origin, row);
        cursor.index += vector * lanes;
        cursor.active = cursor.active && cursor.index + lanes <= geometry.row_length;
        if (cursor.active) registers[step].load(BoundCursor{arguments, cursor});
      }
      AX_UNROLL
      for (int step = 0; step < Config::steps; ++step) {
        if (!cursors[step].active) continue;
        const BoundCursor cursor{arguments, cursors[step]};
        registers[step].compute(cursor, arguments.scalars);
        registers[step].store(cursor);
      }
    }
  }

  /// Each row has a vector's worth of threads for its head, and as many for its tail.
  static AX_INLINE void run_ends(const Arguments& arguments, const Origin& origin) {
    const Geometry& geometry = arguments.geometry;
    AX_ROLLED
    for (Index slot = thread_index(); slot < geometry.row_count * 2 * lanes; slot += threads) {
      Cursor cursor = find_row(geometry, origin, slot / (2 * lanes));
      const Index head_end =
          cursor.index < geometry.row_length ? cursor.index : geometry.row_length;
      const Index tail_start = geometry.row_length - (geometry.row_length - head_end) % lanes;
      const bool in_head = slot / lanes % 2 == 0;
      cursor.index = (in_head ? origin.skipped_in_row : tail_start) + slot % lanes;
      if (cursor.active && cursor.index < (in_head ? head_end : geometry.row_length)) {
        run_element<Expression, Ops...>(BoundCursor{arguments, cursor}, arguments.scalars);
      }
    }
  }

  static AX_INLINE void run(const Arguments& arguments) {
    const Origin origin = find_origin(arguments);
    wait_for_previous_kernel();
    (transfer<false, Stages>(arguments, origin), ...);
    if constexpr ((!Stages::is_store || ...)) synchronize_block();
    run_vectors(arguments, origin);
    if constexpr (Config::ragged) run_ends(arguments, origin);
    (transfer<true, Stages>(arguments, origin), ...);
  }
};

}  // namespace anystride::kernels
