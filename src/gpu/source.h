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

/// Names the kernel, checks the size of its argument, and defines the entry.
std::string entry_of(std::string_view kernel_type, std::size_t parameter_bytes,
                     std::string_view launch_bounds);

/// A member of a kernel's `Config`.
std::string constant(std::string_view name, std::int64_t value);
std::string flag(std::string_view name, bool value);

}  // namespace anystride::gpu
