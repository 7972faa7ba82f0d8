#pragma once

#include <nanobind/nanobind.h>
#include <unistd.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <type_traits>

#include "anystride/dims.h"

// Small helpers for Python objects. All of the bindings' state is guarded by the GIL.

namespace anystride::python {

namespace nb = nanobind;

/// Takes a new reference from the C API, or throws the error that came in its place.
inline nb::object checked(PyObject* object) {
  if (object == nullptr) throw nb::python_error();
  return nb::steal(object);
}

/// An object for a static variable, which would otherwise be released after the interpreter.
inline nb::handle immortal(nb::object object) { return object.release(); }

inline nb::handle interned(const char* text) { return PyUnicode_InternFromString(text); }

/// At exit, Python before 3.14 unwinds a daemon thread that asks for the GIL. Destructors would
/// then run without it, so the thread stops here instead, as it does in 3.14.
[[noreturn]] inline void wait_for_exit() {
  while (true) pause();
}

/// Calls a function of the C API that may ask for the GIL.
template <class Result, class... Parameters>
Result taking_gil(Result (*function)(Parameters...),
                  std::type_identity_t<Parameters>... arguments) noexcept {
  try {
    return function(arguments...);
  } catch (...) {
    wait_for_exit();
  }
}

/// Lets other threads run for a scope.
class GilRelease {
 public:
  GilRelease() = default;
  GilRelease(const GilRelease&) = delete;
  ~GilRelease() { taking_gil(PyEval_RestoreThread, state_); }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

/// A call with none of nanobind's argument conversion.
template <class... Handles>
nb::object call(nb::handle function, const Handles&... arguments) {
  PyObject* stack[] = {nullptr, arguments.ptr()...};
  return checked(taking_gil(PyObject_Vectorcall, function.ptr(), stack + 1,
                            sizeof...(arguments) | PY_VECTORCALL_ARGUMENTS_OFFSET, nullptr));
}

template <class... Handles>
void call_in_destructor(nb::handle function, const Handles&... arguments) noexcept {
  try {
    call(function, arguments...);
  } catch (nb::python_error& error) {
    error.discard_as_unraisable(function);
  }
}

inline bool is_true(const nb::object& object) { return object.ptr() == Py_True; }

inline nb::object to_tuple(const Dims& dims, std::int64_t unit = 1) {
  nb::object tuple = checked(PyTuple_New(dims.size()));
  for (int axis = 0; axis < dims.size(); ++axis) {
    PyTuple_SET_ITEM(tuple.ptr(), axis, nb::int_(dims[axis] / unit).release().ptr());
  }
  return tuple;
}

inline std::string class_name(nb::handle object) { return Py_TYPE(object.ptr())->tp_name; }

/// Something that the package's Python half defines, such as ("_errors", "FusionError").
inline nb::object from_package(const std::string& module, const char* name) {
  return nb::module_::import_(("anystride." + module).c_str()).attr(name);
}

/// Raises FusionError, with the line of the user's code that is running.
[[noreturn]] inline void refuse(const std::string& message) {
  from_package("_errors", "refuse")(message.c_str());
  throw nb::python_error();
}

}  // namespace anystride::python
