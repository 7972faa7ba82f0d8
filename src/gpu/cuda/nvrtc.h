#pragma once

#include "gpu/compiler.h"

namespace anystride::gpu::cuda {

/// Finds NVRTC on first use, in a version whose output the driver can run: the copy that the
/// process has loaded, or else one in `search_folders`.
/// Throws std::runtime_error, with how to install it, if there is none.
const Compiler& compiler();

}  // namespace anystride::gpu::cuda
