#include <cxxabi.h>
#include <nanobind/nanobind.h>
#include <structmember.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <memory>
#include <new>
#include <utility>

#include "bindings.h"
#include "trace_cache.h"

// The base class of fused functions. It is written against Python's C API because nanobind's
// classes cannot take a vectorcall, without which each call would build a tuple and a dict.

namespace anystride::python {
namespace {

struct Dispatcher {
  PyObject head;
  vectorcallfunc vectorcall;
  PyObject* function;
  PyObject* bind;     ///< Makes a method from the dispatcher and an instance. None if it is none.
  TraceCache* cache;  ///< Owned.
  bool handles_out;   ///< False if `out` is a parameter of the function itself.

  static Dispatcher& of(PyObject* object) { return *reinterpret_cast<Dispatcher*>(object); }
};

/// Runs `body`, and turns a C++ exception into a Python error.
template <class Body>
PyObject* guarded(Body body) noexcept {
  try {
    return body().release().ptr();
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const nb::builtin_exception& error) {
    PyErr_SetString(PyExc_TypeError, error.what());
  } catch (const std::invalid_argument& error) {
    PyErr_SetString(PyExc_ValueError, error.what());
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  } catch (const abi::__forced_unwind&) {
    wait_for_exit();
  }
  return nullptr;
}

/// One call's arguments, with `out=` set aside.
struct Invocation {
  const std::unique_ptr<Frame, Frame::Recycle> owned_frame = Frame::take();
  Frame& frame = *owned_frame;
  Signature signature;
  nb::handle out;

  Invocation(const Dispatcher& dispatcher, PyObject* const* arguments, std::size_t positional,
             PyObject* keywords) {
    if (dispatcher.cache == nullptr) throw nb::type_error("this fused function is not initialised");
    frame.slots.push_back(nb::borrow(dispatcher.function));
    for (std::size_t i = 0; i < positional; ++i) frame.slots.push_back(nb::borrow(arguments[i]));
    signature.positional = positional;
    if (keywords != nullptr) add_keywords(keywords, arguments + positional, dispatcher.handles_out);
  }

 private:
  void add_keywords(PyObject* names, PyObject* const* values, bool handles_out) {
    const Py_ssize_t count = PyTuple_GET_SIZE(names);
    Py_ssize_t out_index = -1;
    for (Py_ssize_t i = 0; i < count; ++i) {
      if (handles_out && PyUnicode_CompareWithASCIIString(PyTuple_GET_ITEM(names, i), "out") == 0) {
        out_index = i;
        if (values[i] != Py_None) out = values[i];
      } else {
        frame.slots.push_back(nb::borrow(values[i]));
      }
    }
    if (out_index < 0 && count > 0) {
      signature.keywords = nb::borrow(names);
    } else if (count > 1) {
      signature.keywords = checked(PyTuple_GetSlice(names, 0, out_index)) +
                           checked(PyTuple_GetSlice(names, out_index + 1, count));
    }
  }
};

/// Inside another fused function, the function's ops join that one's graph.
nb::object call_inline(const Invocation& invocation) {
  const Slots& slots = invocation.frame.slots;
  std::vector<PyObject*> arguments;
  arguments.reserve(slots.size());
  for (const nb::object& object : slots) arguments.push_back(object.ptr());
  nb::object result =
      checked(taking_gil(PyObject_Vectorcall, arguments[0], arguments.data() + 1,
                         invocation.signature.positional, invocation.signature.keywords.ptr()));
  if (!invocation.out.is_valid()) return result;
  return from_package("_graph", "write_out")(invocation.out, result);
}

template <class Use>
nb::object with_recording(const Dispatcher& dispatcher, Invocation& invocation, Use use) {
  Frame& frame = invocation.frame;
  const std::size_t given = frame.slots.size();
  const auto recording = dispatcher.cache->resolve(frame, invocation.signature);
  try {
    return use(*recording);
  } catch (const std::invalid_argument&) {
    // The axis may have had no second half. Nothing was written, and the function is pure.
    if (!recording->trusts_halves) throw;
  }
  frame.slots.resize(given);
  frame.may_trust_halves = false;
  return use(*dispatcher.cache->resolve(frame, invocation.signature));
}

nb::object call_diverted(PyObject* self, PyObject* const* arguments, std::size_t positional,
                         PyObject* keywords) {
  nb::list args;
  nb::dict kwargs;
  for (std::size_t i = 0; i < positional; ++i) args.append(nb::handle(arguments[i]));
  for (Py_ssize_t i = 0; keywords != nullptr && i < PyTuple_GET_SIZE(keywords); ++i) {
    kwargs[nb::handle(PyTuple_GET_ITEM(keywords, i))] = nb::handle(arguments[positional + i]);
  }
  return from_package("_torch.diverted", "call")(nb::handle(self), nb::tuple(args), kwargs);
}

PyObject* vectorcall(PyObject* self, PyObject* const* arguments, std::size_t count,
                     PyObject* keywords) {
  return guarded([&] {
    const Dispatcher& dispatcher = Dispatcher::of(self);
    Invocation invocation(dispatcher, arguments, PyVectorcall_NARGS(count), keywords);
    if (Trace::active() != nullptr) return call_inline(invocation);
    try {
      return with_recording(dispatcher, invocation, [&](const Recording& recording) {
        return run(recording, invocation.frame, invocation.out);
      });
    } catch (const nb::python_error& error) {
      if (!error.matches(from_package("_errors", "Diversion"))) throw;
    }
    return call_diverted(self, arguments, PyVectorcall_NARGS(count), keywords);
  });
}

/// `_pointwise_operands(*args, **kwargs)` gives the arrays that the call would read. It gives None
/// if an element of a result depends on its position, on other positions or on a shape.
PyObject* pointwise_operands(PyObject* self, PyObject* const* arguments, Py_ssize_t count,
                             PyObject* keywords) {
  return guarded([&]() -> nb::object {
    const Dispatcher& dispatcher = Dispatcher::of(self);
    Invocation invocation(dispatcher, arguments, count, keywords);
    const auto recording = dispatcher.cache->resolve(invocation.frame, invocation.signature);
    const auto moves_elements = [](const Node& node) {
      return node.kind > NodeKind::detach || node.kind == NodeKind::arange ||
             node.kind == NodeKind::full || node.kind == NodeKind::bitcast;
    };
    if (!recording->function ||
        std::ranges::any_of(recording->function->graph().nodes, moves_elements)) {
      return nb::none();
    }
    nb::list operands;
    for (const Operand& operand : recording->operands) {
      if (!is_array(operand.kind)) continue;
      if (operand.detail >= Detail::shape) return nb::none();
      operands.append(invocation.frame.slots[operand.slot]);
    }
    return operands;
  });
}

/// `_explain(arch, *args, **kwargs)` gives the report, and why the call is retraced if it is.
PyObject* explain_call(PyObject* self, PyObject* const* arguments, Py_ssize_t count,
                       PyObject* keywords) {
  return guarded([&]() -> nb::object {
    if (count == 0) throw nb::type_error("expected an architecture");
    const Dispatcher& dispatcher = Dispatcher::of(self);
    Invocation invocation(dispatcher, arguments + 1, count - 1, keywords);
    const nb::str arch(nb::handle{arguments[0]});
    return with_recording(dispatcher, invocation, [&](const Recording& recording) -> nb::object {
      return nb::make_tuple(explain(recording, invocation.frame, invocation.out, arch.c_str()),
                            recording.retrace_reason.c_str());
    });
  });
}

/// `Dispatcher(function, rounding, tuning, handles_out, bind)`
int initialise(PyObject* self, PyObject* arguments, PyObject* /*keywords*/) {
  const nb::object done = nb::steal(guarded([&] {
    Dispatcher& dispatcher = Dispatcher::of(self);
    if (dispatcher.cache != nullptr) throw nb::type_error("this fused function is initialised");
    const nb::handle given = arguments;
    const Options options{.rounding = nb::cast<Rounding>(given[1]),
                          .tuning = nb::cast<Tuning>(given[2])};
    dispatcher.handles_out = nb::cast<bool>(given[3]);
    dispatcher.bind = nb::object(given[4]).release().ptr();
    dispatcher.function = nb::object(given[0]).release().ptr();
    dispatcher.cache = new TraceCache(options);
    return nb::none();
  }));
  return done.is_valid() ? 0 : -1;
}

PyObject* create(PyTypeObject* type, PyObject* /*arguments*/, PyObject* /*keywords*/) {
  // Before Python 3.12, a subclass does not inherit this flag.
  if (type->tp_call == PyVectorcall_Call) type->tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL;
  PyObject* const self = type->tp_alloc(type, 0);
  if (self != nullptr) Dispatcher::of(self).vectorcall = vectorcall;
  return self;
}

PyObject* get_method(PyObject* self, PyObject* instance, PyObject* /*owner*/) {
  PyObject* const bind = Dispatcher::of(self).bind;
  if (instance == nullptr || instance == Py_None || bind == nullptr || bind == Py_None) {
    return Py_NewRef(self);
  }
  return PyObject_CallFunctionObjArgs(bind, self, instance, nullptr);
}

int traverse(PyObject* self, visitproc visit, void* arg) {
  const Dispatcher& dispatcher = Dispatcher::of(self);
  Py_VISIT(Py_TYPE(self));
  Py_VISIT(dispatcher.function);
  Py_VISIT(dispatcher.bind);
  return dispatcher.cache != nullptr ? dispatcher.cache->traverse(visit, arg) : 0;
}

int clear(PyObject* self) {
  Dispatcher& dispatcher = Dispatcher::of(self);
  delete std::exchange(dispatcher.cache, nullptr);
  Py_CLEAR(dispatcher.function);
  Py_CLEAR(dispatcher.bind);
  return 0;
}

void destroy(PyObject* self) {
  PyTypeObject* const type = Py_TYPE(self);
  PyObject_GC_UnTrack(self);
  clear(self);
  type->tp_free(self);
  Py_DECREF(type);
}

template <class Target>
PyType_Slot slot(int id, Target* target) {
  return {id, reinterpret_cast<void*>(target)};
}

}  // namespace

std::shared_ptr<const Recording> trace_call(nb::handle fused, std::span<const nb::object> arguments,
                                            Frame& frame) {
  static const nb::handle type = immortal(from_package("_core", "Dispatcher"));
  if (!nb::isinstance(fused, type)) throw nb::type_error("expected a fused function");
  const Dispatcher& dispatcher = Dispatcher::of(fused.ptr());
  frame.slots.push_back(nb::borrow(dispatcher.function));
  for (const nb::object& argument : arguments) frame.slots.push_back(argument);
  frame.may_trust_halves = false;
  return dispatcher.cache->resolve(frame, {arguments.size(), {}});
}

void bind_dispatcher(nb::module_& module) {
  static std::array<PyMemberDef, 3> members{{
      {"__vectorcalloffset__", T_PYSSIZET, offsetof(Dispatcher, vectorcall), READONLY, nullptr},
      {"function", T_OBJECT_EX, offsetof(Dispatcher, function), READONLY, nullptr},
  }};
  static std::array<PyMethodDef, 3> methods{{
      {"_pointwise_operands",
       reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(pointwise_operands)),
       METH_FASTCALL | METH_KEYWORDS, nullptr},
      {"_explain", reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(explain_call)),
       METH_FASTCALL | METH_KEYWORDS, nullptr},
  }};
  std::array slots{
      slot(Py_tp_new, create),
      slot(Py_tp_init, initialise),
      slot(Py_tp_call, PyVectorcall_Call),
      slot(Py_tp_descr_get, get_method),
      slot(Py_tp_traverse, traverse),
      slot(Py_tp_clear, clear),
      slot(Py_tp_dealloc, destroy),
      slot(Py_tp_members, members.data()),
      slot(Py_tp_methods, methods.data()),
      PyType_Slot{},
  };
  PyType_Spec spec{
      .name = "anystride._core.Dispatcher",
      .basicsize = sizeof(Dispatcher),
      .itemsize = 0,
      .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC |
               Py_TPFLAGS_HAVE_VECTORCALL,
      .slots = slots.data(),
  };
  module.attr("Dispatcher") = checked(PyType_FromSpec(&spec));

  // What METH_COEXIST does for a C method. Assigning the attribute would replace the slot too.
  module.def("add_beside_slot",
             [](const nb::type_object& cls, const char* name, nb::handle method) {
               auto* const type = reinterpret_cast<PyTypeObject*>(cls.ptr());
               nb::borrow<nb::dict>(type->tp_dict)[name] = method;
               PyType_Modified(type);
             });
}

}  // namespace anystride::python
