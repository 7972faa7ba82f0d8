#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "conv/gpu_plan.h"

namespace anystride::conv {

/// The host's side of `kernels::Divisor<u32>`.
struct DivisorWords {
  std::uint32_t value;
  std::uint32_t multiplier;
  std::uint32_t shift;
};

using GpuArguments = kernels::ConvArguments<ScalarBits, DivisorWords>;

/// The kernel's argument for one call. `packed` is the layer's weights.
GpuArguments arguments_of(const Problem& problem, const GpuPlan& plan, const std::byte* packed,
                          std::span<std::byte* const> memory, std::span<const ScalarBits> scalars);

}  // namespace anystride::conv
