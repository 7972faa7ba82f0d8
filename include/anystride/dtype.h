#pragma once

#include <cstdint>
#include <string_view>

namespace anystride {

enum class DType : std::uint8_t {
  boolean,
  int8,
  int16,
  int32,
  int64,
  uint8,
  uint16,
  uint32,
  uint64,
  float8_e4m3fn,
  float8_e5m2,
  float8_e4m3fnuz,
  float8_e5m2fnuz,
  float16,
  bfloat16,
  float32,
  float64,
  complex64,
  complex128,
};

inline constexpr int dtype_count = static_cast<int>(DType::complex128) + 1;

/// In ascending order: a value may be written to an output of its own category or a higher one.
enum class Category : std::uint8_t { boolean, integer, floating, complex };

constexpr Category category(DType dtype) {
  if (dtype == DType::boolean) return Category::boolean;
  if (dtype <= DType::uint64) return Category::integer;
  return dtype <= DType::float64 ? Category::floating : Category::complex;
}

constexpr bool is_unsigned(DType dtype) { return dtype >= DType::uint8 && dtype <= DType::uint64; }

/// Floats narrower than float32. They are stored as they are, and computed in float32.
constexpr bool is_narrow_float(DType dtype) {
  return dtype >= DType::float8_e4m3fn && dtype <= DType::bfloat16;
}

/// Bytes an element.
int size_of(DType dtype);

/// As PyTorch and NumPy spell it: "bool", "bfloat16".
std::string_view name_of(DType dtype);

}  // namespace anystride
