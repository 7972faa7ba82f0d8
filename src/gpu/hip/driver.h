#pragma once

#include <memory>

#include "gpu/driver.h"
#include "gpu/shared_library.h"

namespace anystride::gpu::hip {

/// Starts the runtime in `library`. Throws std::runtime_error if it is too old or has no device.
std::unique_ptr<Driver> make_driver(const SharedLibrary& library);

/// The runtime that the process has loaded, or else the one that is installed.
const Driver& driver();

}  // namespace anystride::gpu::hip
