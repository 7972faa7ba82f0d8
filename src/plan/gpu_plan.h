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
  std::int64_t head = 0;
  std::int64_t tiles = 0;
};

/// An axis within a tile.
struct TileAxis {
  int axis = 0;  ///< The loop's axis that this is part of.
  std::int64_t extent = 1;
  std::int64_t scale = 1;  ///< Indices of the loop's axis a step.
};

/// See kernels/stage.h.
struct StagePlan {
  Mode mode{};
  int lanes = 1;
  int steps = 1;
  int skew = 0;
  std::vector<int> run;  ///< The tile's axes that are adjacent in global memory, innermost first.
  std::vector<std::int64_t> places;  ///< For each of the tile's axes, its stride in the buffer,
  std::vector<std::int64_t> lines;   ///< and in the count that decides the skew.
  std::int64_t buffer = 0;
  std::int64_t table = 0;
};

/// See kernels/tile.h.
struct TilePlan {
  Dims extents;                ///< Of a tile, on each of the loop's axes.
  std::vector<TileAxis> axes;  ///< Innermost first.
  int row_rank = 0;            ///< How many of `axes` make a row.
  bool ragged = false;
  bool skips_overlap = true;      ///< Otherwise neighbours both compute the elements they share.
  std::vector<int> grid;          ///< The loop's axes that tiles divide, fastest first.
  std::vector<StagePlan> stages;  ///< For the first operands.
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
};

/// A pure function. `misalignments` has each memory's address modulo `vector_bytes`.
GpuPlan plan_gpu(const Loop& loop, std::span<const int> misalignments, const GpuDescription& gpu,
                 const Tuning& tuning);

/// A plan in words.
struct PlanNotes {
  std::string family;
  std::string summary;
  std::vector<std::string> accesses;  ///< For each of `plan.loop`'s loads, and then its stores.
};

PlanNotes notes_on(const GpuPlan& plan);

}  // namespace anystride
