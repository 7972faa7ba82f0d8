#pragma once

#include <cstdint>
#include <memory>

#include "anystride/function.h"
#include "objects.h"

namespace anystride::python {

/// What an object is to a fused function. The arrays come first, in the order of `Library`.
enum class Kind : std::uint8_t { torch, numpy, cupy, number, numpy_scalar, other };

/// Decided once a type. Never imports an array library that the user has not.
Kind kind_of(nb::handle object);

constexpr bool is_array(Kind kind) { return kind <= Kind::cupy; }
constexpr bool is_number(Kind kind) { return kind == Kind::number || kind == Kind::numpy_scalar; }
constexpr Library library_of(Kind kind) { return static_cast<Library>(kind); }

/// A library's global settings that change what a function means.
struct Settings {
  DType default_float = DType::float64;
  bool grad_enabled = false;

  friend bool operator==(const Settings&, const Settings&) = default;
};

/// One array library. This class leaves everything to the library's adapter module in Python, and
/// subclasses do without Python frames what a warm call needs.
class Arrays {
 public:
  explicit Arrays(nb::object adapter);
  virtual ~Arrays() = default;

  /// Throws unless the array is plain memory that holds its values.
  virtual void read(nb::handle array, View& view) const;

  /// A new array, whose address goes to `data`.
  virtual nb::object allocate(const ArrayInfo& info, Device device, void*& data) const;

  virtual Stream current_stream(Device device) const;
  virtual Settings settings() const { return {}; }
  virtual bool grad_enabled() const { return false; }
  virtual bool requires_grad(nb::handle /*array*/) const { return false; }

  /// Called before a launch that writes to the array.
  virtual void check_writable(nb::handle /*array*/) const {}
  virtual void mark_written(nb::handle /*array*/) const {}

  /// The view of `array` that `info` describes.
  nb::object alias(nb::handle array, const ArrayInfo& info) const;

  nb::handle adapter() const { return adapter_; }
  nb::handle proxy_type() const { return proxy_type_; }

 protected:
  nb::object dtype_object(DType dtype) const;

 private:
  nb::object adapter_;
  nb::object proxy_type_;
  mutable std::array<nb::object, dtype_count> dtype_objects_;
};

const Arrays& arrays_of(Library library);

std::unique_ptr<Arrays> make_torch_arrays(nb::object adapter);
std::unique_ptr<Arrays> make_numpy_arrays(nb::object adapter);

/// A 0-d NumPy array that holds the scalar.
nb::object array_of_numpy_scalar(nb::handle scalar);

/// A Python bool, int, float or complex.
Scalar to_scalar(nb::handle number);

/// From a sequence of integers.
Dims to_dims(nb::handle sequence);

/// The argument's view, for the caller to overwrite.
inline View& view_in(Argument& argument) {
  View* const view = std::get_if<View>(&argument);
  return view != nullptr ? *view : argument.emplace<View>();
}

/// Gives `view` these axes. Where the rank stays, as from call to call, only they are written: new
/// `Dims` are cleared and copied whole, which took 6% of a small call.
inline void set_axes(View& view, int rank, const std::int64_t* shape, const std::int64_t* strides,
                     std::int64_t bytes_a_step) {
  if (view.shape.size() != rank) view.shape = view.byte_strides = Dims::filled(rank, 0);
  for (int axis = 0; axis < rank; ++axis) {
    view.shape[axis] = shape[axis];
    view.byte_strides[axis] = strides[axis] * bytes_a_step;
  }
}

}  // namespace anystride::python
