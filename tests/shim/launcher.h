#pragma once

#include <span>
#include <vector>

#include "anystride/function.h"
#include "plan/gpu_plan.h"

namespace anystride::shim {

/// Plans a call on CPU arrays as if for a tiny GPU, builds the kernels' source for the host with
/// ASan and UBSan, and runs it. Gives the plans.
std::vector<GpuPlan> run(const Function& function, std::span<const Argument> arguments,
                         std::span<const View> outputs, const Tuning& tuning);

}  // namespace anystride::shim
