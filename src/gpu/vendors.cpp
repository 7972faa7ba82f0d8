#include "gpu/compiler.h"
#include "gpu/cuda/driver.h"
#include "gpu/cuda/nvrtc.h"
#include "gpu/driver.h"
#include "layout/text.h"

namespace anystride::gpu {

const Driver& driver(DeviceKind kind) {
  if (kind != DeviceKind::cuda) refuse("the CPU has no GPU driver");
  return cuda::driver();
}

const Compiler& compiler(DeviceKind kind) {
  if (kind != DeviceKind::cuda) refuse("the CPU has no run-time compiler");
  return cuda::compiler();
}

DeviceKind vendor_of(std::string_view arch) {
  if (!arch.starts_with("sm_")) refuse("'", arch, "' is not a GPU architecture, such as sm_90");
  return DeviceKind::cuda;
}

}  // namespace anystride::gpu
