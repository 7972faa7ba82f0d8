#pragma once

#include <string>
#include <string_view>

#include "anystride/system.h"
#include "gpu/driver.h"

namespace anystride::gpu {

/// Machine code for `source`, from the disk cache or else the compiler. Needs no GPU.
/// `source` may include any header under src/kernels, as "kernels/...".
std::string binary_for(const std::string& source, std::string_view arch);

/// `source` loaded on `device`. It is compiled once, however many threads ask.
KernelHandle kernel_for(const std::string& source, Device device);

/// Where this process has got its machine code so far.
KernelCounts kernel_counts();

}  // namespace anystride::gpu
