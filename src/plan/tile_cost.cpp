#include "plan/tile_cost.h"

#include "plan/tile_shape.h"

namespace anystride {
namespace {

/// Rounded from least-squares fits to the times of 1,166 tiles of random permutations on an H200.
struct Weights {
  // In bytes that could be streamed instead.
  double load_run;
  double store_run;
  double partial_row;  ///< One that ends within a sector.
  double table_entry;
  double end_element;
  double tile;
  // In shares of the time to stream.
  double idle_stores;
  double idle_loads;
  double overlap;
  double conflict;
  double halo;
  double misaligned;
  double per_kilobyte;  ///< A larger tile leaves fewer blocks to overlap their phases.
};

constexpr Weights for_bytes{22, 2, 224, 18, 0, 12'000, 0.16, 0.21, 0.84, 0.13, 0.38, 0, 0.005};
constexpr Weights for_halves{22, 8, 133, 1, 0, 6'200, 0.08, 0.03, 0.34, 0.1, 0.29, 0.16, 0.004};
constexpr Weights for_words{22, 8, 87, 6.5, 8.8, 1'500, 0.02, 0.09, 0.16, 0.08, 0, 0.19, 0.0024};

double ratio(std::int64_t a, std::int64_t b) {
  return static_cast<double>(a) / static_cast<double>(b);
}

/// What an operand's runs in one tile cost beyond their own bytes.
double cost_of_runs(const TilePlan& tile, const Operand& operand, const Weights& weights) {
  const std::vector<int> run = adjacent_axes(tile, operand);
  const double count = ratio(element_count(tile.extents), tile.volume_of(run));
  if (!operand.is_store) return count * weights.load_run;
  // Aligned transposes are 5% faster with rows of 256 bytes than with rows of 192.
  if (runs_are_aligned(tile, operand, run, 2 * kernels::line_bytes))
    return count * sector_bytes / 2;
  if (runs_are_aligned(tile, operand, run, sector_bytes)) return count * sector_bytes;
  const double partial =
      tile.halo > 0 ? ratio(tile.extents[tile.row_axis], operand.layout.shape[tile.row_axis]) : 1;
  return count * (weights.store_run + partial * weights.partial_row);
}

}  // namespace

double cost_of(const TilePlan& tile, const GpuPlan& plan, const GpuDescription& gpu) {
  const int size = plan.operands.front().size();
  const Weights& weights = size == 1 ? for_bytes : (size == 2 ? for_halves : for_words);
  const std::int64_t volume = element_count(tile.extents);
  const auto idle = [&](std::int64_t lanes, std::int64_t passes) {
    return ratio(passes * plan.threads * lanes, volume) - 1;
  };

  double bytes = 0;
  double extra_bytes = weights.tile;
  for (const Operand& operand : plan.operands) {
    if (!operand.is_large() && !operand.is_store) continue;
    bytes += static_cast<double>(volume * operand.size());
    extra_bytes += cost_of_runs(tile, operand, weights);
  }
  if (tile.ragged && tile.halo == 0) {
    const int ends = tile.row_length() % plan.lanes == 0 ? plan.lanes : 2 * plan.lanes;
    extra_bytes += weights.end_element * static_cast<double>(tile.row_count() * ends);
  }

  const std::int64_t vectors = tile.row_count() * tile.vectors_per_row(plan.lanes);
  double cost = 1 + weights.idle_stores * idle(plan.lanes, ceil_div(vectors, plan.threads));
  for (std::size_t index = 0; index < tile.stages.size(); ++index) {
    const StagePlan& stage = tile.stages[index];
    const std::int64_t length = tile.volume_of(stage.run);
    const std::int64_t runs = volume / length + stage.halo_runs;
    const std::int64_t runs_per_pass = plan.threads / ceil_div(length, stage.lanes);
    extra_bytes += weights.table_entry * static_cast<double>(length + runs);
    const Operand& operand = plan.operands[index];
    if (length * operand.size() < kernels::line_bytes) {  // Each cut is then like a run's end.
      const std::int64_t uncut = volume / tile.volume_of(adjacent_axes(tile, operand));
      extra_bytes += weights.load_run * static_cast<double>(runs - stage.halo_runs - uncut);
    }
    cost += weights.idle_loads * idle(stage.lanes, ceil_div(runs, runs_per_pass)) +
            weights.halo * ratio(stage.halo_runs * length, volume) +
            weights.conflict * ratio(stage.bank_conflicts - 2, 2) / operand.size() +
            (stage.mode == Mode::vector ? 0 : weights.misaligned);
  }

  const Dims& shape = plan.loop.shape();
  std::int64_t tiles = 1;
  for (int axis = 0; axis < shape.size(); ++axis)
    tiles *= ceil_div(shape[axis], tile.extents[axis]);
  const double overlap = ratio(tiles * volume, element_count(shape)) - 1;
  // The last blocks run on a GPU that is part empty.
  const double drain = ratio(gpu.multiprocessors, tiles);
  return cost + extra_bytes / bytes + weights.per_kilobyte * bytes / 1000 +
         weights.overlap * overlap + drain;
}

}  // namespace anystride
