#include "plan/stage_plan.h"

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include "plan/tile_shape.h"

namespace anystride {
namespace {

constexpr int max_banks = 64;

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
    const std::int64_t stride = stride_along(anchor, axis) / anchor.size();
    if (index >= tile.row_rank) filled += floor_mod(stride - filled, lanes);
    stage.places[index] = filled * operand.size();
    filled *= axis.extent;
  };
  for (int index = 0; index < tile.row_rank; ++index) place(index);
  filled += stage.halo_reach;
  if (rank > tile.row_rank) filled += std::int64_t{padding} * lanes;
  std::int64_t lines = 1;
  for (const int index : stage.run) {
    if (index < tile.row_rank) continue;
    place(index);
    if (skewed) stage.lines[index] = std::exchange(lines, lines * tile.axes[index].extent);
  }
  filled += (lines - 1) / stage.lanes * stage.skew / operand.size();
  for (int index = tile.row_rank; index < rank; ++index) {
    if (!std::ranges::contains(stage.run, index)) place(index);
  }
  return (filled + lanes) * operand.size();
}

/// The passes that the first threads, one for each bank, take to reach a stage's buffer.
int bank_conflicts(const StagePlan& stage, const TilePlan& tile, int element_size, int bank_count) {
  const std::int64_t length = tile.volume_of(stage.run);
  const std::int64_t vectors = ceil_div(length, stage.lanes);
  std::vector<int> order = stage.run;
  order.append_range(stage.across);
  int passes = 0;
  for (const int lane : {0, stage.lanes - 1}) {
    std::array<std::int64_t, max_banks> all_words{};
    const std::span words = std::span(all_words).first(bank_count);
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
      words[thread] = (place + line / stage.lanes * stage.skew) / std::max(element_size, 4);
    }
    std::ranges::sort(words);
    std::array<int, max_banks> per_bank{};
    const int banks = bank_count * 4 / std::max(element_size, 4);
    std::for_each(words.begin(), std::unique(words.begin(), words.end()),
                  [&](std::int64_t word) { ++per_bank.at(word % banks); });
    passes += std::ranges::max(per_bank);
  }
  return passes;
}

/// Adds `bytes` to the plan's shared memory, and gives their offset.
std::int64_t reserve(GpuPlan& plan, std::int64_t bytes) {
  return std::exchange(plan.shared_bytes,
                       plan.shared_bytes + ceil_div(bytes, vector_bytes) * vector_bytes);
}

/// Takes the padding and the skew with the fewest bank conflicts. Gives the buffer's size.
std::int64_t choose_layout(StagePlan& stage, const TilePlan& tile, const Operand& operand,
                           const GpuPlan& plan, const GpuDescription& gpu) {
  const Operand& anchor = first_store(plan.operands);
  StagePlan trial = stage;
  std::int64_t size = 0;
  for (const int padding : {0, 1, 2}) {
    for (const bool skewed : {false, true}) {
      const std::int64_t bytes = lay_out(trial, tile, operand, anchor, plan.lanes, padding, skewed);
      trial.bank_conflicts = bank_conflicts(trial, tile, operand.size(), gpu.shared_banks);
      if (size > 0 && (trial.bank_conflicts >= stage.bank_conflicts || bytes > size * 9 / 8))
        continue;
      size = bytes;
      stage = trial;
      if (stage.bank_conflicts <= 2 * std::max(operand.size() / 4, 1)) return size;
    }
  }
  return size;
}

int steps_for(const StagePlan& stage, const Operand& operand, const Tuning& tuning) {
  if (operand.is_store || !tuning.unroll) return 1;
  if (tuning.steps > 0) return tuning.steps;
  if (stage.mode == Mode::shifted) return 2;
  if (stage.is_async) return 1;
  return stage.lanes * operand.size() < 8 ? 8 : 4;
}

}  // namespace

void lay_out_shared_memory(TilePlan& tile, GpuPlan& plan, const GpuDescription& gpu,
                           const Tuning& tuning) {
  plan.shared_bytes = 0;
  for (std::size_t index = 0; index < tile.stages.size(); ++index) {
    StagePlan& stage = tile.stages[index];
    const Operand& operand = plan.operands[index];
    stage.is_async =
        gpu.has_async_copy && !operand.is_store && stage.lanes == 1 && operand.size() >= 4;
    stage.steps = steps_for(stage, operand, tuning);
    stage.skew = std::max(vector_bytes, plan.lanes * operand.size());
    stage.buffer = reserve(plan, choose_layout(stage, tile, operand, plan, gpu));
    stage.place_table = reserve(plan, 2 * tile.volume_of(stage.run));
    stage.run_table =
        reserve(plan, (tile.volume_of(stage.across) + stage.halo_runs) * 2 * plan.index_size());
  }
  const std::int64_t row_bytes = std::ssize(plan.operands) * plan.index_size() + 8;
  tile.row_table =
      reserve(plan, tile.row_count() * ceil_div(row_bytes, vector_bytes) * vector_bytes);
}

}  // namespace anystride
