#pragma once

#include <c10/core/ScalarType.h>

#include <array>
#include <utility>

// The dtypes for which PyTorch and the engine give the same bits.

namespace anystride::bridge {

using c10::ScalarType;

/// Complex dtypes are left out: PyTorch's products of them use FMA, and its copies conjugate.
inline constexpr auto dtype_names = std::to_array<std::pair<ScalarType, const char*>>({
    {ScalarType::Bool, "bool"},
    {ScalarType::Char, "int8"},
    {ScalarType::Short, "int16"},
    {ScalarType::Int, "int32"},
    {ScalarType::Long, "int64"},
    {ScalarType::Byte, "uint8"},
    {ScalarType::Float8_e4m3fn, "float8_e4m3fn"},
    {ScalarType::Float8_e5m2, "float8_e5m2"},
    {ScalarType::Half, "float16"},
    {ScalarType::BFloat16, "bfloat16"},
    {ScalarType::Float, "float32"},
    {ScalarType::Double, "float64"},
});

inline bool is_known(ScalarType dtype) {
  for (const auto& [known, name] : dtype_names) {
    if (known == dtype) return true;
  }
  return false;
}

inline bool is_16_bit_float(ScalarType dtype) {
  return dtype == ScalarType::Half || dtype == ScalarType::BFloat16;
}

/// Whether PyTorch has arithmetic for the dtype. Where it has none, it must raise.
inline bool is_arithmetic(ScalarType dtype) { return is_known(dtype) && !c10::isFloat8Type(dtype); }

inline bool casts_alike(ScalarType from, ScalarType to) {
  if (!is_known(from) || !is_known(to)) return false;
  if (from == to) return true;
  // The engine saturates what overflows fp8 or an integer. PyTorch's answer varies by version.
  if (c10::isFloat8Type(to)) return false;
  if (!c10::isFloatingType(to)) return to == ScalarType::Bool || !c10::isFloatingType(from);
  // PyTorch goes through float32, and so rounds twice whatever float32 cannot hold.
  return !is_16_bit_float(to) || from == ScalarType::Float || c10::elementSize(from) <= 2;
}

}  // namespace anystride::bridge
