#pragma once

#include <span>
#include <vector>

#include "plan/gpu_plan.h"

namespace anystride {

inline constexpr int sector_bytes = 32;

/// The most shared memory that a tile takes on any GPU. A place within it has 16 bits.
inline constexpr int max_tile_bytes = 48 * 1024;

/// Tiles that are worth comparing and fit the kernel's limits, but for their shared memory and
/// grid. A row may span `row_axes` of the loop's axes.
std::vector<TilePlan> candidate_tiles(const GpuPlan& plan, int row_axes, int max_buffer_bytes);

/// The same tile, with its staged operands' runs cut to about `max_run_bytes`.
std::optional<TilePlan> with_short_runs(const TilePlan& tile, const GpuPlan& plan, int row_axes,
                                        int max_run_bytes);

/// The tile's axes that continue one another in `operand`'s memory, innermost first.
std::vector<int> adjacent_axes(const TilePlan& tile, const Operand& operand);

/// Whether in every tile, each of `operand`'s runs starts and ends on a multiple of `bytes`.
bool runs_are_aligned(const TilePlan& tile, const Operand& operand, std::span<const int> run,
                      int bytes);

}  // namespace anystride
