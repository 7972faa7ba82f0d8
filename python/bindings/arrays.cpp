#include "arrays.h"

#include <array>
#include <unordered_map>
#include <utility>

namespace anystride::python {
namespace {

[[gnu::noinline]] std::unique_ptr<Arrays> load(Library library) {
  const auto adapter = [](const char* name) { return nb::module_::import_(name); };
  if (library == Library::torch) return make_torch_arrays(adapter("anystride._torch.adapter"));
  if (library == Library::numpy) return make_numpy_arrays(adapter("anystride._numpy.adapter"));
  return std::make_unique<Arrays>(adapter("anystride._numpy.cupy_adapter"));
}

}  // namespace

Kind kind_of(nb::handle object) {
  PyObject* const pointer = object.ptr();
  if (PyFloat_CheckExact(pointer) || PyLong_CheckExact(pointer)) return Kind::number;

  // Holds each type, so that no other takes its address.
  static auto& kinds = *new std::unordered_map<PyObject*, std::pair<nb::object, Kind>>;
  const nb::handle type = object.type();
  if (const auto found = kinds.find(type.ptr()); found != kinds.end()) return found->second.second;

  constexpr std::size_t capacity = 1024;
  const auto kind = nb::cast<Kind>(from_package("_kinds", "classify")(type));
  if (kinds.size() >= capacity) std::exchange(kinds, {});
  kinds.try_emplace(type.ptr(), nb::borrow(type), kind);
  return kind;
}

const Arrays& arrays_of(Library library) {
  static std::array<const Arrays*, 3> loaded{};
  const Arrays*& arrays = loaded[static_cast<int>(library)];
  if (arrays == nullptr) arrays = load(library).release();
  return *arrays;
}

Arrays::Arrays(nb::object adapter)
    : adapter_(std::move(adapter)), proxy_type_(adapter_.attr("PROXY_TYPE")) {}

void Arrays::read(nb::handle array, View& view) const {
  const nb::object fields = adapter_.attr("read")(array);
  view.data = reinterpret_cast<void*>(nb::cast<std::uintptr_t>(fields[0]));
  view.dtype = nb::cast<DType>(fields[1]);
  view.shape = to_dims(fields[2]);
  view.byte_strides = to_dims(fields[3]);
  view.device = {nb::cast<bool>(fields[5]) ? DeviceKind::hip : DeviceKind::cuda,
                 nb::cast<int>(fields[4])};
  view.writable = true;
}

nb::object Arrays::allocate(const ArrayInfo& info, Device device, void*& data) const {
  const nb::object fields = adapter_.attr("allocate")(
      dtype_object(info.dtype), to_tuple(info.shape), to_tuple(info.byte_strides), device.index);
  data = reinterpret_cast<void*>(nb::cast<std::uintptr_t>(fields[1]));
  return fields[0];
}

Stream Arrays::current_stream(Device device) const {
  const nb::object address = adapter_.attr("current_stream")(device.index);
  return reinterpret_cast<Stream>(nb::cast<std::uintptr_t>(address));
}

nb::object Arrays::alias(nb::handle array, const ArrayInfo& info) const {
  return adapter_.attr("alias")(array, dtype_object(info.dtype), to_tuple(info.shape),
                                to_tuple(info.byte_strides), info.byte_offset);
}

nb::object Arrays::dtype_object(DType dtype) const {
  nb::object& object = dtype_objects_[static_cast<int>(dtype)];
  if (!object.is_valid()) object = adapter_.attr("dtype_object")(dtype);
  return object;
}

Scalar to_scalar(nb::handle number) {
  PyObject* const object = number.ptr();
  if (PyFloat_Check(object)) return PyFloat_AS_DOUBLE(object);
  if (PyBool_Check(object)) return object == Py_True;
  if (PyComplex_Check(object)) {
    return std::complex(PyComplex_RealAsDouble(object), PyComplex_ImagAsDouble(object));
  }
  int overflow = 0;
  const std::int64_t value = PyLong_AsLongLongAndOverflow(object, &overflow);
  if (overflow == 0) {
    if (value == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
    return value;
  }
  const std::uint64_t large = PyLong_AsUnsignedLongLong(object);
  if (PyErr_Occurred() == nullptr) return large;
  PyErr_Clear();
  throw std::invalid_argument(std::string("the integer ") + nb::str(number).c_str() +
                              " does not fit in 64 bits");
}

Dims to_dims(nb::handle sequence) {
  Dims dims;
  for (const nb::handle extent : sequence) dims.push_back(nb::cast<std::int64_t>(extent));
  return dims;
}

}  // namespace anystride::python
