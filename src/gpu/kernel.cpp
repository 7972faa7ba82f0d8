#include "gpu/kernel.h"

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
    : bytes_(parameters_of(plan)), scalars_(plan.loop.scalars) {
  for (const Operand& operand : plan.operands) bases_.push_back({operand.memory, operand.base});
}

void ParameterTemplate::fill(std::byte* filled, std::span<std::byte* const> memory,
                             std::span<const ScalarBits> scalars) const {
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
      parameters_(generated.parameters) {}

void Kernel::launch(std::span<std::byte* const> memory, std::span<const ScalarBits> scalars,
                    Stream stream) const {
  alignas(ScalarBits) std::array<std::byte, max_parameter_bytes> bytes;
  parameters_.fill(bytes.data(), memory, scalars);
  Launch launch = launch_;
  launch.parameters = std::span(bytes).first(parameters_.size());
  driver_->launch(device_, launch, stream);
}

}  // namespace anystride::gpu
