#pragma once

#include <optional>

#include "plan/gpu_plan.h"

namespace anystride {

/// A tile kernel, unless no tile fits its limits.
std::optional<GpuPlan> plan_tile(const Loop& loop, std::span<const int> misalignments,
                                 const GpuDescription& gpu, const Tuning& tuning);

}  // namespace anystride
