#pragma once

#include <string>

#include "gpu/shared_library.h"

namespace anystride::gpu::hip {

/// Finds one of ROCm's libraries, such as "amdhip64". A copy that the process has loaded comes
/// first, since streams and memory belong to one copy of the runtime. Then come the
/// `search_folders` for $ROCM_PATH and /opt/rocm.
/// Throws std::runtime_error, with how to install it, if there is none.
SharedLibrary find_rocm_library(const std::string& name);

/// The compiler library that `hiprtc` hands its work to.
SharedLibrary find_comgr(const SharedLibrary& hiprtc);

}  // namespace anystride::gpu::hip
