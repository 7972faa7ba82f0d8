#pragma once

#include <span>
#include <string>
#include <vector>

#include "anystride/function.h"
#include "plan/gpu_plan.h"

namespace anystride::shim {

struct Grid {
  std::int64_t blocks;
  int threads;
  std::int64_t shared_bytes;
};

/// A tiny GPU, of the architecture that $ANYSTRIDE_SHIM_ARCH names, or else sm_90.
GpuDescription gpu_under_test();

/// Builds a kernel's source for the host with ASan and UBSan, and runs it.
void launch(const std::string& source, const Grid& plan, const void* arguments);

/// Plans a call on CPU arrays as if for that GPU, builds the kernels' source for the host with
/// ASan and UBSan, and runs it. Gives the plans.
std::vector<GpuPlan> run(const Function& function, std::span<const Argument> arguments,
                         std::span<const View> outputs, const Tuning& tuning);

}  // namespace anystride::shim
