#pragma once

#include "kernels/stage.h"

// A block takes a box of indices, made of rows that are adjacent in the first result. Operands
// whose order differs pass through shared memory. A row is then aligned vectors, with single
// elements at its ends if it is ragged.
//
// The block first works out where each row lies, a row a thread, and keeps that in a table. So a
// vector costs the same whatever the rank.
//
// A tile that would pass the end of an axis moves back to end with it, so every tile is full.
// It skips the elements that it then shares with its neighbour.
//
// Writing part of a sector costs as much as writing 200 bytes. So where a ragged row continues in
// the next tile, the boundary moves up to a whole sector, and the tile loads a halo to reach it.

namespace anystride::kernels {

template <class... Stages>
struct StageList {};

/// `Config` gives:
///   Index, Expression, scalar_count, threads, lanes, steps
///   anchor   the operand whose alignment places the vectors, and `anchor_size`, its element size
///   ragged   rows may start or end within a vector
template <class Config, class Stages, class... Ops>
struct Tile;

template <class Config, class... Stages, class... Ops>
struct Tile<Config, StageList<Stages...>, Ops...> {
  using Index = typename Config::Index;
  using Expression = typename Config::Expression;
  static constexpr int operand_count = sizeof...(Ops);
  static constexpr int stage_count = sizeof...(Stages);
  static constexpr u32 lanes = Config::lanes;
  static constexpr int threads = Config::threads;

  // A row's functions: each operand's offset (in shared memory, if it is staged), each staged
  // operand's line, and the row's packed coordinates. Staged operands are numbered first.
  static constexpr int lines = operand_count;
  static constexpr int coordinates = lines + stage_count;

  struct GridAxis {
    Divisor<Index> count;
    Index step;
    Index group_step;  ///< For a block's place within its group.
    Index extent;
    Index last_start;
    Index continues_rows;  ///< 1 or 0.
    Index weight_packed;   ///< What a step along this axis adds to a row's packed coordinates.
    Index strides[operand_count];
  };

  struct Geometry {
    Index row_table;  ///< Its offset in shared memory.
    Index row_length;
    Index row_count;
    Index row_step;  ///< Elements for each step along the axis that rows continue along.
    Index granule;   ///< Elements to a multiple of which a row's vectors are aligned.
    Index has_halo;
    Index end_bits;  ///< A row's head and tail together have at most 2^end_bits elements.
    Divisor<Index> vectors_per_row;
    Index steps[operand_count];  ///< Bytes between a row's elements, for flat operands.
    Walk<Index, coordinates + 1> across;
    Walk<Index, operand_count> along;
    StageGeometry<Index> stages[stage_count + (stage_count == 0 ? 1 : 0)];
    Divisor<Index> group;  ///< Blocks go this far along one axis, and then along the others.
    Index grid_rank;
    GridAxis grid[grid_axes];
  };
  using Arguments = Parameters<Index, Config::scalar_count, operand_count, Geometry>;

  struct Origin {
    Index offsets[operand_count];
    // In steps along the axis that rows continue along.
    Index steps_before;
    Index steps_skipped;
    Index steps_left;
    u32 skipped_rows;  ///< Packed coordinates.
    bool is_past_the_end;
  };

  struct alignas(16) Row {
    Index offsets[operand_count];
    u32 first_vector;
    u32 end;  ///< Zero if the row is skipped.
  };

  struct Cursor {
    const Arguments& arguments;
    const Row& row;
    Index index;

    template <class Op>
    AX_INLINE Memory<Index> memory(Op /*operand*/) const {
      if constexpr (Op::mode == Mode::staged) return {shared_memory(), 0, 0};
      return arguments.memory(Op::number);
    }

    template <class Op>
    AX_INLINE Index offset(Op /*operand*/, Index lane) const {
      const Geometry& geometry = arguments.geometry;
      return row.offsets[Op::number] + (Op::is_flat
                                            ? (index + lane) * geometry.steps[Op::number]
                                            : geometry.along.at(index + lane).at[Op::number]);
    }
  };

  static AX_INLINE Origin find_origin(const Arguments& arguments) {
    Origin origin{};
    AX_UNROLL
    for (int n = 0; n < operand_count; ++n) origin.offsets[n] = arguments.bounds[n].origin;
    Index block = arguments.block();
    const Index in_group = arguments.geometry.group.divide(block);
    AX_ROLLED
    for (u32 number = 0; number < arguments.geometry.grid_rank; ++number) {
      const GridAxis& axis = arguments.geometry.grid[number];
      const Index owned = axis.count.divide(block) * axis.step + in_group * axis.group_step;
      const Index start = smaller(owned, axis.last_start);
      origin.is_past_the_end |= owned >= axis.extent;
      if (axis.continues_rows != 0) {
        origin.steps_before = start;
        origin.steps_skipped = owned - start;
        origin.steps_left = axis.last_start - start;
      }
      origin.skipped_rows += static_cast<u32>((owned - start) * axis.weight_packed);
      AX_UNROLL
      for (int n = 0; n < operand_count; ++n) origin.offsets[n] += start * axis.strides[n];
    }
    return origin;
  }

  /// How many elements past a vector's start the anchor's byte `offset` lies.
  static AX_INLINE u32 phase_of(Index offset) {
    return Config::ragged ? static_cast<u32>(offset) / Config::anchor_size % lanes : 0;
  }

  /// A buffer is as far out of alignment as the anchor, so that their vectors line up.
  template <class S>
  static AX_INLINE u32 buffer_shift(const Origin& origin) {
    return phase_of(origin.offsets[Config::anchor]) * sizeof(typename S::Op::Element);
  }

  static AX_INLINE Row find_row(const Arguments& arguments, const Origin& origin, Index number) {
    const Geometry& geometry = arguments.geometry;
    const auto values = geometry.across.at(number);
    Row row;
    AX_UNROLL
    for (int n = 0; n < operand_count; ++n) row.offsets[n] = origin.offsets[n] + values.at[n];
    ((row.offsets[Stages::number] =
          geometry.stages[Stages::number].buffer + buffer_shift<Stages>(origin) +
          Stages::skewed(values.at[Stages::number], values.at[lines + Stages::number])),
     ...);

    // A field's top bit survives the subtraction only if its coordinate is not skipped.
    constexpr u32 top = 1U << (coordinate_bits - 1);
    constexpr u32 tops = top | top << coordinate_bits | top << 2 * coordinate_bits;
    const u32 packed = static_cast<u32>(values.at[coordinates]) + tops - origin.skipped_rows;
    row.first_vector = origin.steps_skipped * geometry.row_step;
    row.end = geometry.row_length;
    if constexpr (Config::ragged) {
      // A base is aligned to a vector, but perhaps not to a sector.
      const auto base = bit_cast<u64>(arguments.bases[Config::anchor]);
      const u32 before = geometry.has_halo != 0 ? static_cast<u32>(base) : 0;
      const u32 place =
          (before + static_cast<u32>(row.offsets[Config::anchor])) / Config::anchor_size;
      const auto to_boundary = [&](u32 index) {
        return (0 - place - index) & (geometry.granule - 1);
      };
      row.first_vector += to_boundary(row.first_vector);
      if (geometry.has_halo != 0) {
        row.end += smaller<Index>(to_boundary(row.end), origin.steps_left * geometry.row_step);
      }
    }
    if ((packed & tops) != tops) row.end = 0;
    return row;
  }

  static AX_INLINE void run_vectors(const Arguments& arguments, const Row* table) {
    const Geometry& geometry = arguments.geometry;
    const Index count = geometry.row_count * geometry.vectors_per_row.value;
    AX_ROLLED
    for (Index first = thread_index(); first < count; first += threads * Config::steps) {
      Registers<Expression, lanes, Ops...> registers[Config::steps];
      Row rows[Config::steps];
      Index indices[Config::steps];
      const auto cursor = [&](int step) { return Cursor{arguments, rows[step], indices[step]}; };
      bool is_whole[Config::steps] = {};
      AX_UNROLL
      for (int step = 0; step < Config::steps; ++step) {
        Index number = first + step * threads;

        if (step > 0 && number >= count) continue;
        const Index vector = geometry.vectors_per_row.divide(number);
        rows[step] = table[number];
        indices[step] = rows[step].first_vector + vector * lanes;
        is_whole[step] = indices[step] + lanes <= rows[step].end;
        if (is_whole[step]) registers[step].load(cursor(step));
      }
      AX_UNROLL
      for (int step = 0; step < Config::steps; ++step) {
        if (!is_whole[step]) continue;
        registers[step].compute(cursor(step), arguments.scalars);
        registers[step].store(cursor(step));
      }
    }
  }

  /// The elements of each row that come before its first vector, or after its last.
  static AX_INLINE void run_ends(const Arguments& arguments, const Row* table,
                                 const Origin& origin) {
    const Geometry& geometry = arguments.geometry;
    const bool has_head = geometry.has_halo == 0 || origin.steps_before + origin.steps_skipped == 0;
    if (!has_head && origin.steps_left * geometry.row_step >= geometry.granule) return;
    AX_ROLLED
    for (u32 slot = thread_index(); slot < geometry.row_count << geometry.end_bits;
         slot += threads) {
      const Row row = table[slot >> geometry.end_bits];
      u32 index = has_head ? origin.steps_skipped * geometry.row_step : row.first_vector;
      index += slot & ((1U << geometry.end_bits) - 1);
      if (index >= row.first_vector && index < row.end) {
        index += (row.end - row.first_vector) & ~(lanes - 1);
      }
      if (index < row.end) {
        run_element<Expression, Ops...>(Cursor{arguments, row, index}, arguments.scalars);
      }
    }
  }

  template <class S>
  static AX_INLINE u32 count_runs(const Arguments& arguments, const Origin& origin) {
    return S::count_runs(arguments.geometry.stages[S::number],
                         Config::ragged ? origin.steps_left : 0);
  }

  template <bool stores>
  static AX_INLINE void transfer(const Arguments& arguments, const Origin& origin) {
    if constexpr (((Stages::is_store == stores) || ...)) {
      if constexpr (stores) synchronize_block();
      ((Stages::is_store == stores ? Stages::transfer(arguments.geometry.stages[Stages::number],
                                                      count_runs<Stages>(arguments, origin),
                                                      arguments.memory(Stages::number))
                                   : void()),
       ...);
      if constexpr (!stores) synchronize_block();
    }
  }

  static AX_INLINE void run(const Arguments& arguments) {
    const Geometry& geometry = arguments.geometry;
    const Origin origin = find_origin(arguments);
    if (origin.is_past_the_end) return;
    Row* const table = in_shared_memory<Row>(geometry.row_table);
    AX_ROLLED
    for (u32 number = thread_index(); number < geometry.row_count; number += threads) {
      table[number] = find_row(arguments, origin, number);
    }
    (Stages::template fill_tables<threads>(
         geometry.stages[Stages::number], arguments.bases[Stages::number],
         count_runs<Stages>(arguments, origin), origin.offsets[Stages::number],
         buffer_shift<Stages>(origin)),
     ...);
    synchronize_block();

    wait_for_previous_kernel();
    transfer<false>(arguments, origin);
    run_vectors(arguments, table);
    if constexpr (Config::ragged) run_ends(arguments, table, origin);
    transfer<true>(arguments, origin);
  }
};

}  // namespace anystride::kernels
