#pragma once

#include <span>
#include <string_view>

// Defined by cmake/embed_kernels.cmake.

namespace anystride::gpu {

struct KernelHeader {
  const char* name;  ///< As it is included: "kernels/...".
  const char* text;
};

/// Every header under src/kernels.
std::span<const KernelHeader> kernel_headers();

/// Changes when any of them does. Computed at build time.
std::string_view kernel_headers_hash();

}  // namespace anystride::gpu
