#include "layout/text.h"
#include "plan/gpu_plan.h"

namespace anystride {
namespace {

std::string how(Mode mode, int access_bytes) {
  switch (mode) {
    case Mode::vector:
      return text(access_bytes, "-byte vectors");
    case Mode::shifted:
      return text(access_bytes, "-byte vectors, shifted into alignment");
    case Mode::straddling:
      return text(access_bytes, "-byte vectors, shifted and joined across rows");
    case Mode::broadcast:
      return "broadcast along rows";
    case Mode::two_rows:
      return "broadcast along rows that vectors cross";
    case Mode::position:
      return "computed from the index";
    default:
      return "single elements";
  }
}

std::string how(const GpuPlan& plan, std::size_t index) {
  const Operand& operand = plan.operands[index];
  if (operand.mode == Mode::staged) {
    const StagePlan& stage = std::get<TilePlan>(plan.walk).stages[index];
    return text(how(stage.mode, vector_bytes), ", through shared memory");
  }
  return text(how(operand.mode, operand.access_bytes(plan.lanes)),
              operand.step() < 0 ? ", reversed" : "",
              operand.is_nontemporal ? ", non-temporal" : "",
              operand.width() > 1 ? text(", one element in ", operand.width()) : "");
}

}  // namespace

PlanNotes notes_on(const GpuPlan& plan) {
  PlanNotes notes;
  const auto* tile = std::get_if<TilePlan>(&plan.walk);
  notes.family = plan.lanes > 1 ? "stream" : "gather";
  if (tile != nullptr) notes.family = "tile";
  notes.summary = text(plan.reason, "; ", plan.blocks, " blocks of ", plan.threads, " threads, ",
                       plan.steps, " x ", plan.lanes, " elements deep",
                       tile != nullptr ? text(", tiles of ", tile->extents) : "",
                       plan.wide_index ? ", 64-bit indices" : "");
  notes.accesses.resize(plan.loop.loads.size() + plan.loop.stores.size());
  for (std::size_t index = 0; index < plan.operands.size(); ++index) {
    const Operand& operand = plan.operands[index];
    for (const int slot : operand.slots) {
      if (slot < 0) continue;
      notes.accesses[(operand.is_store ? plan.loop.loads.size() : 0) + slot] = how(plan, index);
    }
  }
  return notes;
}

}  // namespace anystride
