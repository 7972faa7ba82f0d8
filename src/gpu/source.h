#pragma once

#include <string>

#include "plan/gpu_plan.h"

namespace anystride::gpu {

/// The expression, and one instantiation of a kernel in src/kernels. No size, stride, address or
/// scalar appears in it, and no text of a user's.
std::string source_of(const GpuPlan& plan, std::size_t parameter_bytes);

// Its parts, for other families of kernel.

std::string_view type_name(DType dtype);

/// `struct Compute`, which takes a pointer to the pairs of each of `plan.operands`.
std::string expression_of(const GpuPlan& plan);

/// A member of a kernel's `Config`.
std::string constant(std::string_view name, std::int64_t value);
std::string flag(std::string_view name, bool value);

}  // namespace anystride::gpu
