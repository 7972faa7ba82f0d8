#pragma once

#include <vector>

#include "api/call_plan.h"
#include "cpu/kernel.h"
#include "gpu/kernel.h"

namespace anystride {

/// In order on `stream`, as is its release.
std::shared_ptr<void> allocate_on(Device device, std::int64_t bytes, Stream stream);

/// What a call's kernels are given. Kept between calls, so that a warm one allocates nothing.
struct Bindings {
  std::vector<ScalarBits> scalars;
  std::vector<std::byte*> memory;

  /// Starts again, with the scalars' values and the arguments' addresses.
  Bindings& bind(std::span<const ScalarSource> sources, std::span<const Argument> arguments);
};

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
