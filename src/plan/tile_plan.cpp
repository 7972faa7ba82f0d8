#include "plan/tile_plan.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <limits>
#include <numeric>
#include <utility>

#include "plan/tile_shape.h"

namespace anystride {
namespace {

constexpr int default_threads = 256;
constexpr std::int64_t long_row_bytes = 256;
constexpr std::int64_t max_shared_bytes = 48 * 1024;
constexpr std::size_t max_stages = 6;
constexpr int bank_count = 32;

/// Enough axes for a long row, and more while that costs no operand its vectors.
int choose_row_axes(std::span<const Operand> operands) {
  const Operand& anchor = first_store(operands);
  const Dims& shape = anchor.layout.shape;
  int axes = 1;
  std::int64_t bytes = anchor.size() * shape.back();
  while (axes < shape.size() && anchor.is_flat_over(axes + 1)) {
    const bool costs = std::ranges::any_of(operands, [&](const Operand& operand) {
      return (operand.is_adjacent() || operand.step() == 0) && operand.is_flat_over(axes) &&
             !operand.is_flat_over(axes + 1);
    });
    if (costs && bytes >= long_row_bytes) break;
    ++axes;
    bytes *= shape[shape.size() - axes];
  }
  return axes;
}

/// Marks the operands that pass through shared memory, and moves them to the front.
void choose_staged(std::vector<Operand>& operands, int row_axes, const Loop& loop) {
  // Staged stores are written by every tile that covers them, which in place would be a race.
  const bool in_place = std::ranges::any_of(loop.stores, [&](const Access& store) {
    return std::ranges::count(loop.loads, store.memory, &Access::memory) > 0;
  });
  const Operand* const anchor = &first_store(operands);
  std::size_t count = 0;
  for (Operand& operand : operands) {
    operand.is_flat = operand.is_flat_over(row_axes);
    const bool follows_rows = operand.is_flat && !operand.is_out_of_order(operand.size() + 1);
    if (follows_rows || !operand.is_large() || &operand == anchor || count == max_stages ||
        (operand.is_store && in_place)) {
      continue;
    }
    operand.mode = Mode::staged;
    operand.is_flat = true;
    ++count;
  }
  std::ranges::stable_partition(operands,
                                [](const Operand& each) { return each.mode == Mode::staged; });
}

/// Whether `operand`'s vectors are aligned wherever the anchor's are.
bool is_aligned_with(const Operand& anchor, const Operand& operand, int lanes) {
  const auto drift = [&](std::int64_t own, std::int64_t anchors) {
    return own - anchors / anchor.size() * operand.step();
  };
  const std::int64_t lowest_lane = operand.step() < 0 ? lanes - 1 : 0;
  std::int64_t bits =
      drift(operand.layout.offset + lowest_lane * operand.step(), anchor.layout.offset);
  for (int axis = 0; axis < anchor.layout.rank(); ++axis) {
    bits |= drift(operand.layout.strides[axis], anchor.layout.strides[axis]);
  }
  return bits % operand.access_bytes(lanes) == 0;
}

/// Lays out a stage's buffer as the anchor's rows, each as far out of alignment as it is there.
/// `padding` vectors follow each row. Gives the buffer's size in bytes.
std::int64_t lay_out(StagePlan& stage, const TilePlan& tile, const Operand& operand,
                     const Operand& anchor, int lanes, int padding, bool skewed) {
  const int rank = static_cast<int>(tile.axes.size());
  stage.places.assign(rank, 0);
  stage.lines.assign(rank, 0);
  std::int64_t filled = 1;
  const auto place = [&](int index) {
    const TileAxis& axis = tile.axes[index];
    const std::int64_t stride = anchor.layout.strides[axis.axis] * axis.scale / anchor.size();
    if (index >= tile.row_rank) filled += floor_mod(stride - filled, lanes);
    stage.places[index] = filled * operand.size();
    filled *= axis.extent;
  };
  for (int index = 0; index < tile.row_rank; ++index) place(index);
  if (rank > tile.row_rank) filled += std::int64_t{padding} * lanes;
  std::int64_t lines = 1;
  for (const int index : stage.run) {
    if (index < tile.row_rank) continue;
    place(index);
    if (skewed) stage.lines[index] = std::exchange(lines, lines * tile.axes[index].extent);
  }
  filled += (lines - 1) / stage.lanes * stage.skew / operand.size();
  for (int index = tile.row_rank; index < rank; ++index) {
    if (std::ranges::count(stage.run, index) == 0) place(index);
  }
  return (filled + lanes) * operand.size();
}

/// The passes that the first warp takes to reach its elements in a stage's buffer.
int bank_conflicts(const StagePlan& stage, const TilePlan& tile, int element_size) {
  const std::int64_t length = volume_of(tile, stage.run);
  const std::int64_t vectors = ceil_div(length, stage.lanes);
  std::vector<int> order = stage.run;
  for (int index = 0; index < std::ssize(tile.axes); ++index) {
    if (std::ranges::count(stage.run, index) == 0) order.push_back(index);
  }
  int passes = 0;
  for (const int lane : {0, stage.lanes - 1}) {
    std::array<std::int64_t, bank_count> words{};
    for (int thread = 0; thread < bank_count; ++thread) {
      std::int64_t rest = thread / vectors * length + lane +
                          std::min(thread % vectors * stage.lanes, length - stage.lanes);
      std::int64_t place = 0;
      std::int64_t line = 0;
      for (const int index : order) {
        place += rest % tile.axes[index].extent * stage.places[index];
        line += rest % tile.axes[index].extent * stage.lines[index];
        rest /= tile.axes[index].extent;
      }
      words.at(thread) = (place + line / stage.lanes * stage.skew) / std::max(element_size, 4);
    }
    std::ranges::sort(words);
    std::array<int, bank_count> per_bank{};
    const int banks = bank_count * 4 / std::max(element_size, 4);
    std::for_each(words.begin(), std::unique(words.begin(), words.end()),
                  [&](std::int64_t word) { ++per_bank.at(word % banks); });
    passes += std::ranges::max(per_bank);
  }
  return passes;
}

/// Completes a stage, with its buffer at the end of the plan's shared memory so far.
void plan_stage(StagePlan& stage, const TilePlan& tile, const Operand& operand, GpuPlan& plan,
                const Tuning& tuning) {
  const Operand& anchor = first_store(plan.operands);
  const bool aligned = runs_are_aligned(tile, operand, stage.run, vector_bytes);
  stage.mode = aligned ? Mode::vector : Mode::shifted;
  if (stage.lanes == 1) stage.mode = Mode::scalar;
  stage.steps = operand.is_store || !tuning.unroll ? 1 : 4;
  if (tuning.steps > 0 && !operand.is_store) stage.steps = tuning.steps;
  stage.skew = std::max(vector_bytes, plan.lanes * operand.size());

  StagePlan trial = stage;
  std::int64_t size = 0;
  int fewest = std::numeric_limits<int>::max();
  const std::int64_t unpadded = element_count(tile.extents) * operand.size();
  for (const int padding : {0, 1, 2}) {
    for (const bool skewed : {false, true}) {
      const std::int64_t bytes = lay_out(trial, tile, operand, anchor, plan.lanes, padding, skewed);
      const int passes = bank_conflicts(trial, tile, operand.size());
      if (passes >= fewest || (size > 0 && bytes > unpadded * 5 / 4)) continue;
      fewest = passes;
      size = bytes;
      stage = trial;
    }
  }
  const auto reserve = [&](std::int64_t bytes) {
    return std::exchange(plan.shared_bytes,
                         plan.shared_bytes + ceil_div(bytes, vector_bytes) * vector_bytes);
  };
  stage.buffer = reserve(size);
  stage.table = reserve(2 * volume_of(tile, stage.run));
}

/// Tiles that are neighbours in some operand's memory run together, and share sectors in L2.
std::vector<int> grid_order(const TilePlan& tile, std::span<const Operand> operands) {
  const Dims& shape = operands.front().layout.shape;
  std::vector<int> grid;
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    if (tile.extents[axis] < shape[axis]) grid.push_back(axis);
  }
  const Operand& anchor = first_store(operands);
  const int anchors_next = grid.empty() ? -1 : grid.front();
  const bool anchor_first = std::getenv("AX_GRID") == nullptr;  // TEMPORARY
  std::ranges::stable_sort(grid, {}, [&](int axis) {
    std::int64_t nearest = std::abs(anchor.layout.strides[axis]);
    for (const Operand& operand : operands) {
      if (operand.is_large()) nearest = std::min(nearest, std::abs(operand.layout.strides[axis]));
    }
    if (nearest > 0 && axis == anchors_next)
      return anchor_first ? std::int64_t{1} : 4 * nearest + 64;
    return nearest * 2;
  });
  return grid;
}

}  // namespace

std::optional<GpuPlan> plan_tile(const Loop& loop, std::span<const int> misalignments,
                                 const GpuDescription& gpu, const Tuning& tuning) {
  GpuPlan plan;
  plan.loop = loop;
  plan.operands = make_operands(loop, misalignments, false);
  const int row_axes = choose_row_axes(plan.operands);
  choose_staged(plan.operands, row_axes, loop);
  plan.threads = tuning.threads > 0 ? tuning.threads : default_threads;
  plan.lanes = choose_lanes(loop, plan.operands, tuning);

  const Operand& anchor = first_store(plan.operands);
  std::vector<Operand> direct;
  for (Operand& operand : plan.operands) {
    if (operand.mode == Mode::staged) continue;
    if (operand.is_flat) {
      operand.mode = operand.mode_in_run(plan.lanes, is_aligned_with(anchor, operand, plan.lanes));
    }
    if (!operand.is_store && operand.is_large()) direct.push_back(operand);
  }
  plan.steps = direct.empty() ? 1 : choose_steps(loop, direct, plan.lanes, tuning);

  std::optional<TilePlan> tile = choose_tile(
      {plan.operands, row_axes, plan.threads, plan.lanes, plan.steps, gpu.multiprocessors});
  if (!tile) return std::nullopt;
  std::vector<int> row(tile->row_rank);
  std::iota(row.begin(), row.end(), 0);
  tile->ragged =
      plan.lanes > 1 && !runs_are_aligned(*tile, anchor, row, plan.lanes * anchor.size());
  for (std::size_t index = 0; index < tile->stages.size(); ++index) {
    plan_stage(tile->stages[index], *tile, plan.operands[index], plan, tuning);
    if (plan.operands[index].is_store) tile->skips_overlap = false;
  }
  if (plan.shared_bytes > max_shared_bytes) return std::nullopt;

  tile->grid = grid_order(*tile, plan.operands);
  plan.blocks = 1;
  for (const int axis : tile->grid)
    plan.blocks *= ceil_div(loop.shape()[axis], tile->extents[axis]);
  plan.walk = std::move(*tile);
  return plan;
}

}  // namespace anystride
