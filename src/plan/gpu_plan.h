#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "plan/gpu_description.h"
#include "plan/operand.h"

namespace anystride {

/// See kernels/stream.h.
struct StreamPlan {
  int rank = 1;  ///< Compiled in, and so rounded up, which lets ranks share a kernel.
  bool whole_rows = true;
  bool long_rows = true;  ///< A row holds at least a vector.
  std::int64_t head = 0;
  std::int64_t tiles = 0;
};

/// An axis within a tile.
struct TileAxis {
  int axis = 0;  ///< The loop's axis that this is part of.
  std::int64_t extent = 1;
  std::int64_t scale = 1;  ///< Indices of the loop's axis a step.
};

inline std::int64_t stride_along(const Operand& operand, const TileAxis& axis) {
  return operand.layout.strides[axis.axis] * axis.scale;
}

/// See kernels/stage.h.
struct StagePlan {
  Mode mode{};
  int lanes = 1;
  int steps = 1;
  int skew = 0;
  bool is_async = false;  ///< Elements go straight to shared memory, past the registers.
  std::vector<int> run;   ///< The tile's axes that are adjacent in global memory, innermost first.
  std::vector<int> across;  ///< The rest, with those of a row outermost.
  std::int64_t halo_runs = 0;
  std::int64_t halo_reach = 0;       ///< Elements past a row's end that those runs fill.
  int bank_conflicts = 2;            ///< Passes that a warp takes to place two elements a thread.
  std::vector<std::int64_t> places;  ///< For each of the tile's axes, its stride in the buffer,
  std::vector<std::int64_t> lines;   ///< and in the count that decides the skew.
  std::int64_t buffer = 0;
  std::int64_t place_table = 0;
  std::int64_t run_table = 0;
};

/// See kernels/tile.h.
struct TilePlan {
  Dims extents;                ///< Of a tile, on each of the loop's axes.
  std::vector<TileAxis> axes;  ///< Innermost first.
  int row_rank = 0;            ///< How many of `axes` make a row.
  int row_axis = -1;      ///< The loop's axis along which rows continue in the next tile, if any.
  std::int64_t halo = 0;  ///< The multiple of elements that rows then end on, if they are ragged.
  bool ragged = false;
  bool skips_overlap = true;  ///< Otherwise neighbours both compute the elements they share.
  std::vector<int> grid;      ///< The loop's axes that tiles divide, fastest first.
  int grouped_axis = -1;      ///< Blocks go `group` tiles along this before any of `grid`.
  std::int64_t group = 1;
  std::int64_t row_table = 0;
  std::vector<StagePlan> stages;  ///< For the first operands.

  /// Elements in the box that some of `axes` span.
  std::int64_t volume_of(std::span<const int> some) const;
  std::int64_t row_length() const;
  std::int64_t row_count() const { return element_count(extents) / row_length(); }
  /// The indices in `axes` of a row's axes, and of the others.
  std::vector<int> row() const;
  std::vector<int> across_rows() const;
  std::int64_t vectors_per_row(int lanes) const;

  /// How many steps `grid` takes along `axis` of `shape`.
  std::int64_t grid_count(const Dims& shape, int axis) const {
    return ceil_div(shape[axis], extents[axis] * (axis == grouped_axis ? group : 1));
  }
};

/// How a GPU runs a loop.
struct GpuPlan {
  Loop loop;
  std::vector<Operand> operands;
  int threads = 0;
  int lanes = 1;
  int steps = 1;
  bool interleave = true;
  bool wide_index = false;
  std::int64_t blocks = 0;
  std::int64_t shared_bytes = 0;
  std::string reason;  ///< Why this family.
  std::variant<StreamPlan, TilePlan> walk;

  int index_size() const { return wide_index ? 8 : 4; }
};

/// A pure function. `misalignments` has each memory's address modulo `vector_bytes`.
GpuPlan plan_gpu(const Loop& loop, std::span<const int> misalignments, const GpuDescription& gpu,
                 const Tuning& tuning);

/// For when a tile's geometry is more than the GPU takes as a kernel's argument.
GpuPlan plan_without_tiles(const Loop& loop, std::span<const int> misalignments,
                           const GpuDescription& gpu, const Tuning& tuning);

/// A plan in words.
struct PlanNotes {
  std::string family;
  std::string summary;
  std::vector<std::string> accesses;  ///< For each of `plan.loop`'s loads, and then its stores.
};

PlanNotes notes_on(const GpuPlan& plan);

}  // namespace anystride
