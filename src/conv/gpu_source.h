#pragma once

#include <string>

#include "conv/gpu_plan.h"

namespace anystride::conv {

/// The epilogue's expression, the filter's geometry, and one instantiation of a kernel in
/// src/kernels/conv. No size of an image, stride, address or scalar appears in it.
std::string source_of(const Problem& problem, const GpuPlan& plan);

}  // namespace anystride::conv
