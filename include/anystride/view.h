#pragma once

#include "anystride/after_hip.h"
// Only then the standard library.
#include <complex>
#include <concepts>
#include <cstdint>
#include <string>
#include <variant>

#include "anystride/dims.h"
#include "anystride/dtype.h"

namespace anystride {

enum class DeviceKind : std::uint8_t { cpu, cuda, hip };

struct Device {
  DeviceKind kind = DeviceKind::cpu;
  int index = 0;

  static constexpr Device cpu() { return {}; }
  static constexpr Device cuda(int index = 0) { return {DeviceKind::cuda, index}; }
  static constexpr Device hip(int index = 0) { return {DeviceKind::hip, index}; }

  friend bool operator==(Device, Device) = default;
};

/// "cpu", "cuda:1", "hip:0"
std::string to_string(Device device);

/// A cudaStream_t or a hipStream_t. Null is the default stream, and the CPU ignores it.
using Stream = void*;

/// An array that someone else owns. `data` points at the element whose indices are all zero.
struct View {
  View() = default;

  /// Dense and row-major.
  View(void* data, DType dtype, const Dims& shape, Device device = {});

  /// `strides` count elements, and may be zero or negative.
  View(void* data, DType dtype, const Dims& shape, const Dims& strides, Device device = {});

  /// Const data makes a view that cannot be written.
  View(const void* data, DType dtype, const Dims& shape, Device device = {})
      : View(const_cast<void*>(data), dtype, shape, device) {
    writable = false;
  }
  View(const void* data, DType dtype, const Dims& shape, const Dims& strides, Device device = {})
      : View(const_cast<void*>(data), dtype, shape, strides, device) {
    writable = false;
  }

  void* data = nullptr;
  DType dtype = DType::float32;
  Dims shape;
  /// In bytes, since a field of a record array is not a whole number of elements from the next.
  Dims byte_strides;
  Device device;
  bool writable = true;
};

/// A number that has a category but no dtype of its own, like a Python scalar.
class Scalar {
 public:
  /// Integers are int64 wherever they fit.
  using Value = std::variant<bool, std::int64_t, std::uint64_t, double, std::complex<double>>;

  Scalar() = default;
  Scalar(bool value) : value_(value) {}
  template <std::integral T>
  Scalar(T value) : value_(static_cast<std::int64_t>(value)) {
    if (value > 0 && static_cast<std::int64_t>(value) < 0) {
      value_ = static_cast<std::uint64_t>(value);
    }
  }
  template <std::floating_point T>
  Scalar(T value) : value_(static_cast<double>(value)) {}
  template <class T>
  Scalar(std::complex<T> value) : value_(std::complex<double>(value)) {}
  template <class T>
  Scalar(T*) = delete;

  const Value& value() const { return value_; }

  /// The dtype that holds the value: bool, int64, uint64, float64 or complex128.
  DType dtype() const;

  /// Compares bits, so NaN equals NaN, and 0.0 differs from -0.0.
  friend bool operator==(const Scalar& a, const Scalar& b);

 private:
  Value value_;
};

std::string to_string(const Scalar& scalar);

/// What a function is called with. A 0-d array on the CPU may accompany arrays on a GPU.
using Argument = std::variant<View, Scalar>;

}  // namespace anystride
