#include <nanobind/stl/optional.h>

#include "bindings.h"
#include "trace.h"

namespace anystride::python {
namespace {

std::span<PyObject* const> items_of(nb::handle tuple) {
  return {PySequence_Fast_ITEMS(tuple.ptr()), nb::len(tuple)};
}

std::vector<int> nodes_of(Trace& trace, nb::handle inputs, std::string_view use) {
  std::vector<int> nodes;
  nodes.reserve(nb::len(inputs));
  for (PyObject* const input : items_of(inputs)) nodes.push_back(trace.node_of(input, use));
  return nodes;
}

nb::object add_kinked_op(Kink kink, std::size_t code, const nb::args& operands) {
  const OpInfo& op = op_table.at(code);
  if (std::cmp_not_equal(operands.size(), op.arity)) {
    const std::string message = std::string(op.name) + ": expected " + std::to_string(op.arity) +
                                " operands, but got " + std::to_string(operands.size());
    throw nb::type_error(message.c_str());
  }
  Trace& trace = Trace::current();
  Node node{.inputs = nodes_of(trace, operands, op.name), .op = static_cast<Op>(code)};
  if (kink != Kink::own) node.integers.push_back(static_cast<std::int64_t>(kink));
  return trace.add(std::move(node));
}

nb::object add_op(std::size_t code, const nb::args& operands) {
  return add_kinked_op(Kink::own, code, operands);
}

nb::object add_node(NodeKind kind, const nb::tuple& inputs, nb::handle integers,
                    std::optional<DType> dtype, Order order) {
  Trace& trace = Trace::current();
  Node node{.kind = kind, .dtype = dtype, .order = order};
  for (const nb::handle integer : integers) {
    node.integers.push_back(nb::cast<std::int64_t>(checked(PyNumber_Index(integer.ptr()))));
  }
  if (nb::len(inputs) > 0 && kind != NodeKind::full) {
    const Proxy* const proxy = Proxy::of(inputs[0]);
    if (proxy != nullptr ? proxy->slot >= 0 : !is_array(kind_of(inputs[0]))) {
      const nb::handle first = Proxy::value_of(inputs[0]);
      throw nb::type_error(("expected an array, but got " + class_name(first)).c_str());
    }
  }
  node.inputs = nodes_of(trace, inputs, "operand");
  const bool may_be_input = kind == NodeKind::convert && node.integers.at(0) == 0;
  nb::object result = trace.add(std::move(node));
  return may_be_input ? trace.keep_identity(inputs[0], std::move(result)) : result;
}

nb::object detach(nb::handle array) {
  const nb::handle given = Proxy::value_of(array);
  if (given.is_valid() && is_array(kind_of(given))) {
    return Trace::current().array_proxy(given, true);
  }
  return add_node(NodeKind::detach, nb::make_tuple(array), nb::tuple(), {}, Order::keep);
}

nb::object compute(nb::handle function, const nb::args& inputs) {
  Trace& trace = Trace::current();
  const int slot = trace.compute(function, items_of(inputs));
  return trace.number_proxy(slot);
}

nb::object consult(nb::handle function, const nb::args& inputs) {
  Trace& trace = Trace::current();
  return trace.force(trace.compute(function, items_of(inputs)));
}

nb::object force(nb::handle object) {
  const Proxy* const proxy = Proxy::of(object);
  if (proxy == nullptr || proxy->slot < 0) return nb::borrow(object);
  Trace& trace = Trace::current();
  return trace.force(trace.slot_of_value(object));
}

nb::object peek(nb::handle object) {
  const nb::handle value = Proxy::value_of(object);
  if (!value.is_valid()) return nb::none();
  return nb::borrow(value);
}

/// Python names a device by its index, or -1 for the CPU. An array library serves one vendor.
int index_of(Device device) { return device.kind == DeviceKind::cpu ? -1 : device.index; }

int device_index_of(nb::handle array) { return index_of(Trace::current().device_of(array)); }

bool can_run_on(int index) {
  const std::optional<Device> device = Trace::current().device();
  return device && index_of(*device) == index;
}

nb::object adapter_for(const nb::args& operands) {
  Trace& trace = Trace::current();
  for (const nb::handle operand : operands) {
    if (const Kind kind = kind_of(operand); is_array(kind)) trace.meet(kind);
  }
  return nb::borrow(arrays_of(trace.required_library()).adapter());
}

ArrayInfo describe(nb::handle array, Detail detail) {
  return Trace::current().describe(array, detail);
}

}  // namespace

void bind_tracing(nb::module_& module) {
  using namespace nb::literals;

  const nb::class_<Proxy> proxy(module, "Proxy");

  module.def("is_tracing", [] { return Trace::active() != nullptr; });
  module.def("add_op", &add_op);
  module.def("add_kinked_op", &add_kinked_op);
  module.def("add_node", &add_node, "kind"_a, "inputs"_a, "integers"_a = nb::tuple(),
             "dtype"_a.none() = nb::none(), "order"_a = Order::keep);
  module.def("detach", &detach);
  module.def("compute", &compute);
  module.def("consult", &consult);
  module.def("force", &force, "value"_a.none());
  module.def("peek", &peek, "value"_a.none());
  module.def("require_retrace", [](const char* why) { Trace::current().require_retrace(why); });
  module.def("adapter_for", &adapter_for);
  module.def("may_copy_for_view",
             [](nb::handle array) { return Trace::current().may_copy_for_view(array); });
  module.def("is_written", [](nb::handle array) { return Trace::current().is_written(array); });
  module.def("is_op_result", [](nb::handle array) { return Trace::current().is_op_result(array); });
  module.def("trust_halves", [](nb::handle array, std::int64_t axis) {
    return Trace::current().trust_halves(array, axis);
  });
  module.def("note_refusal", [](const char* message) {
    Trace* const trace = Trace::active();
    if (trace != nullptr && trace->refusal.empty()) trace->refusal = message;
  });
  module.def("device_of", &device_index_of);
  module.def("can_run_on", &can_run_on);
  module.def("dtype_of", [](nb::handle array) { return describe(array, Detail::type).dtype; });
  module.def("rank_of",
             [](nb::handle array) { return describe(array, Detail::type).shape.size(); });
  module.def("shape_of",
             [](nb::handle array) { return to_tuple(describe(array, Detail::shape).shape); });
  module.def("byte_strides_of", [](nb::handle array) {
    return to_tuple(describe(array, Detail::strides).byte_strides);
  });
}

}  // namespace anystride::python
