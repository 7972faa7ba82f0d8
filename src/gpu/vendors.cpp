#include "gpu/compiler.h"
#include "gpu/cuda/driver.h"
#include "gpu/cuda/nvrtc.h"
#include "gpu/driver.h"
#include "gpu/hip/driver.h"
#include "gpu/hip/hiprtc.h"
#include "layout/text.h"

namespace anystride::gpu {

const Driver& driver(DeviceKind kind) {
  if (kind == DeviceKind::cpu) refuse("the CPU has no GPU driver");
  return kind == DeviceKind::cuda ? cuda::driver() : hip::driver();
}

const Compiler& compiler(DeviceKind kind) {
  if (kind == DeviceKind::cpu) refuse("the CPU has no run-time compiler");
  return kind == DeviceKind::cuda ? cuda::compiler() : hip::compiler();
}

}  // namespace anystride::gpu
