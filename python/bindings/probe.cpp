#include "probe.h"

#include <algorithm>
#include <utility>

#include "arrays.h"

namespace anystride::python {
namespace {

PyObject* variable_of(PyObject* function, PyObject* name) {
  PyObject* value = PyDict_GetItem(PyFunction_GET_GLOBALS(function), name);
  if (value == nullptr) value = PyDict_GetItem(PyEval_GetBuiltins(), name);
  return Py_XNewRef(value);
}

/// A new reference or null. Earlier steps have checked the parent's type, and a function's code.
PyObject* fetch(const ProbeStep& step, PyObject* parent) {
  PyObject* const key = step.key.ptr();
  switch (step.fetch) {
    case Fetch::given:
    case Fetch::constant:
      return Py_NewRef(key);
    case Fetch::attribute:
      return PyObject_GetAttr(parent, key);
    case Fetch::item:
      return PyObject_GetItem(parent, key);
    case Fetch::length:
      return PyLong_FromSsize_t(PyObject_Length(parent));
    case Fetch::keys:
      return PySequence_Tuple(parent);
    case Fetch::code:
      return Py_NewRef(PyFunction_GET_CODE(parent));
    case Fetch::variable:
      return variable_of(parent, key);
    case Fetch::cell:
      return PyCell_Get(PyTuple_GET_ITEM(PyFunction_GET_CLOSURE(parent), PyLong_AsLong(key)));
  }
  return nullptr;
}

bool passes(const ProbeStep& step, nb::handle object, const Slots& slots) {
  if (step.check == Check::slot) return object.is(slots[nb::cast<int>(step.expected)]);
  if (step.check == Check::same) return object.is(step.expected);
  if (step.check == Check::equal) return same_value(object, step.expected);
  return object.type().is(step.expected);
}

}  // namespace

bool same_value(nb::handle a, nb::handle b) {
  if (a.is(b)) return true;
  if (!a.type().is(b.type())) return false;
  if (PyFloat_Check(a.ptr()) || PyComplex_Check(a.ptr())) return to_scalar(a) == to_scalar(b);
  if (PyTuple_Check(a.ptr())) {
    const auto first = nb::borrow<nb::tuple>(a);
    const auto second = nb::borrow<nb::tuple>(b);
    return std::equal(first.begin(), first.end(), second.begin(), second.end(), same_value);
  }
  // Ranges are equal whenever their items are.
  if (PyRange_Check(a.ptr())) return nb::repr(a).equal(nb::repr(b));
  if (kind_of(a) == Kind::numpy_scalar) return a.attr("tobytes")().equal(b.attr("tobytes")());
  return a.equal(b);
}

Probe::Probe(nb::handle steps) {
  for (const nb::handle step : steps) {
    const auto check = nb::cast<Check>(step[3]);
    if (check == Check::object || check == Check::array) {
      identity_slots_.push_back(static_cast<int>(steps_.size()));
    }
    steps_.push_back({nb::cast<Fetch>(step[0]), nb::cast<int>(step[1]), step[2], check, step[4]});
  }
}

bool Probe::matches(Slots& slots) const {
  for (std::size_t slot = 0; slot < steps_.size(); ++slot) {
    const ProbeStep& step = steps_[slot];
    if (step.fetch != Fetch::given) {
      PyObject* const object = fetch(step, slots[step.parent].ptr());
      if (object == nullptr) {
        PyErr_Clear();
        return false;
      }
      slots.push_back(nb::steal(object));
    }
    if (!passes(step, slots[slot], slots)) return false;
  }
  return true;
}

int Probe::first_alias(const Slots& slots, int slot) const {
  for (const int earlier : identity_slots_) {
    if (slots[earlier].is(slots[slot])) return earlier;
  }
  return slot;
}

std::vector<int> Probe::aliases(const Slots& slots) const {
  std::vector<int> firsts;
  firsts.reserve(identity_slots_.size());
  for (const int slot : identity_slots_) firsts.push_back(first_alias(slots, slot));
  return firsts;
}

bool Probe::has_aliases(const Slots& slots, const std::vector<int>& aliases) const {
  for (std::size_t i = 1; i < identity_slots_.size(); ++i) {
    if (first_alias(slots, identity_slots_[i]) != aliases[i]) return false;
  }
  return true;
}

std::optional<int> Probe::item_slot(int parent, Py_ssize_t index) const {
  for (int slot = 0; std::cmp_less(slot, steps_.size()); ++slot) {
    const ProbeStep& step = steps_[slot];
    if (step.fetch == Fetch::item && step.parent == parent && step.key.equal(nb::int_(index))) {
      return slot;
    }
  }
  return std::nullopt;
}

}  // namespace anystride::python
