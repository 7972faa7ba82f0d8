#include "api/explain.h"

#include <numeric>
#include <optional>

#include "cpu/kernel.h"
#include "gpu/kernel.h"
#include "gpu/kernel_cache.h"
#include "layout/text.h"

namespace anystride {
namespace {

/// A line for each load and store, ending in its entry of `notes`, if there are any.
std::string list_accesses(const CallPlan& plan, const Loop& loop,
                          std::span<const std::string> notes) {
  std::string lines;
  std::size_t index = 0;
  for (const auto* accesses : {&loop.loads, &loop.stores}) {
    for (const Access& access : *accesses) {
      lines += text(accesses == &loop.loads ? "  load  " : "  store ",
                    plan.name_of_memory(access.memory), ": ", access.dtype, ", byte strides ",
                    access.layout.strides, notes.empty() ? "" : text(", ", notes[index++]), "\n");
    }
  }
  return lines;
}

}  // namespace

std::optional<GpuDescription> gpu_to_explain(Device device, std::string_view arch) {
  if (!arch.empty()) return typical_gpu(arch);
  if (device.kind == DeviceKind::cpu) return std::nullopt;
  return gpu::driver(device.kind).describe(device.index);
}

Report make_report(const CallPlan& plan, Device device, std::string_view arch,
                   const Tuning& tuning) {
  const std::optional<GpuDescription> description = gpu_to_explain(device, arch);
  Report report;
  const auto& [loops, temporaries] = plan.schedule;
  report.bytes_moved = plan.bytes_moved();
  report.temporary_bytes = std::reduce(temporaries.begin(), temporaries.end());
  report.text = text(loops.size(), loops.size() == 1 ? " launch on " : " launches on ",
                     description ? description->arch : "the cpu", ", moving ", report.bytes_moved,
                     " bytes\n");
  if (!temporaries.empty()) {
    report.text += text(report.temporary_bytes,
                        " bytes of input are copied first, because an output overlaps them\n");
  }
  for (const Loop& loop : loops) {
    if (description) {
      const gpu::Generated generated =
          gpu::generate(loop, plan.misalignments, *description, tuning);
      const PlanNotes notes = notes_on(generated.plan);
      report.text +=
          text(notes.family, " kernel over ", generated.plan.loop.shape(), ": ", notes.summary,
               "\n", list_accesses(plan, generated.plan.loop, notes.accesses));
      report.kernels.push_back(
          {notes.family, generated.source, gpu::binary_for(generated.source, description->arch)});
    } else {
      report.text += text("cpu kernel over ", loop.shape(), "\n", list_accesses(plan, loop, {}),
                          cpu::Kernel(loop).describe(), "\n");
      report.kernels.push_back({"cpu", {}, {}});
    }
  }
  return report;
}

}  // namespace anystride
