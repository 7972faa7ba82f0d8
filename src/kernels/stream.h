#pragma once

#include "kernels/parameters.h"

// Walks the indices in order, a vector a thread and several vectors deep. With one lane a vector
// this is the gather kernel.
//
// Each of the first blocks takes one full tile, and tests no bounds. The elements that remain go
// to further blocks, one a thread, so that a tail costs one trip to memory and little code.

namespace anystride::kernels {

/// `Config` gives:
///   Index, Expression, scalar_count, threads, lanes, steps, rank
///   whole_rows    no vector runs from one row into the next
///   long_rows     none runs into a third
///   interleave    false only to measure what bounds tests in every block would cost
template <class Config, class... Ops>
struct Stream {
  using Index = typename Config::Index;
  using Expression = typename Config::Expression;
  static constexpr int rank = Config::rank;
  static constexpr int lanes = Config::lanes;
  static constexpr Index step_size = Config::threads * lanes;
  static constexpr Index tile_size = step_size * Config::steps;

  /// Axes count from the innermost.
  struct Geometry {
    Index head;  ///< Elements before the first tile, which aligns the first result.
    Index tiles;
    Index count;
    Divisor<Index> extents[rank];
    Index strides[sizeof...(Ops)][rank];
  };
  using Arguments = Parameters<Index, Config::scalar_count, sizeof...(Ops), Geometry>;

  /// The compiler shares one index's divisions among all the operands.
  struct Cursor {
    const Arguments& arguments;
    Index index;

    template <class Op>
    AX_INLINE Memory<Index> memory(Op /*operand*/) const {
      return arguments.memory(Op::number);
    }

    template <class Op>
    AX_INLINE Index offset(Op /*operand*/, Index lane) const {
      const Index* strides = arguments.geometry.strides[Op::number];
      if (Op::is_flat) return arguments.bounds[Op::number].origin + (index + lane) * strides[0];
      if (!Config::long_rows) return offset_at<Op>(index + lane);
      const Index in_row = offset_at<Op>(index);
      if (Config::whole_rows || lane == 0) return in_row + lane * strides[0];
      const Index in_last_row = offset_at<Op>(index + (lanes - 1)) - (lanes - 1) * strides[0];
      const bool is_early = lane < lanes - 1 && static_cast<int>(lane) < lanes_left_in_row();
      return (is_early ? in_row : in_last_row) + lane * strides[0];
    }

    template <class Op>
    AX_INLINE Index offset_at(Index rest) const {
      const Index* strides = arguments.geometry.strides[Op::number];
      Index offset = arguments.bounds[Op::number].origin;
      AX_UNROLL
      for (int axis = 0; axis + 1 < rank; ++axis) {
        offset += arguments.geometry.extents[axis].divide(rest) * strides[axis];
      }
      return offset + rest * strides[rank - 1];
    }

    AX_INLINE int lanes_left_in_row() const {
      const Divisor<Index>& row = arguments.geometry.extents[0];
      Index rest = index;
      return static_cast<int>(smaller<Index>(row.value - row.divide(rest), lanes));
    }
  };

  static AX_INLINE void run_tile(const Arguments& arguments, Index first) {
    const auto cursor = [&](int step) { return Cursor{arguments, first + step * step_size}; };
    const auto in_bounds = [&](int step) {
      return Config::interleave || cursor(step).index < arguments.geometry.count;
    };
    Registers<Expression, lanes, Ops...> registers[Config::steps];
    AX_UNROLL
    for (int step = 0; step < Config::steps; ++step) {
      if (in_bounds(step)) registers[step].load(cursor(step));
    }
    keep_loads_above();
    AX_UNROLL
    for (int step = 0; step < Config::steps; ++step) {
      if (in_bounds(step)) registers[step].compute(cursor(step), arguments.scalars);
    }
    AX_UNROLL
    for (int step = 0; step < Config::steps; ++step) {
      if (in_bounds(step)) registers[step].store(cursor(step));
    }
  }

  static AX_INLINE void run(const Arguments& arguments) {
    const Geometry& geometry = arguments.geometry;
    const Index block = arguments.block();
    wait_for_previous_kernel();
    if (block < geometry.tiles) {
      run_tile(arguments, geometry.head + block * tile_size + thread_index() * lanes);
      return;
    }
    Index index = (block - geometry.tiles) * Config::threads + thread_index();
    if (index >= geometry.head) index += geometry.tiles * tile_size;
    if (index < geometry.count) {
      run_element<Expression, Ops...>(Cursor{arguments, index}, arguments.scalars);
    }
  }
};

}  // namespace anystride::kernels
