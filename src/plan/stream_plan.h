#pragma once

#include "plan/gpu_plan.h"

namespace anystride {

/// A stream kernel, with the best mode that each operand allows, even if that is `scalar`.
GpuPlan plan_stream(const Loop& loop, std::span<const int> misalignments, const GpuDescription& gpu,
                    const Tuning& tuning);

/// The same walk with one element a vector.
GpuPlan plan_gather(const Loop& loop, std::span<const int> misalignments, const GpuDescription& gpu,
                    const Tuning& tuning);

/// One element a thread, in a kernel that serves every layout of up to four axes.
GpuPlan plan_small(const Loop& loop, std::span<const int> misalignments, const GpuDescription& gpu);

}  // namespace anystride
