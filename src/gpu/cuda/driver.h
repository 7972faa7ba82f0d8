#pragma once

#include <memory>
#include <optional>

#include "gpu/driver.h"
#include "gpu/shared_library.h"

namespace anystride::gpu::cuda {

/// Starts the driver in `library`. Throws std::runtime_error if it is too old or has no device.
std::unique_ptr<Driver> make_driver(const SharedLibrary& library);

/// The driver that the system has installed.
const Driver& driver();

/// The newest major version of CUDA that the installed driver runs. Does not start the driver, so
/// the process may still fork.
std::optional<int> driver_major_version();

}  // namespace anystride::gpu::cuda
