#include "tape.h"

#include <nanobind/stl/vector.h>

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "bindings.h"

namespace anystride::python {
namespace {

nb::handle autograd() {
  static nb::handle module;
  if (!module.is_valid()) module = immortal(nb::module_::import_("anystride._torch.autograd"));
  return module;
}

bool needs_gradient(const Operand& operand, const Frame& frame) {
  return operand.differentiated &&
         arrays_of(Library::torch).requires_grad(frame.slots[operand.slot]);
}

/// As any other call, so that under `create_graph` it is differentiated in its turn.
nb::object run_stage(const Function& function, const Slots& values) {
  const bool grad_enabled = arrays_of(Library::torch).grad_enabled();
  Recording recording;
  recording.function = function;
  recording.library = Library::torch;
  recording.output.form = Output::Form::container;
  for (int index = 0; index < std::ssize(function.graph().results); ++index) {
    recording.output.items.push_back({.form = Output::Form::result, .index = index});
  }
  for (int slot = 0; slot < std::ssize(values); ++slot) {
    const Kind kind = kind_of(values[slot]);
    recording.operands.push_back(
        {.slot = slot, .kind = kind, .differentiated = grad_enabled && kind == Kind::torch});
  }
  Frame frame;
  frame.slots = values;
  frame.read(recording.operands, Library::torch);
  return run(recording, frame, {});
}

}  // namespace

Tape::Tape(Function function, std::vector<Argument> arguments, DerivativeRequest request)
    : function_(std::move(function)),
      arguments_(std::move(arguments)),
      request_(std::move(request)),
      whole_(function_.derivative(arguments_, request_)) {}

std::optional<Tape> Tape::of(const Recording& recording, const Frame& frame) {
  const auto is_wanted = [&](const Operand& operand) { return needs_gradient(operand, frame); };
  if (std::ranges::none_of(recording.operands, is_wanted)) return std::nullopt;
  DerivativeRequest request;
  for (const Operand& operand : recording.operands) request.wanted.push_back(is_wanted(operand));
  request.given.assign(recording.function->graph().results.size(), true);
  request.first_wins_ties = is_true(autograd().attr("FIRST_WINS_TIES"));
  try {
    return Tape(*recording.function, frame.arguments(), std::move(request));
  } catch (const std::invalid_argument& error) {
    refuse(error.what());
  }
}

std::vector<nb::object> Tape::attach(const Recording& recording, const Frame& frame,
                                     const std::vector<nb::object>& results) && {
  std::vector<nb::object> operands;
  operands.reserve(recording.operands.size());
  for (const Operand& operand : recording.operands) operands.push_back(frame.slots[operand.slot]);
  return nb::cast<std::vector<nb::object>>(
      autograd().attr("attach")(std::move(*this), operands, results));
}

nb::list Tape::backward(const nb::list& given) const {
  Slots values;
  DerivativeRequest request = request_;
  for (const nb::handle value : given) {
    if (value.is_none()) request.given.at(values.size() - arguments_.size()) = false;
    values.push_back(value.is_none() ? nb::int_(0) : nb::borrow(value));
  }
  // Zeros in place of a missing gradient would give NaN where a partial derivative is infinite.
  const auto derivative =
      request.given == request_.given ? whole_ : function_.derivative(arguments_, request);
  for (const auto& [function, shapes] : derivative->stages) {
    const nb::object results = run_stage(function, values);
    for (std::size_t index = 0; index < shapes.size(); ++index) {
      values.push_back(results[index].attr("sum_to_size")(to_tuple(shapes[index])));
    }
  }
  nb::list gradients;
  for (const std::vector<int>& terms : derivative->gradients) {
    nb::object sum = nb::none();
    for (const int term : terms) sum = sum.is_none() ? values[term] : sum + values[term];
    gradients.append(sum);
  }
  return gradients;
}

void bind_tape(nb::module_& module) {
  nb::class_<Tape>(module, "Tape")
      .def_prop_ro("reads", [](const Tape& tape) { return tape.whole().reads; })
      .def_prop_ro("differentiable", [](const Tape& tape) { return tape.whole().differentiable; })
      .def("backward", &Tape::backward);
}

}  // namespace anystride::python
