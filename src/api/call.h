#pragma once

#include <vector>

#include "api/call_plan.h"
#include "cpu/kernel.h"
#include "gpu/kernel.h"

namespace anystride {

struct Call::State {
  /// Compiles.
  State(CallPlan plan, Device device, const Tuning& tuning);

  CallPlan plan;  // Without its loops, which the kernels replace.
  Device device;
  std::int64_t bytes_moved;
  std::vector<cpu::Kernel> cpu_kernels;
  std::vector<gpu::Kernel> gpu_kernels;
};

}  // namespace anystride
