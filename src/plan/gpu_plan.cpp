#include "plan/gpu_plan.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <optional>
#include <utility>

#include "expr/loop_builder.h"
#include "layout/text.h"
#include "plan/stream_plan.h"
#include "plan/tile_plan.h"

namespace anystride {
namespace {

constexpr std::int64_t min_run_bytes = 128;
constexpr std::int64_t max_folded_extent = 4;
constexpr std::size_t max_folded_accesses = 24;
constexpr std::int64_t max_reuse_bytes = 24 << 20;

/// Whether `operand` is broadcast along an axis so long in coming round that it is read again.
bool is_read_again(const Operand& operand, std::span<const Operand> operands,
                   const GpuDescription& gpu) {
  // Data that comes round again within this many bytes is still in the cache.
  const std::int64_t reuse_bytes = std::min(gpu.cache_bytes / 2, max_reuse_bytes);
  std::int64_t bytes = 0;
  for (const Operand& other : operands) bytes += other.size();
  std::int64_t own = operand.size();
  for (int axis = operand.layout.rank() - 1; axis >= 0; --axis) {
    const bool repeats = operand.layout.strides[axis] == 0;
    if (repeats && bytes > reuse_bytes && own > reuse_bytes / 8) return true;
    bytes *= operand.layout.shape[axis];
    if (!repeats) own *= operand.layout.shape[axis];
  }
  return false;
}

/// Whether every operand that matters moves in long runs of wide accesses.
bool streams_well(const GpuPlan& plan, const GpuDescription& gpu) {
  return std::ranges::all_of(plan.operands, [&](const Operand& operand) {
    if (!operand.is_large() && !operand.is_store) return true;
    // Neighbouring lanes' loads meet in L1, however they are split.
    const bool shares_lines =
        operand.is_adjacent() && (!operand.is_store || operand.access_bytes(plan.lanes) < 4);
    return (operand.mode != Mode::scalar || shares_lines || plan.lanes == 1) &&
           !operand.is_out_of_order(min_run_bytes) && !is_read_again(operand, plan.operands, gpu);
  });
}

/// The loop with each index of `axis` written out in its body.
Loop folded(const Loop& loop, int axis) {
  LoopBuilder builder;
  for (std::int64_t index = 0; index < loop.shape()[axis]; ++index) {
    Loop part = loop;
    for (Layout* layout : layouts_of(part)) *layout = sliced(*layout, axis, index, 1);
    builder.append(part);
  }
  return builder.finish();
}

/// A stream kernel that takes a tiny axis, such as a pixel's channels, apart in registers.
std::optional<GpuPlan> plan_folded(const GpuPlan& unfolded, std::span<const int> misalignments,
                                   const GpuDescription& gpu, const Tuning& tuning) {
  const Loop& loop = unfolded.loop;
  for (int axis = 0; axis < loop.shape().size(); ++axis) {
    const std::int64_t extent = loop.shape()[axis];
    const bool is_fastest = std::ranges::any_of(unfolded.operands, [&](const Operand& operand) {
      return operand.is_large() && std::abs(operand.layout.strides[axis]) == operand.size();
    });
    if (!is_fastest || extent > max_folded_extent ||
        extent * (loop.loads.size() + loop.stores.size()) > max_folded_accesses) {
      continue;
    }
    GpuPlan plan = plan_stream(folded(loop, axis), misalignments, gpu, tuning);
    const bool is_wide = std::ranges::none_of(plan.operands, [](const Operand& operand) {
      return operand.is_large() && operand.mode == Mode::scalar;
    });
    // Each store of a triple fills half a sector. On an H100 the other families are then 5-25%
    // faster, unless the elements are bytes, or there are small operands to look up.
    const Operand& anchor = first_store(plan.operands);
    const bool splits_sectors = anchor.width() == 3 && anchor.size() > 1 &&
                                std::ranges::all_of(unfolded.operands, &Operand::is_large);
    if (is_wide && !splits_sectors && streams_well(plan, gpu)) return plan;
  }
  return std::nullopt;
}

GpuPlan because(std::string reason, GpuPlan plan) {
  plan.reason = std::move(reason);
  return plan;
}

GpuPlan choose_family(const Loop& loop, std::span<const int> misalignments,
                      const GpuDescription& gpu, const Tuning& tuning) {
  if (element_count(loop.shape()) * 4 <=
      std::int64_t{gpu.multiprocessors} * gpu.threads_per_multiprocessor) {
    return because("the GPU has a thread for each element", plan_small(loop, misalignments, gpu));
  }
  GpuPlan stream = plan_stream(loop, misalignments, gpu, tuning);
  if (streams_well(stream, gpu)) return because("the operands share an order", std::move(stream));
  if (auto plan = plan_folded(stream, misalignments, gpu, tuning)) {
    return because("a tiny axis is rearranged in registers", std::move(*plan));
  }

  const bool out_of_order = std::ranges::any_of(stream.operands, [](const Operand& operand) {
    return operand.is_out_of_order(min_run_bytes);
  });
  const bool has_gaps = std::ranges::any_of(stream.operands, [](const Operand& operand) {
    return operand.is_large() && std::abs(operand.step()) > operand.size();
  });
  const bool is_reread = std::ranges::any_of(stream.operands, [&](const Operand& operand) {
    return is_read_again(operand, stream.operands, gpu);
  });
  // Over ragged rows, a gather takes 2.6x the floor on bytes, 1.3x on halves and 1.0x on words.
  const int size = first_store(stream.operands).size();
  const bool needs_vectors =
      loop.stores.size() == 1 && (size == 1 || (size == 2 && loop.shape().back() >= 256));
  if (out_of_order || is_reread || (needs_vectors && !has_gaps)) {
    if (auto plan = plan_tile(loop, misalignments, gpu, tuning)) {
      return because(out_of_order ? "the operands' orders differ"
                                  : "the rows are ragged, or an operand is reused from afar",
                     std::move(*plan));
    }
  }
  return because("an operand has gaps between its elements or its ragged rows",
                 plan_gather(loop, misalignments, gpu, tuning));
}

/// When a call moves more than the cache holds, what it touches once would only push out the rest.
/// A vector of several accesses, or a shifted one, needs the cache to merge them.
void mark_nontemporal(GpuPlan& plan, const GpuDescription& gpu) {
  std::int64_t bytes = 0;
  for (const Operand& operand : plan.operands) bytes += operand.bytes();
  if (!gpu.has_nontemporal_access || bytes <= gpu.cache_bytes) return;
  for (Operand& operand : plan.operands) {
    operand.is_nontemporal = operand.mode == Mode::vector &&
                             !std::ranges::contains(operand.layout.strides, 0) &&
                             plan.lanes * operand.width() * operand.size() <= vector_bytes;
  }
}

void check(const Tuning& tuning) {
  const auto is_power_to = [](int value, int most) {
    return value >= 0 && value <= most && std::popcount(static_cast<unsigned>(value)) <= 1;
  };
  if (!is_power_to(tuning.threads, 1024) || !is_power_to(tuning.lanes, 32) ||
      !is_power_to(tuning.steps, 16)) {
    refuse("tuning: threads, lanes and steps must be powers of two up to 1024, 32 and 16, not ",
           tuning.threads, ", ", tuning.lanes, " and ", tuning.steps);
  }
}

}  // namespace

GpuPlan plan_gpu(const Loop& loop, std::span<const int> misalignments, const GpuDescription& gpu,
                 const Tuning& tuning) {
  check(tuning);
  GpuPlan plan = choose_family(loop, misalignments, gpu, tuning);
  mark_nontemporal(plan, gpu);
  return plan;
}

GpuPlan plan_without_tiles(const Loop& loop, std::span<const int> misalignments,
                           const GpuDescription& gpu, const Tuning& tuning) {
  return because("a tile's geometry is too large for a launch",
                 plan_gather(loop, misalignments, gpu, tuning));
}

}  // namespace anystride
