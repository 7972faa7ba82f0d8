#pragma once

#include "plan/gpu_plan.h"

namespace anystride {

/// Completes `tile`'s stages and tables, and lays them out in the plan's shared memory.
void lay_out_shared_memory(TilePlan& tile, GpuPlan& plan, const GpuDescription& gpu,
                           const Tuning& tuning);

}  // namespace anystride
