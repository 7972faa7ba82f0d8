#include "expr/emitter.h"

#include <algorithm>
#include <bit>
#include <complex>

namespace anystride {
namespace {

bool is_integral(const Array& array) { return category(array.dtype) <= Category::integer; }

Fit fit_for(Typing typing, int operand, Library library) {
  if (typing == Typing::bitwise && library == Library::torch) return Fit::wrap;
  if (typing == Typing::shift && operand == 1) return Fit::shift_count;
  return typing == Typing::power && operand == 1 ? Fit::refuse_negative : Fit::refuse;
}

/// Zero for a complex number.
double as_real(const Scalar& scalar) {
  return std::visit(
      []<class T>(T number) {
        if constexpr (std::is_arithmetic_v<T>) {
          return static_cast<double>(number);
        } else {
          return 0.0;
        }
      },
      scalar.value());
}

}  // namespace

Exponent classify_exponent(const Scalar& scalar) {
  const double value = as_real(scalar);
  if (value == 2) return Exponent::square;
  if (value == 3) return Exponent::cube;
  if (value == 0.5) return Exponent::root;
  return value == -1 ? Exponent::inverse : Exponent::other;
}

int ScalarTable::index_of(const ScalarSource& source) {
  const std::pair key(source.argument.value_or(-1),
                      std::bit_cast<std::uint64_t>(as_real(source.constant)));
  for (auto [entry, end] = indices_.equal_range(key); entry != end; ++entry) {
    if (sources_[entry->second] == source) return entry->second;
  }
  sources_.push_back(source);
  return indices_.emplace(key, static_cast<int>(sources_.size()) - 1)->second;
}

int Emitter::scalar(const ScalarSource& source) {
  return loop_.scalar(scalars_.index_of(source), source.dtypes.back());
}

int Emitter::initial(const Buffer& buffer, DType dtype, const Layout& layout) {
  // Any byte but zero is true.
  const DType stored = dtype == DType::boolean ? DType::uint8 : dtype;
  switch (buffer.kind) {
    case Buffer::Kind::constant:
      return cast(scalar({std::nullopt, buffer.value, {stored}}), dtype);
    case Buffer::Kind::host_value:
      return cast(scalar({buffer.index, {}, {stored}}), dtype);
    case Buffer::Kind::position:
      return loop_.load({no_memory, dtype, layout});
    default:
      return cast(loop_.load({buffer.index, stored, layout}), dtype);
  }
}

int Emitter::cast(int value, DType dtype) {
  const Instruction source = loop_[value];
  if (source.dtype == dtype) return value;
  if (source.step == Step::scalar) {
    ScalarSource converted = scalars_[source.slot];
    converted.dtypes.push_back(dtype);
    return scalar(converted);
  }
  return loop_.add({.step = Step::cast, .dtype = dtype, .operands = {value, -1, -1, -1}});
}

int Emitter::bitcast(int value, DType dtype) {
  if (loop_[value].dtype == dtype) return value;
  if (dtype == DType::boolean) return cast(bitcast(value, DType::uint8), dtype);
  if (loop_[value].dtype == DType::boolean) return bitcast(cast(value, DType::uint8), dtype);
  return loop_.add({.step = Step::bitcast, .dtype = dtype, .operands = {value, -1, -1, -1}});
}

/// Converts a scalar. The host checks it, unless the kernel computes it from other scalars.
int Emitter::fit(int value, DType dtype, Fit fit, std::string_view user) {
  const Instruction source = loop_[value];
  if (source.step != Step::scalar || category(dtype) != Category::integer ||
      source.dtype == DType::boolean) {
    return cast(value, dtype);
  }
  ScalarSource checked = scalars_[source.slot];
  checked.dtypes.push_back(dtype);
  checked.fit = fit;
  checked.user = user;
  return scalar(checked);
}

/// Gives the common dtype, or float32 where rounding to it would be wrong or change nothing.
int Emitter::to_common(const Write& write, int operand, int value) {
  const Array& array = write.operands[operand];
  const DType common = write.common;
  const OpInfo& op = info(write.op.value_or(Op::where));
  const bool selects = op.typing == Typing::select || op.typing == Typing::fill;
  if (array.is_scalar) {
    const bool rounds_first =
        selects || op.typing == Typing::compare || options_.library != Library::torch;
    return fit(value, rounds_first ? common : compute_dtype(common),
               fit_for(op.typing, operand, options_.library), write.op ? op.name : "fill");
  }
  if (array.dtype == common) return value;
  const bool exact = is_narrow_float(common) && fits_narrow_float(array.dtype, common);
  return cast(value, exact && !selects ? DType::float32 : common);
}

int Emitter::select(const Write& write, std::span<const int> values) {
  const bool fills = write.op == Op::masked_fill;
  const int condition = cast(values[fills ? 1 : 0], DType::boolean);
  int chosen = fills ? to_common(write, 2, values[2]) : to_common(write, 1, values[1]);
  int otherwise = fills ? values[0] : to_common(write, 2, values[2]);
  if (loop_[chosen].dtype != loop_[otherwise].dtype) {
    chosen = cast(chosen, DType::float32);
    otherwise = cast(otherwise, DType::float32);
  }
  return apply(Op::where, loop_[chosen].dtype, {condition, chosen, otherwise});
}

/// Compares the true values, whatever the dtypes: int8 1 < 256, and int64 -1 < uint64 0.
int Emitter::compare_integers(const Write& write, std::span<const int> values) {
  const Op op = write.op.value_or(Op::eq);
  const Array& a = write.operands[0];
  const Array& b = write.operands[1];
  DType dtype = promote(a.dtype, b.dtype, options_.library);
  if (a.is_scalar != b.is_scalar && size_of((a.is_scalar ? b : a).dtype) < 8) {
    // A scalar that saturates a wider dtype is still beyond every element.
    const int scalar = a.is_scalar ? 0 : 1;
    const bool on_host = loop_[values[scalar]].step == Step::scalar;
    dtype = on_host && size_of(write.operands[1 - scalar].dtype) < 4 ? DType::int32 : DType::int64;
  }
  if (category(dtype) <= Category::integer) {
    const auto widen = [&](int operand) {
      if (!write.operands[operand].is_scalar) return cast(values[operand], dtype);
      return fit(values[operand], dtype, Fit::saturate, {});
    };
    return apply(op, DType::boolean, {widen(0), widen(1)});
  }

  // One side is uint64 and the other signed. A negative value is less than any unsigned one.
  const bool left_is_signed = a.dtype != DType::uint64;
  const int negative = apply(Op::signbit, DType::boolean, {values[left_is_signed ? 0 : 1]});
  const int as_unsigned =
      apply(op, DType::boolean, {cast(values[0], DType::uint64), cast(values[1], DType::uint64)});
  const bool holds_if_less = op == Op::lt || op == Op::le;
  if (op == Op::ne || (op != Op::eq && holds_if_less == left_is_signed)) {
    return apply(Op::logical_or, DType::boolean, {negative, as_unsigned});
  }
  const int not_negative = apply(Op::logical_not, DType::boolean, {negative});
  return apply(Op::logical_and, DType::boolean, {not_negative, as_unsigned});
}

std::optional<int> Emitter::special_power(const Write& write, int base) {
  const Buffer& buffer = heap_.buffers[write.operands[1].buffer];
  if (!write.operands[1].is_scalar || buffer.kind == Buffer::Kind::intermediate) return {};
  const DType dtype = loop_[base].dtype;
  const bool floating = category(dtype) == Category::floating;
  switch (classify_exponent(buffer.value)) {
    case Exponent::square:
      return apply(Op::mul, dtype, {base, base});
    case Exponent::cube:
      return apply(Op::mul, dtype, {apply(Op::mul, dtype, {base, base}), base});
    case Exponent::root:
      return apply(Op::sqrt, dtype, {base});
    case Exponent::inverse:
      if (floating) return apply(Op::reciprocal, dtype, {base});
      return {};
    default:
      return {};
  }
}

int Emitter::written(const Write& write, std::span<const int> values) {
  if (!write.op) return to_common(write, 0, values[0]);
  const Op op = *write.op;
  const Typing typing = info(op).typing;
  if (typing == Typing::select || typing == Typing::fill) return select(write, values);
  if (typing == Typing::compare && values.size() == 2 &&
      std::ranges::all_of(write.operands, is_integral)) {
    return compare_integers(write, values);
  }

  std::vector<int> operands;
  operands.reserve(values.size());
  for (int operand = 0; operand < std::ssize(values); ++operand) {
    operands.push_back(
        cast(to_common(write, operand, values[operand]), compute_dtype(write.common)));
  }
  const std::optional<int> power =
      typing == Typing::power ? special_power(write, operands[0]) : std::nullopt;
  const DType dtype = write.target.dtype;
  const int value = power ? *power : loop_.apply(op, compute_dtype(dtype), operands);
  return options_.rounding == Rounding::eager ? cast(value, dtype) : value;
}

}  // namespace anystride
