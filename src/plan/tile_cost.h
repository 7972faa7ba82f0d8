#pragma once

#include "plan/gpu_plan.h"

namespace anystride {

/// A model of the kernel's time, as a multiple of the time to stream its bytes.
double cost_of(const TilePlan& tile, const GpuPlan& plan, const GpuDescription& gpu);

}  // namespace anystride
