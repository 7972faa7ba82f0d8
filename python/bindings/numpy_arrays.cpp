#include <array>
#include <utility>

#include "arrays.h"

namespace anystride::python {
namespace {

/// The start of PyArrayObject, which NumPy's C ABI has fixed since 1.0.
struct NumpyArray {
  PyObject head;
  char* data;
  int rank;
  const std::int64_t* shape;
  const std::int64_t* strides;
  PyObject* base;
  PyObject* dtype;
  int flags;

  static constexpr int writeable = 0x0400;
  /// Set on the results of `broadcast_arrays`, which NumPy itself exports as read-only.
  static constexpr unsigned warn_on_write = 1U << 31;

  static const NumpyArray& of(nb::handle array) {
    return *reinterpret_cast<const NumpyArray*>(array.ptr());
  }
};

static_assert(sizeof(Py_ssize_t) == sizeof(std::int64_t));

/// Two entries of the table of NumPy's C API, whose places its ABI fixes too.
class NumpyApi {
 public:
  explicit NumpyApi(nb::handle capsule)
      : table_(static_cast<void**>(PyCapsule_GetPointer(capsule.ptr(), nullptr))) {
    if (table_ == nullptr) throw nb::python_error();
  }

  /// PyArray_FromScalar
  nb::object from_scalar(nb::handle scalar) const {
    using Entry = PyObject* (*)(PyObject*, PyObject* dtype);
    return checked(reinterpret_cast<Entry>(table_[61])(scalar.ptr(), nullptr));
  }

  /// PyArray_NewFromDescr. Calling the class builds and parses tuples: a quarter of a small call.
  nb::object allocate(nb::handle type, nb::object dtype, const ArrayInfo& info) const {
    using Entry = PyObject* (*)(PyObject*, PyObject*, int, const std::int64_t*, const std::int64_t*,
                                void* data, int flags, PyObject* parent);
    return checked(reinterpret_cast<Entry>(table_[94])(
        type.ptr(), dtype.release().ptr(), info.shape.size(), info.shape.begin(),
        info.byte_strides.begin(), nullptr, 0, nullptr));
  }

 private:
  void** table_;
};

class NumpyArrays final : public Arrays {
 public:
  explicit NumpyArrays(nb::object module)
      : Arrays(std::move(module)), array_type_(adapter().attr("ARRAY_TYPE")) {}

  void read(nb::handle array, View& view) const override {
    if (!array.type().is(array_type_)) adapter().attr("check_subclass")(array);
    const NumpyArray& fields = NumpyArray::of(array);
    view.dtype = dtype_of(fields.dtype);
    view.data = fields.data;
    set_axes(view, fields.rank, fields.shape, fields.strides, 1);
    view.device = Device::cpu();
    view.writable = (fields.flags & NumpyArray::writeable) != 0 &&
                    (fields.flags & NumpyArray::warn_on_write) == 0;
  }

  nb::object allocate(const ArrayInfo& info, Device /*device*/, void*& data) const override {
    nb::object array = api_.allocate(array_type_, dtype_object(info.dtype), info);
    data = NumpyArray::of(array).data;
    return array;
  }

  Stream current_stream(Device /*device*/) const override { return nullptr; }

  const NumpyApi& api() const { return api_; }

 private:
  /// Dtype objects are nearly always singletons, so the last one seen of each is remembered.
  DType dtype_of(nb::handle object) const {
    if (seen_[static_cast<int>(latest_)].is(object)) return latest_;
    for (int code = 0; code < dtype_count; ++code) {
      if (seen_[code].is(object)) return latest_ = static_cast<DType>(code);
    }
    const auto dtype = nb::cast<DType>(adapter().attr("dtype_code")(object));
    seen_[static_cast<int>(dtype)] = nb::borrow(object);
    return dtype;
  }

  nb::object array_type_;
  NumpyApi api_{adapter().attr("C_API")};
  mutable DType latest_{};
  mutable std::array<nb::object, dtype_count> seen_;
};

}  // namespace

std::unique_ptr<Arrays> make_numpy_arrays(nb::object adapter) {
  return std::make_unique<NumpyArrays>(std::move(adapter));
}

nb::object array_of_numpy_scalar(nb::handle scalar) {
  return static_cast<const NumpyArrays&>(arrays_of(Library::numpy)).api().from_scalar(scalar);
}

}  // namespace anystride::python
