#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "gpu/driver.h"
#include "plan/gpu_plan.h"

namespace anystride::gpu {

/// A kernel's argument, with gaps for what changes from call to call.
class ParameterTemplate {
 public:
  explicit ParameterTemplate(const GpuPlan& plan);

  std::size_t size() const { return bytes_.size(); }

  /// `memory` and `scalars` are the call's. `filled` has room for `size()` bytes.
  void fill(std::byte* filled, std::span<std::byte* const> memory,
            std::span<const ScalarBits> scalars) const;

 private:
  struct Base {
    int memory;
    std::int64_t offset;
  };

  std::vector<std::byte> bytes_;
  std::vector<int> scalars_;
  std::vector<Base> bases_;
};

struct Generated {
  GpuPlan plan;
  ParameterTemplate parameters;
  std::string source;
};

Generated generate(const Loop& loop, std::span<const int> misalignments, const GpuDescription& gpu,
                   const Tuning& tuning);

/// A loop, compiled and loaded on a device.
class Kernel {
 public:
  Kernel(const Generated& generated, Device device);

  void launch(std::span<std::byte* const> memory, std::span<const ScalarBits> scalars,
              Stream stream) const;

 private:
  const Driver* driver_;
  int device_;
  Launch launch_;
  ParameterTemplate parameters_;
};

}  // namespace anystride::gpu
