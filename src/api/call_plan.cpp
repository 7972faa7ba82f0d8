#include "api/call_plan.h"

#include <utility>

#include "expr/lower.h"
#include "layout/text.h"
#include "plan/operand.h"

namespace anystride {

std::int64_t CallPlan::bytes_moved() const {
  std::int64_t bytes = 0;
  for (const Loop& loop : schedule.loops) bytes += anystride::bytes_moved(loop);
  return bytes;
}

std::string CallPlan::name_of_memory(int memory) const {
  if (memory == no_memory) return "position";
  if (memory < argument_count) return text("argument ", memory);
  const int result = memory - argument_count;
  if (result < std::ssize(results)) return text("result ", result);
  return text("temporary ", result - std::ssize(results));
}

CallPlan plan_call(const Graph& graph, const Options& options, const Signature& signature,
                   std::span<const Argument> arguments, std::span<const View> outputs) {
  Evaluation evaluation(options, signature.placements());
  evaluation.advance(graph, arguments);
  CallPlan plan;
  plan.results = evaluation.deliver(graph, arguments, outputs);
  plan.written_arguments = evaluation.written_arguments();
  plan.argument_count = static_cast<int>(arguments.size());

  Pieces pieces = lower(evaluation.heap(), options);
  const int first_temporary = static_cast<int>(arguments.size() + plan.results.size());
  plan.schedule = make_schedule(std::move(pieces.loops), first_temporary);

  // Lowering leaves a source behind at each step of a scalar's conversion.
  std::vector<int> kept_as(pieces.scalars.size(), -1);
  for (Loop& loop : plan.schedule.loops) {
    for (int& index : loop.scalars) {
      if (kept_as[index] < 0) {
        kept_as[index] = static_cast<int>(plan.scalars.size());
        plan.scalars.push_back(pieces.scalars[index]);
      }
      index = kept_as[index];
    }
  }

  for (const View* view : signature.views()) {
    const auto address = reinterpret_cast<std::uintptr_t>(view != nullptr ? view->data : nullptr);
    plan.misalignments.push_back(static_cast<int>(address % vector_bytes));
  }
  plan.misalignments.resize(first_temporary + plan.schedule.temporaries.size());
  return plan;
}

}  // namespace anystride
