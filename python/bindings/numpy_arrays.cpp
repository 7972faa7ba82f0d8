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

class NumpyArrays final : public Arrays {
 public:
  explicit NumpyArrays(nb::object module)
      : Arrays(std::move(module)), array_type_(adapter().attr("ARRAY_TYPE")) {}

  void read(nb::handle array, View& view) const override {
    if (!array.type().is(array_type_)) adapter().attr("check_subclass")(array);
    const NumpyArray& fields = NumpyArray::of(array);
    view.dtype = dtype_of(fields.dtype);
    view.data = fields.data;
    view.shape = Dims(std::span(fields.shape, fields.rank));
    view.byte_strides = Dims(std::span(fields.strides, fields.rank));
    view.device = Device::cpu();
    view.writable = (fields.flags & NumpyArray::writeable) != 0 &&
                    (fields.flags & NumpyArray::warn_on_write) == 0;
  }

  nb::object allocate(const ArrayInfo& info, Device /*device*/, void*& data) const override {
    nb::object array = call(array_type_, to_tuple(info.shape), dtype_object(info.dtype), nb::none(),
                            nb::int_(0), to_tuple(info.byte_strides));
    data = NumpyArray::of(array).data;
    return array;
  }

  Stream current_stream(Device /*device*/) const override { return nullptr; }

 private:
  /// Dtype objects are nearly always singletons, so the last one seen of each is remembered.
  DType dtype_of(nb::handle object) const {
    for (int code = 0; code < dtype_count; ++code) {
      if (seen_[code].is(object)) return static_cast<DType>(code);
    }
    const auto dtype = nb::cast<DType>(adapter().attr("dtype_code")(object));
    seen_[static_cast<int>(dtype)] = nb::borrow(object);
    return dtype;
  }

  nb::object array_type_;
  mutable std::array<nb::object, dtype_count> seen_;
};

}  // namespace

std::unique_ptr<Arrays> make_numpy_arrays(nb::object adapter) {
  return std::make_unique<NumpyArrays>(std::move(adapter));
}

}  // namespace anystride::python
