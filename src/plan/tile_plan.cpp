#include "plan/tile_plan.h"

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <ranges>
#include <utility>

#include "plan/stage_plan.h"
#include "plan/tile_cost.h"
#include "plan/tile_shape.h"

namespace anystride {
namespace {

constexpr int default_threads = 256;
constexpr std::int64_t long_row_bytes = 256;
constexpr std::int64_t max_group = 128;
constexpr std::size_t max_stages = 6;
constexpr std::ptrdiff_t max_finalists = 6;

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
    return std::ranges::contains(loop.loads, store.memory, &Access::memory);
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

/// Tiles that are neighbours in some operand's memory run together, and share sectors in L2.
void order_grid(TilePlan& tile, std::span<const Operand> operands) {
  const Dims& shape = operands.front().layout.shape;
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    if (tile.extents[axis] < shape[axis]) tile.grid.push_back(axis);
  }
  if (tile.grid.empty()) return;
  const int anchors_next = tile.grid.front();
  const auto nearest = [&](int axis) {
    std::int64_t least = std::numeric_limits<std::int64_t>::max();
    for (const Operand& operand : operands) {
      if (operand.is_large()) least = std::min(least, std::abs(operand.layout.strides[axis]));
    }
    return least;
  };
  std::ranges::stable_sort(tile.grid, {}, [&](int axis) {
    return axis == anchors_next ? std::min<std::int64_t>(nearest(axis), 1) : nearest(axis);
  });

  // Along a long first axis, the neighbour on the second would come too late.
  const std::int64_t count = tile.grid_count(shape, tile.grid.front());

  if (tile.grid.size() < 2 || count <= max_group || tile.stages.empty()) return;
  tile.grouped_axis = tile.grid.front();
  tile.group = ceil_div(count, ceil_div(count, max_group));
  std::swap(tile.grid[0], tile.grid[1]);
}

/// Whether the banks of shared memory may set the pace, and not global memory. An H100 streams
/// while a warp's access takes up to twice as many passes as an element has bytes.
bool has_busy_banks(const TilePlan& tile, const GpuPlan& plan) {
  return std::ranges::any_of(std::views::zip(tile.stages, plan.operands), [](const auto& pair) {
    const auto& [stage, operand] = pair;
    return stage.bank_conflicts > 2 * std::max(2 * operand.size(), 4);
  });
}

std::optional<TilePlan> cheapest_tile(GpuPlan& plan, int row_axes, const GpuDescription& gpu,
                                      const Tuning& tuning) {
  // Two blocks at least share a multiprocessor, so that one loads while the other stores. The
  // tables take the last sixth.
  const int max_shared_bytes = std::min(
      {gpu.shared_bytes_per_block, gpu.shared_bytes_per_multiprocessor / 2, max_tile_bytes});
  const int max_buffer_bytes = max_shared_bytes / 6 * 5;

  // Bank conflicts take longer to count, so only the most promising tiles get that far.
  std::vector<std::pair<double, TilePlan>> ranked;
  for (TilePlan& tile : candidate_tiles(plan, row_axes, max_buffer_bytes)) {
    const double cost = cost_of(tile, plan, gpu);
    ranked.emplace_back(cost, std::move(tile));
  }
  const auto finalists = std::min<std::ptrdiff_t>(std::ssize(ranked), max_finalists);
  std::ranges::partial_sort(ranked, ranked.begin() + finalists, {},
                            [](const auto& each) { return each.first; });
  std::optional<TilePlan> cheapest;
  double least = std::numeric_limits<double>::infinity();
  for (auto& [estimate, finalist] : std::span(ranked).first(finalists)) {
    // A warp that follows one run down a narrow tile meets the same few banks again and again.
    // Shorter runs spread it across the tile.
    std::optional<TilePlan> tile = std::move(finalist);
    for (int run_bytes = 2 * kernels::line_bytes; tile; run_bytes /= 2) {
      lay_out_shared_memory(*tile, plan, gpu, tuning);
      const double cost = cost_of(*tile, plan, gpu);
      if (plan.shared_bytes <= max_shared_bytes && cost < least) {
        least = cost;
        cheapest = tile;
      }
      if (run_bytes < sector_bytes || !has_busy_banks(*tile, plan)) break;
      tile = with_short_runs(*tile, plan, row_axes, run_bytes);
    }
  }
  return cheapest;
}

std::optional<GpuPlan> plan_with_rows(const Loop& loop, std::vector<Operand> operands, int row_axes,
                                      const GpuDescription& gpu, const Tuning& tuning) {
  GpuPlan plan;
  plan.loop = loop;
  plan.operands = std::move(operands);
  choose_staged(plan.operands, row_axes, loop);
  plan.threads = tuning.threads > 0 ? tuning.threads : default_threads;
  plan.lanes = choose_lanes(loop, plan.operands, tuning);
  for (const Operand& operand : plan.operands) {
    // Wider vectors in a buffer would leave the skew fewer banks to spread over.
    const int most = std::max(vector_bytes / operand.size(), 4);
    if (operand.mode == Mode::staged && tuning.lanes == 0) plan.lanes = std::min(plan.lanes, most);
  }

  const Operand& anchor = first_store(plan.operands);
  bool loads_directly = false;
  for (Operand& operand : plan.operands) {
    if (operand.mode == Mode::staged) continue;
    if (operand.is_flat) {
      operand.mode = operand.mode_in_run(plan.lanes, is_aligned_with(anchor, operand, plan.lanes));
    }
    loads_directly = loads_directly || (!operand.is_store && operand.is_large());
  }
  if (loads_directly) plan.steps = choose_steps(loop, plan.operands, plan.lanes, tuning);
  if (loads_directly && plan.operands.front().mode == Mode::staged && tuning.unroll) {
    plan.steps = std::max(plan.steps, 2);  // These loads start late, after the barrier.
  }
  plan.wide_index = needs_wide_index(plan.operands);

  std::optional<TilePlan> tile = cheapest_tile(plan, row_axes, gpu, tuning);
  if (!tile) return std::nullopt;
  lay_out_shared_memory(*tile, plan, gpu, tuning);

  order_grid(*tile, plan.operands);
  plan.blocks = tile->group;
  for (const int axis : tile->grid) plan.blocks *= tile->grid_count(loop.shape(), axis);
  plan.walk = std::move(*tile);
  return plan;
}

}  // namespace

std::optional<GpuPlan> plan_tile(const Loop& loop, std::span<const int> misalignments,
                                 const GpuDescription& gpu, const Tuning& tuning) {
  const std::vector<Operand> operands = make_operands(loop, misalignments, false);
  const int row_axes = choose_row_axes(operands);
  std::optional<GpuPlan> plan = plan_with_rows(loop, operands, row_axes, gpu, tuning);
  if (!plan || row_axes == 1) return plan;
  const TilePlan& tile = std::get<TilePlan>(plan->walk);
  const auto has_conflicts = [](const StagePlan& stage) { return stage.bank_conflicts > 4; };
  if (std::ranges::none_of(tile.stages, has_conflicts)) return plan;

  // Rows of one axis can have padding between them, which spreads a column over the banks. But the
  // ends of so many ragged rows would cost more than the model allows: up to 4 times on an H100.
  std::optional<GpuPlan> padded = plan_with_rows(loop, operands, 1, gpu, tuning);
  if (!padded) return plan;
  const TilePlan& other = std::get<TilePlan>(padded->walk);
  return !other.ragged && cost_of(other, *padded, gpu) < cost_of(tile, *plan, gpu) ? padded : plan;
}

}  // namespace anystride
