#include "trace.h"

#include <algorithm>
#include <utility>

namespace anystride::python {
namespace {

thread_local Trace* active_trace = nullptr;
/// Over all threads. While there are none, a call need not look up its thread's trace.
int activations = 0;

constexpr const char* outlived =
    "this value belongs to another call of a fused function, or to another thread; return it from "
    "that function instead of keeping it";

/// Above what the core accepts, which learns of a graph only after a runaway loop has ended.
constexpr std::size_t max_nodes = 16384;

constexpr std::string_view returning = "return";

constexpr std::array library_names = {"PyTorch", "NumPy", "CuPy"};

/// Whether a dtype or a rank may follow from the extents of the operands.
bool type_depends_on_shape(const Graph& graph) {
  return std::ranges::any_of(graph.nodes,
                             [](const Node& node) { return node.kind == NodeKind::squeeze; });
}

}  // namespace

Proxy* Proxy::of(nb::handle object) {
  static auto* const type = reinterpret_cast<PyTypeObject*>(nb::type<Proxy>().ptr());
  return PyObject_TypeCheck(object.ptr(), type) ? nb::inst_ptr<Proxy>(object) : nullptr;
}

nb::object Proxy::make(nb::handle type, Proxy proxy) {
  nb::object object = nb::inst_alloc(type);
  new (nb::inst_ptr<Proxy>(object)) Proxy(std::move(proxy));
  nb::inst_mark_ready(object);
  return object;
}

Trace* Trace::active() { return activations > 0 ? active_trace : nullptr; }

Trace::Activation::Activation(Trace* trace) : previous_(std::exchange(active_trace, trace)) {
  ++activations;
}

Trace::Activation::~Activation() {
  active_trace = previous_;
  --activations;
}

Trace& Trace::current() {
  if (active_trace == nullptr) refuse(outlived);
  return *active_trace;
}

const Proxy* Trace::own_proxy(nb::handle object) const {
  const Proxy* const proxy = Proxy::of(object);
  if (proxy != nullptr && proxy->trace.get() != this) refuse(outlived);
  return proxy;
}

void Trace::meet(Kind kind) {
  if (!library_) library_ = library_of(kind);
}

nb::object Trace::array_proxy(nb::handle array, bool detached) {
  const Kind kind = kind_of(array);
  meet(kind);
  return Proxy::make(
      arrays_of(library_of(kind)).proxy_type(),
      {.trace = shared_from_this(), .value = nb::borrow(array), .detached = detached});
}

nb::object Trace::number_proxy(int slot) {
  static nb::handle type;
  if (!type.is_valid()) type = immortal(from_package("_numbers", "Number"));
  proxied_slots_.push_back(slot);
  return Proxy::make(type,
                     {.trace = shared_from_this(), .slot = slot, .value = frame_.slots[slot]});
}

void Trace::require_retrace(const std::string& reason) {
  if (recording_.retrace_reason.empty()) recording_.retrace_reason = reason;
}

int Trace::slot_of_value(nb::handle object) {
  if (const Proxy* const proxy = own_proxy(object)) return proxy->slot;
  frame_.slots.push_back(nb::borrow(object));
  if (probe_ != nullptr) recording_.computations.push_back({.value = nb::borrow(object)});
  return static_cast<int>(frame_.slots.size()) - 1;
}

int Trace::slot_of_array(nb::handle array) {
  const auto found =
      std::ranges::find_if(frame_.slots, [&](const nb::object& held) { return held.is(array); });
  if (found != frame_.slots.end()) return static_cast<int>(found - frame_.slots.begin());
  if (probe_ != nullptr) require_retrace("it uses an array that is made outside the fused kernel");
  return slot_of_value(array);
}

int Trace::operand_for(int slot, Kind kind) {
  std::vector<Operand>& operands = recording_.operands;
  const auto found = std::ranges::find(operands, slot, &Operand::slot);
  const auto position = found - operands.begin();
  if (found == operands.end()) {
    operands.push_back({.slot = slot, .kind = kind});
    operand_nodes_.push_back(graph_.add({.kind = NodeKind::argument, .integers = {position}}));
  }
  return static_cast<int>(position);
}

int Trace::array_operand(nb::handle array, Kind kind) {
  meet(kind);
  if (library_of(kind) != *library_) {
    const std::string message = std::string("cannot mix arrays of ") +
                                library_names[static_cast<int>(*library_)] + " and " +
                                library_names[static_cast<int>(kind)] + " in one call";
    throw nb::type_error(message.c_str());
  }
  return operand_for(slot_of_array(array), kind);
}

int Trace::node_of(nb::handle object, std::string_view use) {
  const Proxy* const proxy = own_proxy(object);
  if (proxy != nullptr && proxy->node >= 0) return proxy->node;

  const nb::handle value = Proxy::value_of(object);
  const Kind kind = kind_of(value);
  if (is_number(kind)) return operand_nodes_[operand_for(slot_of_value(object), kind)];
  if (!is_array(kind)) {
    const std::string message =
        std::string(use) + ": expected an array or a number, but got " + class_name(value);
    throw nb::type_error(message.c_str());
  }

  if (kind != Kind::torch && proxy == nullptr && use != returning) {
    return operand_nodes_[array_operand(from_package("_numpy.tracing", "snapshot")(value), kind)];
  }
  const int position = array_operand(value, kind);
  Operand& operand = recording_.operands[position];
  if (proxy != nullptr && proxy->detached) {
    operand.detached = true;
    return graph_.add({.kind = NodeKind::detach, .inputs = {operand_nodes_[position]}});
  }
  if (kind == Kind::torch && !operand.differentiated) {
    operand.differentiated = arrays_of(Library::torch).grad_enabled();
  }
  return operand_nodes_[position];
}

bool Trace::is_written(nb::handle array) {
  return std::ranges::any_of(graph_.nodes, [&](const Node& node) {
    if (node.kind != NodeKind::assign) return false;
    const std::optional<int> position = describe_node(node.inputs.at(0), Detail::strides).argument;
    return position && frame_.slots[recording_.operands[*position].slot].is(array);
  });
}

bool Trace::trust_halves(nb::handle array, std::int64_t axis) {
  if (probe_ == nullptr || !frame_.may_trust_halves) return false;
  const Dims shape = describe(array, Detail::none).shape;
  if (axis < 0) axis += shape.size();
  if (axis < 0 || axis >= shape.size() || shape[axis] == 1) return false;
  recording_.trusts_halves = true;
  return true;
}

bool Trace::is_op_result(nb::handle array) const {
  const Proxy* const proxy = own_proxy(array);
  return proxy != nullptr && proxy->node >= 0 && graph_.nodes[proxy->node].kind == NodeKind::op;
}

nb::object Trace::keep_identity(nb::handle array, nb::object converted) {
  if (!frame_.habits.tests_identity) return converted;
  const ArrayInfo before = describe(array, Detail::strides);
  const ArrayInfo after = describe(converted, Detail::strides);
  if (before.dtype != after.dtype || before.byte_strides != after.byte_strides ||
      (*library_ == Library::numpy && before.shape.empty() && is_op_result(array))) {
    return converted;
  }
  // A cast to a computed array's own dtype still rounds.
  Proxy* const proxy = Proxy::of(array);
  if (proxy != nullptr && proxy->node >= 0) proxy->node = Proxy::of(converted)->node;
  return nb::borrow(array);
}

Library Trace::required_library() const {
  if (!library_) throw nb::type_error("expected an array among the operands, but got only numbers");
  return *library_;
}

nb::object Trace::add(Node node) {
  if (graph_.nodes.size() >= max_nodes) {
    throw std::invalid_argument("fuse: the function is past the limit of " +
                                std::to_string(max_nodes) + " operands, ops and views");
  }
  if (has_copies_for_views_ && node.kind == NodeKind::assign &&
      !describe_node(node.inputs.at(0), Detail::strides).argument) {
    refuse("cannot write to a computed array after viewing the parts of a computed complex array");
  }
  const Arrays& arrays = arrays_of(required_library());
  node.no_grad = library_ == Library::torch && !arrays.grad_enabled();
  return Proxy::make(arrays.proxy_type(),
                     {.trace = shared_from_this(), .node = graph_.add(std::move(node))});
}

Options Trace::options() {
  options_.library = *library_;
  options_.default_float =
      *library_ == Library::torch ? frame_.torch_settings().default_float : DType::float64;
  return options_;
}

const std::vector<Argument>& Trace::read_operands() {
  const Activation untraced(nullptr);
  return frame_.read(recording_.operands, *library_);
}

ArrayInfo Trace::describe_node(int node, Detail detail) {
  if (type_depends_on_shape(graph_)) detail = std::max(detail, Detail::shape);
  for (Operand& operand : recording_.operands) operand.detail = std::max(operand.detail, detail);
  if (!inspector_) inspector_.emplace(options());
  return inspector_->describe(graph_, read_operands(), node);
}

bool Trace::may_copy_for_view(nb::handle array) {
  // Strides decide whether a reshape of an argument is a view.
  if (describe(array, Detail::strides).argument) return false;
  has_copies_for_views_ = true;
  return true;
}

ArrayInfo Trace::describe(nb::handle array, Detail detail) {
  const Proxy* const proxy = own_proxy(array);
  if (proxy != nullptr && proxy->node >= 0) return describe_node(proxy->node, detail);

  const nb::handle value = Proxy::value_of(array);
  const Kind kind = kind_of(value);
  if (!is_array(kind)) {
    throw nb::type_error(("expected an array, but got " + class_name(value)).c_str());
  }
  const int position = array_operand(value, kind);
  Operand& operand = recording_.operands[position];
  operand.detail = std::max(operand.detail, detail);
  const View& view = std::get<View>(read_operands()[position]);
  return {view.dtype, view.shape, view.byte_strides, position};
}

std::optional<Device> Trace::device_so_far() {
  if (!library_) return std::nullopt;
  std::optional<Device> device;
  const std::vector<Argument>& arguments = read_operands();
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const auto* const view = std::get_if<View>(&arguments[i]);
    if (view == nullptr) continue;
    recording_.operands[i].detail = std::max(recording_.operands[i].detail, Detail::type);
    if (!device || device->kind == DeviceKind::cpu) device = view->device;
  }
  return device;
}

Device Trace::device_of(nb::handle array) {
  const Proxy* const proxy = own_proxy(array);
  if (proxy != nullptr && proxy->node >= 0) return device_so_far().value_or(Device::cpu());
  const int position = *describe(array, Detail::type).argument;
  return std::get<View>(frame_.arguments()[position]).device;
}

std::optional<Device> Trace::device() {
  if (!device_so_far()) {
    const auto first = std::ranges::find_if(
        frame_.slots, [](const nb::object& held) { return kind_of(held) == Kind::torch; });
    if (first != frame_.slots.end()) describe(nb::object(*first), Detail::type);
  }
  return device_so_far();
}

int Trace::compute(nb::handle function, std::span<PyObject* const> inputs) {
  if (inputs.size() > max_arity) throw std::invalid_argument("too many numbers for one operation");
  Computation computation{.function = nb::borrow(function)};
  std::array<PyObject*, max_arity> values{};
  for (PyObject* const input : inputs) {
    const int slot = slot_of_value(input);
    if (slot < 0) throw nb::type_error("expected a number, but got an array");
    values[computation.inputs.size()] = frame_.slots[slot].ptr();
    computation.inputs.push_back(slot);
  }
  computation.value = checked(
      taking_gil(PyObject_Vectorcall, function.ptr(), values.data(), inputs.size(), nullptr));
  frame_.slots.push_back(computation.value);
  recording_.computations.push_back(std::move(computation));
  return static_cast<int>(frame_.slots.size()) - 1;
}

nb::object Trace::force(int slot) {
  return recording_.values.emplace_back(slot, frame_.slots[slot]).second;
}

int Trace::add_result(nb::handle array) {
  const int node = node_of(array, returning);
  const auto found = std::ranges::find(graph_.results, node);
  const auto index = static_cast<int>(found - graph_.results.begin());
  if (found == graph_.results.end()) graph_.results.push_back(node);
  return index;
}

Recording Trace::finish(Output output) {
  recording_.output = std::move(output);
  if (library_) {
    recording_.library = *library_;
    if (*library_ == Library::torch) recording_.settings = frame_.torch_settings();
    read_operands();
    const bool writes = std::ranges::contains(graph_.nodes, NodeKind::assign, &Node::kind);
    if (writes || !graph_.results.empty()) {
      recording_.function = function_for(std::move(graph_), options());
    }
  }
  if (probe_ == nullptr) return std::move(recording_);

  recording_.aliases = probe_->aliases(frame_.slots);
  for (int slot = 0; std::cmp_less(slot, probe_->steps().size()); ++slot) {
    const bool proxied = std::ranges::contains(proxied_slots_, slot);
    if (probe_->steps()[slot].check == Check::number && !proxied) force(slot);
  }
  if (std::ranges::any_of(recording_.operands,
                          [](const Operand& operand) { return operand.detail != Detail::none; })) {
    recording_.seen = frame_.arguments();
  }
  return std::move(recording_);
}

}  // namespace anystride::python
