#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "gpu/driver.h"
#include "plan/gpu_plan.h"

namespace anystride::gpu {

/// The order in which blocks take their parts of the arrays. It changes no result.
enum class Direction : std::uint8_t { forward, backward };

/// A kernel's argument, with gaps for what changes from call to call.
class ParameterTemplate {
 public:
  explicit ParameterTemplate(const GpuPlan& plan);

  std::size_t size() const { return bytes_.size(); }

  /// `memory` and `scalars` are the call's. `filled` has room for `size()` bytes.
  void fill(std::byte* filled, std::span<std::byte* const> memory,
            std::span<const ScalarBits> scalars, Direction direction) const;

 private:
  struct Base {
    int memory;
    std::int64_t offset;
  };

  std::vector<std::byte> bytes_;
  std::vector<int> scalars_;
  std::vector<Base> bases_;
  std::uint32_t last_block_;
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
  Direction next_direction(std::span<std::byte* const> memory) const;

  const Driver* driver_;
  int device_;
  Launch launch_;
  ParameterTemplate parameters_;
  std::vector<int> loaded_memory_;
  int stored_memory_;
};

}  // namespace anystride::gpu
