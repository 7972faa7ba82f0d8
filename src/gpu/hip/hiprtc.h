#pragma once

#include "gpu/compiler.h"

namespace anystride::gpu::hip {

/// Finds hipRTC on first use. Throws std::runtime_error, with how to install it, if there is none.
const Compiler& compiler();

}  // namespace anystride::gpu::hip
