#include "anystride/conv.h"

#include <utility>
#include <vector>

#include "anystride/fuse.h"
#include "api/call.h"
#include "api/call_cache.h"
#include "api/explain.h"
#include "api/signature.h"
#include "conv/cpu_conv.h"
#include "conv/gpu_arguments.h"
#include "conv/gpu_source.h"
#include "gpu/kernel_cache.h"
#include "layout/text.h"

namespace anystride {

struct PackedWeights {
  conv::Filter filter;
  conv::Packing packing;
  std::shared_ptr<void> memory;

  std::byte* packed() const { return static_cast<std::byte*>(memory.get()); }
};

namespace {

MatrixUnit matrix_unit_of(Device device) {
  if (device.kind == DeviceKind::cpu) return MatrixUnit::none;
  return gpu::driver(device.kind).describe(device.index).matrix_unit;
}

void run_into(const Conv2d& layer, ConvVariant variant, std::span<const Argument> arguments,
              std::initializer_list<View> outputs, Stream stream) {
  const std::array addresses{outputs.begin()->data, std::prev(outputs.end())->data};
  layer.prepare(variant, arguments, outputs)
      .run(arguments, std::span(addresses).first(outputs.size()), stream);
}

}  // namespace

struct ConvCall::State {
  /// Compiles.
  State(PackedWeights packed, conv::Problem planned)
      : weights(std::move(packed)), problem(std::move(planned)) {
    const Device device = weights.filter.device;
    if (device.kind == DeviceKind::cpu) {
      cpu.emplace(problem);
      return;
    }
    driver = &gpu::driver(device.kind);
    plan = conv::plan_gpu(problem, driver->describe(device.index));
    launch = {.kernel = gpu::kernel_for(conv::source_of(problem, *plan), device),
              .blocks = static_cast<std::uint32_t>(plan->blocks),
              .threads = static_cast<std::uint32_t>(plan->threads),
              .shared_bytes = static_cast<std::uint32_t>(plan->shared_bytes),
              .parameters = {}};
    driver->allow_shared_bytes(device.index, launch.kernel, launch.shared_bytes);
  }

  PackedWeights weights;
  conv::Problem problem;
  std::optional<conv::CpuConv> cpu;
  std::optional<conv::GpuPlan> plan;
  const gpu::Driver* driver = nullptr;
  gpu::Launch launch;
};

std::span<const ArrayInfo> ConvCall::results() const { return state_->problem.results; }

void ConvCall::run(std::span<const Argument> arguments, std::span<void* const> results,
                   Stream stream) const {
  const PackedWeights& weights = state_->weights;
  const conv::Problem& problem = state_->problem;
  const int argument_count = problem.outputs.front().memory - 1;
  if (std::ssize(arguments) != argument_count || results.size() != problem.outputs.size()) {
    refuse("conv2d: planned for ", argument_count, " arguments and ", problem.outputs.size(),
           " results, but given ", arguments.size(), " and ", results.size());
  }
  thread_local Bindings per_thread;
  auto& [scalars, memory] = per_thread.bind(problem.epilogue.scalars, arguments);
  memory.push_back(weights.packed() + weights.packing.late_bias);
  for (void* result : results) memory.push_back(static_cast<std::byte*>(result));

  if (state_->cpu) {
    state_->cpu->run(weights.packed(), memory, scalars);
    return;
  }
  const conv::GpuArguments parameters =
      conv::arguments_of(problem, *state_->plan, weights.packed(), memory, scalars);
  gpu::Launch launch = state_->launch;
  launch.parameters = std::as_bytes(std::span(&parameters, 1));
  state_->driver->launch(weights.filter.device.index, launch, stream);
}

struct Conv2d::State {
  State(PackedWeights packed, const Function& epilogue)
      : weights(std::move(packed)), epilogue(epilogue), sensitivity(epilogue.graph()) {}

  /// Also checks that the arrays are on one device.
  const Signature& signature(std::span<const Argument> arguments,
                             std::span<const View> outputs) const {
    thread_local Signature per_thread;
    per_thread.read(sensitivity, arguments, outputs);
    return per_thread;
  }

  conv::Problem problem(ConvVariant variant, std::span<const Argument> arguments,
                        std::span<const View> outputs) const {
    signature(arguments, outputs);
    return conv::make_problem(weights.filter, epilogue, variant, arguments, outputs);
  }

  const PackedWeights weights;
  const Function epilogue;
  const Sensitivity sensitivity;
  std::array<CallCache<ConvCall>, 3> calls;  // For each variant.
};

Conv2d::Conv2d(const View& weight, const std::optional<View>& bias, const ConvOptions& options,
               Stream stream, const Allocator& allocate) {
  const conv::Filter filter = conv::make_filter(weight, bias, options);
  const conv::Packing packing(filter, matrix_unit_of(filter.device));
  PackedWeights weights{
      filter, packing,
      allocate ? allocate(packing.bytes) : allocate_on(filter.device, packing.bytes, stream)};
  conv::pack(filter, packing, weight, bias, weights.packed(), stream);
  state_ = std::make_shared<State>(std::move(weights), fuse([](const Expr& y) { return y; }));
}

Conv2d Conv2d::with_epilogue(const Function& epilogue) const {
  Conv2d layer = *this;
  layer.state_ = std::make_shared<State>(state_->weights, epilogue);
  return layer;
}

Dims Conv2d::output_shape(const View& input) const {
  return conv::output_shape(state_->weights.filter, input);
}

void Conv2d::operator()(std::initializer_list<Argument> arguments, const View& out,
                        Stream stream) const {
  run_into(*this, ConvVariant::plain, arguments, {out}, stream);
}

void Conv2d::maxpool(std::initializer_list<Argument> arguments, const View& out, const View& pooled,
                     Stream stream) const {
  run_into(*this, ConvVariant::maxpool, arguments, {out, pooled}, stream);
}

void Conv2d::resize_add(std::initializer_list<Argument> arguments, const View& target,
                        Stream stream) const {
  run_into(*this, ConvVariant::resize_add, arguments, {target}, stream);
}

std::optional<ConvCall> Conv2d::find(ConvVariant variant, std::span<const Argument> arguments,
                                     std::span<const View> outputs) const {
  return state_->calls.at(static_cast<int>(variant))
      .find(state_->signature(arguments, outputs).key());
}

ConvCall Conv2d::prepare(ConvVariant variant, std::span<const Argument> arguments,
                         std::span<const View> outputs) const {
  if (std::optional<ConvCall> known = find(variant, arguments, outputs)) return *std::move(known);
  ConvCall call(std::make_shared<const ConvCall::State>(
      state_->weights, state_->problem(variant, arguments, outputs)));
  state_->calls.at(static_cast<int>(variant))
      .keep(state_->signature(arguments, outputs).key(), call);
  return call;
}

Report Conv2d::explain(ConvVariant variant, std::span<const Argument> arguments,
                       std::span<const View> outputs, std::string_view arch) const {
  const conv::Problem problem = state_->problem(variant, arguments, outputs);
  const std::optional<GpuDescription> gpu = gpu_to_explain(problem.filter.device, arch);
  Report report;
  report.bytes_moved = problem.bytes_moved();
  report.text = text("1 launch on ", gpu ? gpu->arch : "the cpu", ", moving ", report.bytes_moved,
                     " bytes\n");
  if (!gpu) {
    report.text += conv::CpuConv(problem).describe();
    report.kernels.push_back({"cpu", {}, {}});
    return report;
  }
  const conv::GpuPlan plan = conv::plan_gpu(problem, *gpu);
  const std::string source = conv::source_of(problem, plan);
  report.text += conv::describe(problem, plan);
  report.kernels.push_back({conv::family_of(plan), source, gpu::binary_for(source, gpu->arch)});
  return report;
}

}  // namespace anystride
