#pragma once

#include <string>

#include "plan/gpu_plan.h"

namespace anystride::gpu {

/// The expression, and one instantiation of a kernel in src/kernels. No size, stride, address or
/// scalar appears in it, and no text of a user's.
std::string source_of(const GpuPlan& plan, std::size_t parameter_bytes);

}  // namespace anystride::gpu
