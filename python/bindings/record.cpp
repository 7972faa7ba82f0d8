#include <algorithm>
#include <utility>

#include "trace.h"

namespace anystride::python {
namespace {

bool is_sequence(nb::handle object) {
  PyObject* const pointer = object.ptr();
  return PyTuple_CheckExact(pointer) || PyList_CheckExact(pointer) ||
         (PyTuple_Check(pointer) && nb::hasattr(object.type(), "_make"));
}

bool is_container(nb::handle object) {
  return is_sequence(object) || PyDict_CheckExact(object.ptr());
}

nb::object tuple_of_items(nb::handle container) {
  if (!PyDict_Check(container.ptr())) return checked(PySequence_Tuple(container.ptr()));
  return checked(PySequence_Tuple(container.attr("values")().ptr()));
}

/// Makes a container like this one from a tuple of items. Null for a tuple.
nb::object recipe_for(nb::handle container) {
  if (PyTuple_CheckExact(container.ptr())) return {};
  return from_package("_kinds", "recipe_for")(container);
}

/// Replaces the arrays and numbers among a call's arguments with proxies.
class Wrapper {
 public:
  /// Numbers stay as they are unless there is a `probe`, since a function with side effects could
  /// store their proxies.
  Wrapper(Trace& trace, const Probe* probe) : trace_(trace), probe_(probe) {}

  nb::object wrap(nb::handle object, std::optional<int> slot, int depth = 0,
                  bool in_mutable = false) {
    const Kind kind = kind_of(object);
    // The function mode sees work on any tensor, so lists and dicts of them can stay themselves.
    if (kind == Kind::torch && in_mutable) return nb::borrow(object);
    if (is_array(kind)) return wrap_array(object);
    if (probe_ != nullptr && slot && probe_->steps()[*slot].check == Check::number) {
      return trace_.number_proxy(*slot);
    }
    constexpr int max_depth = 4;
    if (depth == max_depth || !is_container(object)) return nb::borrow(object);
    return wrap_container(object, slot, depth, in_mutable);
  }

  nb::list arrays() const {
    nb::list arrays;
    for (const auto& [array, proxy] : arrays_) arrays.append(array);
    return arrays;
  }

  /// The function saw copies of some lists and dicts, so changes to them would be lost.
  void check_copies_unchanged() const {
    for (const auto& [copy, items] : copies_) {
      const nb::object now = tuple_of_items(copy);
      if (!std::equal(now.begin(), now.end(), items.begin(), items.end(),
                      [](nb::handle a, nb::handle b) { return a.is(b); })) {
        refuse("a fused function cannot change a " + python::class_name(copy) +
               " of NumPy or CuPy arrays; return the new values instead");
      }
    }
  }

 private:
  nb::object wrap_array(nb::handle array) {
    for (const auto& [wrapped, proxy] : arrays_) {
      if (wrapped.is(array)) return proxy;
    }
    // Before the function runs, since a diverted call runs it too.
    if (kind_of(array) == Kind::torch) {
      call(arrays_of(Library::torch).adapter().attr("check_has_memory"), array);
    }
    return arrays_.emplace_back(array, trace_.array_proxy(array)).second;
  }

  nb::object wrap_container(nb::handle container, std::optional<int> slot, int depth,
                            bool in_mutable) {
    const bool is_tuple = PyTuple_Check(container.ptr());
    const nb::object items = tuple_of_items(container);
    const Py_ssize_t count = PyTuple_GET_SIZE(items.ptr());
    const nb::object wrapped = checked(PyTuple_New(count));
    bool changed = false;
    for (Py_ssize_t i = 0; i < count; ++i) {
      const nb::handle item = PyTuple_GET_ITEM(items.ptr(), i);
      const std::optional<int> item_slot =
          is_tuple && slot && probe_ != nullptr ? probe_->item_slot(*slot, i) : std::nullopt;
      nb::object replacement = wrap(item, item_slot, depth + 1, in_mutable || !is_tuple);
      changed |= !replacement.is(item);
      PyTuple_SET_ITEM(wrapped.ptr(), i, replacement.release().ptr());
    }
    if (!changed) return nb::borrow(container);
    const nb::object recipe = recipe_for(container);
    nb::object copy = recipe.is_valid() ? call(recipe, wrapped) : wrapped;
    if (!is_tuple) copies_.emplace_back(copy, wrapped);
    return copy;
  }

  Trace& trace_;
  const Probe* probe_;
  std::vector<std::pair<nb::handle, nb::object>> arrays_;
  std::vector<std::pair<nb::object, nb::object>> copies_;
};

/// Keeps `anystride._torch.mode` on PyTorch's stack, to see work on tensors that are not proxies.
class FunctionMode {
 public:
  FunctionMode(std::optional<Library> library, Frame& frame) {
    if (library ? *library != Library::torch : !torch_is_loaded()) return;
    if (!pop_.is_valid()) {
      const nb::handle adapter = arrays_of(Library::torch).adapter();
      push_ = immortal(adapter.attr("push_mode"));
      pop_ = immortal(adapter.attr("pop_mode"));
    }
    // The settings are those of the call, whatever the function switches on or off inside.
    frame.torch_settings();
    call(push_);
    pushed_ = true;
  }
  FunctionMode(const FunctionMode&) = delete;
  ~FunctionMode() {
    if (pushed_) call_in_destructor(pop_);
  }

 private:
  static bool torch_is_loaded() { return is_true(from_package("_kinds", "torch_is_usable")()); }

  static inline nb::handle push_;
  static inline nb::handle pop_;
  bool pushed_ = false;
};

Output output_for(nb::handle object, Trace& trace) {
  const Proxy* const proxy = Proxy::of(object);
  if (proxy != nullptr ? proxy->slot < 0 : is_array(kind_of(object))) {
    return {.form = Output::Form::result, .index = trace.add_result(object)};
  }
  if (proxy != nullptr || !is_container(object)) {
    if (proxy == nullptr && !object.is_none() && !is_number(kind_of(object)) &&
        !is_true(from_package("_kinds", "is_constant")(object))) {
      trace.require_retrace("it returns a " + python::class_name(object));
    }
    return {.form = Output::Form::slot, .index = trace.slot_of_value(object)};
  }
  Output output{.form = Output::Form::container, .recipe = recipe_for(object)};
  for (const nb::handle item : tuple_of_items(object))
    output.items.push_back(output_for(item, trace));
  return output;
}

Output call_on_proxies(Trace& trace, Frame& frame, const Signature& signature,
                       const Probe* number_probe) {
  const std::size_t count =
      signature.positional + (signature.keywords.is_valid() ? nb::len(signature.keywords) : 0);
  Wrapper wrapper(trace, number_probe);
  const nb::object arguments = checked(PyTuple_New(static_cast<Py_ssize_t>(count)));
  for (std::size_t i = 0; i < count; ++i) {
    const int slot = static_cast<int>(i) + 1;
    PyTuple_SET_ITEM(arguments.ptr(), i, wrapper.wrap(frame.slots[slot], slot).release().ptr());
  }
  const FunctionMode mode(trace.library(), frame);

  nb::object function = frame.slots[0];
  if (frame.habits.uses_numpy || trace.library().value_or(Library::torch) != Library::torch) {
    function =
        nb::module_::import_("functools")
            .attr("partial")(from_package("_numpy.tracing", "run"), function, wrapper.arrays());
  }

  const Trace::Activation activation(&trace);
  const nb::object returned = checked(taking_gil(PyObject_Vectorcall, function.ptr(),
                                                 PySequence_Fast_ITEMS(arguments.ptr()),
                                                 signature.positional, signature.keywords.ptr()));
  if (!trace.refusal.empty()) {
    PyErr_SetString(from_package("_errors", "FusionError").ptr(), trace.refusal.c_str());
    throw nb::python_error();
  }
  wrapper.check_copies_unchanged();
  return output_for(returned, trace);
}

Recording record_once(Frame& frame, const Signature& signature, const Probe* probe,
                      const Options& options, bool proxy_numbers) {
  const auto trace = std::make_shared<Trace>(frame, probe, options);
  Output output = call_on_proxies(*trace, frame, signature, proxy_numbers ? probe : nullptr);

  // Each proxy shares the trace. One that only a dead cycle holds has not escaped.
  if (trace.use_count() > 1) PyGC_Collect();
  if (trace.use_count() > 1) {
    refuse(
        "the function keeps a traced array, which holds no data, in an attribute, a global or an "
        "object that it returns; return the array itself, or in a tuple, list or dict");
  }
  return trace->finish(std::move(output));
}

}  // namespace

Recording record(Frame& frame, const Signature& signature, const Probe* probe,
                 const Options& options) {
  if (probe != nullptr && std::ranges::contains(probe->steps(), Check::number, &ProbeStep::check)) {
    // Some code accepts only real numbers. A probed function is pure, so it may run twice.
    try {
      frame.slots.resize(probe->steps().size());
      return record_once(frame, signature, probe, options, true);
    } catch (const nb::python_error& error) {
      if (!error.matches(PyExc_Exception)) throw;
    }
  }
  if (probe != nullptr) frame.slots.resize(probe->steps().size());
  return record_once(frame, signature, probe, options, false);
}

}  // namespace anystride::python
