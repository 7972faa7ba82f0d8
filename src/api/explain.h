#pragma once

#include <string_view>

#include "api/call_plan.h"

namespace anystride {

/// What `plan` runs on `device`, or if `arch` is not empty, on a typical GPU of that architecture.
Report make_report(const CallPlan& plan, Device device, std::string_view arch,
                   const Tuning& tuning);

}  // namespace anystride
