#pragma once

#include <optional>
#include <string_view>

#include "api/call_plan.h"
#include "plan/gpu_description.h"

namespace anystride {

/// A typical GPU of `arch`, or if that is empty, `device`. Nothing for the CPU.
std::optional<GpuDescription> gpu_to_explain(Device device, std::string_view arch);

/// What `plan` runs on `device`, or if `arch` is not empty, on a typical GPU of that architecture.
Report make_report(const CallPlan& plan, Device device, std::string_view arch,
                   const Tuning& tuning);

}  // namespace anystride
