#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "anystride/view.h"

namespace anystride {

/// What to do with a scalar that lies outside the integer dtype it is converted to.
enum class Fit : std::uint8_t {
  wrap,
  refuse,
  refuse_negative,  ///< An integer power: negative exponents are refused as well.
  saturate,
  shift_count,  ///< Becomes the dtype's maximum, which shifts every bit out.
};

/// How the host makes one of a launch's scalars, on each call.
struct ScalarSource {
  std::optional<int> argument;  ///< A scalar, or a 0-d array on the CPU. If absent, `constant`.
  Scalar constant{};
  std::vector<DType> dtypes;  ///< The value's own, and then each that it is converted to.
  Fit fit = Fit::wrap;        ///< For the first conversion.
  std::string_view user{};    ///< The op to name in an error.

  friend bool operator==(const ScalarSource&, const ScalarSource&) = default;
};

/// Exponents that have code of their own, and so belong to a plan's key.
enum class Exponent : std::uint8_t { other, square, cube, root, inverse };

Exponent classify_exponent(const Scalar& scalar);

}  // namespace anystride
