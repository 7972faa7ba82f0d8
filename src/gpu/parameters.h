#pragma once

#include <cstddef>
#include <vector>

#include "plan/gpu_plan.h"

namespace anystride::gpu {

/// The bytes of `kernels::Parameters` for `plan`, with the scalars and the bases left as zero.
std::vector<std::byte> parameters_of(const GpuPlan& plan);

/// Where the bases start. The scalars come before them.
std::size_t bases_offset(std::size_t scalar_count);

}  // namespace anystride::gpu
