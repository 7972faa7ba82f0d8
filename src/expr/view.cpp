#include "anystride/view.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>

#include "layout/layout.h"
#include "layout/text.h"

namespace anystride {
namespace {

std::string shortest_digits(double value) {
  std::array<char, 32> digits{};
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr};
}

}  // namespace

std::string to_string(Device device) {
  if (device.kind == DeviceKind::cpu) return "cpu";
  return text(device.kind == DeviceKind::cuda ? "cuda:" : "hip:", device.index);
}

View::View(void* data, DType dtype, const Dims& shape, Device device)
    : data(data), dtype(dtype), shape(shape), byte_strides(shape), device(device) {
  std::int64_t stride = size_of(dtype);
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    byte_strides[axis] = stride;
    stride = checked_mul(stride, std::max<std::int64_t>(shape[axis], 1));
  }
}

View::View(void* data, DType dtype, const Dims& shape, const Dims& strides, Device device)
    : data(data), dtype(dtype), shape(shape), byte_strides(strides), device(device) {
  if (strides.size() != shape.size()) refuse("view: shape ", shape, " has strides ", strides);
  for (std::int64_t& stride : byte_strides) stride = checked_mul(stride, size_of(dtype));
}

DType Scalar::dtype() const {
  static constexpr std::array dtypes = {DType::boolean, DType::int64, DType::uint64, DType::float64,
                                        DType::complex128};
  return dtypes.at(value_.index());
}

bool operator==(const Scalar& a, const Scalar& b) {
  if (a.value_.index() != b.value_.index()) return false;
  return std::visit(
      [&]<class T>(const T& value) {
        using Bytes = std::array<std::byte, sizeof(T)>;
        return std::bit_cast<Bytes>(value) == std::bit_cast<Bytes>(std::get<T>(b.value_));
      },
      a.value_);
}

std::string to_string(const Scalar& scalar) {
  return std::visit(
      []<class T>(T value) -> std::string {
        if constexpr (std::is_same_v<T, bool>) {
          return value ? "true" : "false";
        } else if constexpr (std::is_integral_v<T>) {
          return std::to_string(value);
        } else if constexpr (std::is_floating_point_v<T>) {
          return shortest_digits(value);
        } else {
          return text("(", shortest_digits(value.real()), ", ", shortest_digits(value.imag()), ")");
        }
      },
      scalar.value());
}

}  // namespace anystride
