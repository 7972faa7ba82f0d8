#include "api/call.h"

#include <memory>
#include <utility>

#include "api/per_thread.h"
#include "api/scalars.h"
#include "gpu/driver.h"
#include "layout/text.h"

namespace anystride {

std::shared_ptr<void> allocate_on(Device device, std::int64_t bytes, Stream stream) {
  if (device.kind == DeviceKind::cpu) {
    return {::operator new(bytes), [](void* memory) { ::operator delete(memory); }};
  }
  const gpu::Driver& driver = gpu::driver(device.kind);
  return {driver.allocate(device.index, bytes, stream), [&driver, device, stream](void* memory) {
            driver.release(device.index, memory, stream);
          }};
}

Bindings& Bindings::bind(std::span<const ScalarSource> sources,
                         std::span<const Argument> arguments) {
  scalars.clear();
  for (const ScalarSource& source : sources) scalars.push_back(evaluate(source, arguments));
  memory.clear();
  for (const Argument& argument : arguments) {
    const View* view = std::get_if<View>(&argument);
    memory.push_back(view != nullptr ? static_cast<std::byte*>(view->data) : nullptr);
  }
  return *this;
}

Call::State::State(CallPlan planned, Device device, const Tuning& tuning)
    : plan(std::move(planned)), device(device), bytes_moved(plan.bytes_moved()) {
  for (const Loop& loop : std::exchange(plan.schedule.loops, {})) {
    if (device.kind == DeviceKind::cpu) {
      cpu_kernels.emplace_back(loop);
    } else {
      const GpuDescription& description = gpu::driver(device.kind).describe(device.index);
      gpu_kernels.emplace_back(gpu::generate(loop, plan.misalignments, description, tuning),
                               device);
    }
  }
}

Device Call::device() const { return state_->device; }

std::span<const ArrayInfo> Call::results() const { return state_->plan.results; }

std::span<const int> Call::written_arguments() const { return state_->plan.written_arguments; }

std::int64_t Call::bytes_moved() const { return state_->bytes_moved; }

void Call::run(std::span<const Argument> arguments, std::span<void* const> results,
               Stream stream) const {
  const CallPlan& plan = state_->plan;
  if (std::ssize(arguments) != plan.argument_count || results.size() != plan.results.size()) {
    refuse("run: planned for ", plan.argument_count, " arguments and ", plan.results.size(),
           " results, but given ", arguments.size(), " and ", results.size());
  }
  auto& [scalars, memory] = per_thread<Bindings>().bind(plan.scalars, arguments);
  for (void* result : results) memory.push_back(static_cast<std::byte*>(result));
  std::vector<std::shared_ptr<void>> temporaries;
  for (const std::int64_t bytes : plan.schedule.temporaries) {
    temporaries.push_back(allocate_on(state_->device, bytes, stream));
    memory.push_back(static_cast<std::byte*>(temporaries.back().get()));
  }

  for (const cpu::Kernel& kernel : state_->cpu_kernels) kernel.run(memory, scalars);
  for (const gpu::Kernel& kernel : state_->gpu_kernels) kernel.launch(memory, scalars, stream);
}

}  // namespace anystride
