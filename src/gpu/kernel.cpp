#include "gpu/kernel.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>
#include <utility>

#include "gpu/kernel_cache.h"
#include "gpu/parameters.h"
#include "gpu/source.h"
#include "layout/text.h"

namespace anystride::gpu {
namespace {

constexpr std::size_t max_parameter_bytes = 32 * 1024;  // No GPU takes more.

}  // namespace

ParameterTemplate::ParameterTemplate(const GpuPlan& plan)
    : bytes_(parameters_of(plan)),
      scalars_(plan.loop.scalars),
      last_block_(static_cast<std::uint32_t>(plan.blocks - 1)) {
  for (const Operand& operand : plan.operands) bases_.push_back({operand.memory, operand.base});
}

void ParameterTemplate::fill(std::byte* filled, std::span<std::byte* const> memory,
                             std::span<const ScalarBits> scalars, Direction direction) const {
  std::memcpy(filled, bytes_.data(), bytes_.size());
  for (std::size_t slot = 0; slot < scalars_.size(); ++slot) {
    std::memcpy(filled + slot * sizeof(ScalarBits), &scalars[scalars_[slot]], sizeof(ScalarBits));
  }
  std::byte* next = filled + bases_offset(scalars_.size());
  for (const Base& base : bases_) {
    if (base.memory != no_memory) {
      const auto address = reinterpret_cast<std::intptr_t>(memory[base.memory]) + base.offset;
      std::memcpy(next, &address, sizeof(address));
    }
    next += sizeof(void*);
  }
  if (direction == Direction::backward) std::memcpy(next, &last_block_, sizeof(last_block_));
}

Generated generate(const Loop& loop, std::span<const int> misalignments, const GpuDescription& gpu,
                   const Tuning& tuning) {
  GpuPlan plan = plan_gpu(loop, misalignments, gpu, tuning);
  ParameterTemplate parameters(plan);
  const auto fits = [&] { return std::cmp_less_equal(parameters.size(), gpu.parameter_bytes); };
  if (!fits() && std::holds_alternative<TilePlan>(plan.walk)) {
    plan = plan_without_tiles(loop, misalignments, gpu, tuning);
    parameters = ParameterTemplate(plan);
  }
  if (!fits()) {
    refuse("fuse: ", plan.operands.size(), " arrays and ", loop.scalars.size(),
           " scalars are past the limit of one launch on ", gpu.arch, ", ", gpu.parameter_bytes,
           " bytes");
  }
  if (plan.blocks > std::numeric_limits<std::int32_t>::max()) {
    refuse("fuse: shape ", loop.shape(), " is past the limit of one launch");
  }
  std::string source = source_of(plan, parameters.size());
  return {std::move(plan), std::move(parameters), std::move(source)};
}

Kernel::Kernel(const Generated& generated, Device device)
    : driver_(&driver(device.kind)),
      device_(device.index),
      launch_{.kernel = kernel_for(generated.source, device),
              .blocks = static_cast<std::uint32_t>(generated.plan.blocks),
              .threads = static_cast<std::uint32_t>(generated.plan.threads),
              .shared_bytes = static_cast<std::uint32_t>(generated.plan.shared_bytes),
              .parameters = {}},
      parameters_(generated.parameters),
      stored_memory_(first_store(generated.plan.operands).memory) {
  for (const Access& load : generated.plan.loop.loads) {
    if (load.memory != no_memory) loaded_memory_.push_back(load.memory);
  }
}

/// What was written last is still in the cache, so a kernel starts where its input was finished.
/// Other libraries' kernels go forward, and so start where ours finishes.
Direction Kernel::next_direction(std::span<std::byte* const> memory) const {
  thread_local const std::byte* written_backward = nullptr;
  const bool reads_it = std::ranges::contains(loaded_memory_, written_backward,
                                              [&](int number) { return memory[number]; });
  written_backward = reads_it ? nullptr : memory[stored_memory_];
  return reads_it ? Direction::forward : Direction::backward;
}

void Kernel::launch(std::span<std::byte* const> memory, std::span<const ScalarBits> scalars,
                    Stream stream) const {
  alignas(ScalarBits) std::array<std::byte, max_parameter_bytes> bytes;
  parameters_.fill(bytes.data(), memory, scalars, next_direction(memory));
  Launch launch = launch_;
  launch.parameters = std::span(bytes).first(parameters_.size());
  driver_->launch(device_, launch, stream);
}

}  // namespace anystride::gpu
