#include "plan/stream_plan.h"

#include <algorithm>
#include <utility>

namespace anystride {
namespace {

constexpr int block_waves = 4;  // One for each of a multiprocessor's schedulers.

int rounded_rank(int rank) { return rank <= 2 ? rank : rank + rank % 2; }

/// Whether every vector is aligned, when the first starts `head` elements in.
bool is_aligned(const Operand& operand, int lanes, std::int64_t head) {
  const int bytes = operand.access_bytes(lanes);
  const std::int64_t lowest_lane = head + (operand.step() < 0 ? lanes - 1 : 0);
  if ((operand.layout.offset + lowest_lane * operand.step()) % bytes != 0) return false;
  const Dims& strides = operand.layout.strides;
  return operand.is_flat || std::all_of(strides.begin(), strides.end() - 1,
                                        [&](std::int64_t stride) { return stride % bytes == 0; });
}

/// Whether `straddling` beats single loads, which keep up from L1, and on 32-bit elements. On
/// 16-bit ones they win until few warps meet the end of a row.
bool is_worth_joining(const Operand& operand, int lanes) {
  if (operand.is_store || !operand.is_large() || operand.step() != operand.size()) return false;
  const bool is_reused = std::ranges::contains(operand.layout.strides, 0);
  return lanes >= 16 || (lanes >= 8 && !is_reused && operand.layout.shape.back() >= 256 * lanes);
}

GpuPlan finish(const Loop& loop, std::vector<Operand> operands, int lanes, StreamPlan walk,
               const GpuDescription& gpu, const Tuning& tuning) {
  GpuPlan plan;
  plan.threads = tuning.threads > 0 ? tuning.threads : block_waves * gpu.wave_size;
  plan.lanes = lanes;
  plan.steps = choose_steps(loop, operands, lanes, tuning);
  plan.interleave = tuning.interleave;
  plan.wide_index = needs_wide_index(operands);
  const std::int64_t count = element_count(loop.shape());
  const std::int64_t tile = std::int64_t{plan.threads} * lanes * plan.steps;
  walk.head = std::min(walk.head, count);
  walk.tiles = (count - walk.head) / tile;
  plan.blocks = walk.tiles + ceil_div(count - walk.tiles * tile, plan.threads);
  plan.loop = loop;
  plan.operands = std::move(operands);
  plan.walk = walk;
  return plan;
}

GpuPlan plan_vectors(const Loop& loop, std::vector<Operand> operands, int lanes,
                     const GpuDescription& gpu, const Tuning& tuning) {
  const Dims& shape = loop.shape();
  for (Operand& operand : operands) operand.is_flat = operand.is_flat_over(shape.size());

  StreamPlan walk{.rank = rounded_rank(shape.size())};
  const Operand& anchor = first_store(operands);
  if (anchor.is_flat) {
    while (walk.head < lanes && !is_aligned(anchor, lanes, walk.head)) ++walk.head;
    walk.head %= lanes;
  }
  walk.whole_rows = shape.size() == 1 || (shape.back() % lanes == 0 && walk.head == 0);

  walk.long_rows = walk.whole_rows || shape.back() >= lanes;

  for (Operand& operand : operands) {
    if (operand.mode == Mode::position) continue;
    if (walk.whole_rows || operand.is_flat) {
      operand.mode = operand.mode_in_run(lanes, is_aligned(operand, lanes, walk.head));
    } else if (walk.long_rows && operand.step() == 0) {
      operand.mode = Mode::two_rows;
    } else if (walk.long_rows && is_worth_joining(operand, lanes)) {
      operand.mode = Mode::straddling;
    }
  }
  return finish(loop, std::move(operands), lanes, walk, gpu, tuning);
}

}  // namespace

GpuPlan plan_stream(const Loop& loop, std::span<const int> misalignments, const GpuDescription& gpu,
                    const Tuning& tuning) {
  std::vector<Operand> operands = make_operands(loop, misalignments, true);
  int lanes = choose_lanes(loop, operands, tuning);
  if (tuning.lanes == 0 && loop.shape().back() < lanes) {
    // Such rows are loaded by elements, and the more lanes, the more lines each load touches. On an
    // H100, comparing cropped rows of two floats takes 39% longer with 16 lanes than with 4.
    for (const Operand& operand : operands) {
      if (operand.is_large() && operand.is_adjacent() &&
          !operand.is_flat_over(loop.shape().size())) {
        lanes = std::min(lanes, std::max(vector_bytes / operand.size(), 4));
      }
    }
  }
  return plan_vectors(loop, std::move(operands), lanes, gpu, tuning);
}

GpuPlan plan_gather(const Loop& loop, std::span<const int> misalignments, const GpuDescription& gpu,
                    const Tuning& tuning) {
  return plan_vectors(loop, make_operands(loop, misalignments, false), 1, gpu, tuning);
}

GpuPlan plan_small(const Loop& loop, std::span<const int> misalignments,
                   const GpuDescription& gpu) {
  const StreamPlan walk{.rank = std::max(rounded_rank(loop.shape().size()), 4)};
  return finish(loop, make_operands(loop, misalignments, false), 1, walk, gpu,
                {.unroll = false, .threads = 256});
}

}  // namespace anystride
