#pragma once

#include <optional>
#include <span>
#include <vector>

#include "plan/gpu_plan.h"

namespace anystride {

struct TileRequest {
  std::span<const Operand> operands;  ///< Those in `Mode::staged` come first.
  int row_axes = 1;                   ///< How many of the loop's axes a row may span.
  int threads = 0;
  int lanes = 1;
  int steps = 1;
  int multiprocessors = 1;
};

/// The tile that a model of the kernel finds cheapest: `extents`, `axes`, `row_rank`, and each
/// stage's `run` and `lanes`. Empty if none fits the kernel's limits.
std::optional<TilePlan> choose_tile(const TileRequest& request);

/// Elements in the box that some of a tile's axes span.
std::int64_t volume_of(const TilePlan& tile, std::span<const int> axes);
std::int64_t row_length(const TilePlan& tile);

/// Whether in every tile, each of `operand`'s runs starts and ends on a multiple of `bytes`.
bool runs_are_aligned(const TilePlan& tile, const Operand& operand, std::span<const int> run,
                      int bytes);

}  // namespace anystride
