#include "api/scalars.h"

#include <cmath>
#include <cstring>
#include <limits>
#include <utility>

#include "cpu/kernel.h"
#include "layout/text.h"

namespace anystride {
namespace {

ScalarBits bits_of(const Scalar& scalar) {
  ScalarBits bits;
  std::visit([&](const auto& value) { std::memcpy(bits.bytes.data(), &value, sizeof(value)); },
             scalar.value());
  return bits;
}

/// `scalar`, or what stands for it if it lies outside the integer dtype that it is converted to.
Scalar fitted(const Scalar& scalar, const ScalarSource& source) {
  const DType dtype = source.dtypes[1];
  const int spare_bits = 64 - 8 * size_of(dtype) + (is_unsigned(dtype) ? 0 : 1);
  const std::uint64_t highest = std::numeric_limits<std::uint64_t>::max() >> spare_bits;
  const std::int64_t lowest = is_unsigned(dtype) ? 0 : -static_cast<std::int64_t>(highest) - 1;
  const bool is_exponent = source.fit == Fit::refuse_negative;

  bool too_low = false;
  bool too_high = false;
  if (const auto* integer = std::get_if<std::int64_t>(&scalar.value())) {
    if (is_exponent && *integer < 0) {
      refuse(source.user, ": ", dtype, " cannot be raised to the negative power ", scalar);
    }
    too_low = *integer < lowest;
    too_high = std::cmp_greater(*integer, highest);
  } else if (const auto* large = std::get_if<std::uint64_t>(&scalar.value())) {
    too_high = *large > highest;
  } else if (const auto* real = std::get_if<double>(&scalar.value())) {
    too_low = std::isnan(*real) || std::trunc(*real) < static_cast<double>(lowest);
    too_high = *real >= std::ldexp(1.0, 64 - spare_bits);
  }
  if (!too_low && !too_high) return scalar;
  if (source.fit == Fit::saturate && too_low) return lowest;
  if (source.fit == Fit::saturate || source.fit == Fit::shift_count) return highest;
  refuse(source.user, ": the scalar ", scalar, " does not fit ", dtype);
}

}  // namespace

ScalarBits evaluate(const ScalarSource& source, std::span<const Argument> arguments) {
  const Scalar* scalar =
      source.argument ? std::get_if<Scalar>(&arguments[*source.argument]) : &source.constant;
  DType dtype = source.dtypes.front();
  ScalarBits bits;
  if (scalar == nullptr) {
    const View& view = std::get<View>(arguments[source.argument.value_or(0)]);
    std::memcpy(bits.bytes.data(), view.data, size_of(dtype));
  } else if (source.fit == Fit::wrap) {
    bits = bits_of(*scalar);
  } else {
    const Scalar within = fitted(*scalar, source);
    bits = bits_of(within);
    dtype = within.dtype();
  }
  for (const DType next : std::span(source.dtypes).subspan(1)) {
    if (next != dtype) bits = cpu::cast_scalar(bits, dtype, next);
    dtype = next;
  }
  return bits;
}

}  // namespace anystride
