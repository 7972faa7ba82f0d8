#include "expr/promotion.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "layout/text.h"

namespace anystride {
namespace {

DType complex_of(DType real) {
  return real == DType::float64 ? DType::complex128 : DType::complex64;
}

DType real_of(DType dtype) {
  if (category(dtype) != Category::complex) return dtype;
  return dtype == DType::complex128 ? DType::float64 : DType::float32;
}

DType default_float(const Options& options) {
  return options.library == Library::torch ? options.default_float : DType::float64;
}

/// NumPy's narrowest float for a bool or an integer.
DType float_holding(DType integer) {
  if (size_of(integer) == 1) return DType::float16;
  return size_of(integer) == 2 ? DType::float32 : DType::float64;
}

DType promote_integers(DType a, DType b) {
  if (is_unsigned(a) == is_unsigned(b)) return std::max(a, b);
  if (is_unsigned(a)) std::swap(a, b);
  if (size_of(a) > size_of(b)) return a;
  if (size_of(b) == 1) return DType::int16;
  if (size_of(b) == 2) return DType::int32;
  return size_of(b) == 4 ? DType::int64 : DType::float64;
}

DType promote_floats(DType a, DType b) {
  if (a != b && size_of(a) == size_of(b)) return DType::float32;
  return std::max(a, b);
}

/// `higher` comes from a higher tier than `lower`.
DType promote_tiers(DType higher, DType lower) {
  if (category(lower) <= category(higher)) return higher;
  return category(higher) == Category::floating ? complex_of(higher) : lower;
}

DType common_dtype(std::span<const TieredType> operands, bool floating, const Options& options) {
  const bool numpy_rules = options.library != Library::torch;
  const bool all_integers = std::ranges::all_of(
      operands, [](TieredType operand) { return category(operand.dtype) < Category::floating; });
  // An int scalar beside bool arrays makes the operands int64, which only float64 holds.
  const auto has_integer = [&](bool scalar) {
    return std::ranges::any_of(operands, [&](TieredType operand) {
      return category(operand.dtype) == Category::integer &&
             (operand.tier == Tier::scalar) == scalar;
    });
  };
  floating = floating && (has_integer(false) || !has_integer(true));
  std::array<std::optional<DType>, 3> by_tier;
  for (auto [dtype, tier] : operands) {
    if (tier == Tier::scalar) {
      dtype = default_dtype(dtype, options);
    } else if (numpy_rules) {
      tier = Tier::array;
      if (floating && all_integers) dtype = float_holding(dtype);
    }
    std::optional<DType>& so_far = by_tier.at(static_cast<int>(tier));
    // A scalar is held as uint64 only if it needs to be, and is still an integer beside others.
    const DType before = so_far.value_or(dtype);
    so_far =
        tier == Tier::scalar ? std::max(before, dtype) : promote(before, dtype, options.library);
  }
  DType common = DType::boolean;
  for (const std::optional<DType>& higher : by_tier) {
    if (higher) common = promote_tiers(*higher, common);
  }
  return common;
}

/// How many of the op's operands are tensors in PyTorch's signature. The rest are parameters.
std::size_t tensor_count(Op op) {
  using enum Op;
  if (op == add_scaled || op == sub_scaled) return 2;
  if (op == addcmul || op == addcdiv) return 3;
  constexpr std::array of_one = {nan_to_num, leaky_relu, elu,        celu,
                                 softplus,   hardshrink, softshrink, threshold};
  return std::ranges::contains(of_one, op) ? 1 : info(op).arity;
}

/// In PyTorch a parameter, such as `alpha`, takes no part in promotion. Those that it refuses do
/// here, and so lose nothing: an array, a complex number, and a float `alpha` beside integers.
std::span<const TieredType> without_parameters(Op op, std::span<const TieredType> operands) {
  const std::span tensors = operands.first(std::min(tensor_count(op), operands.size()));
  const bool has_float = std::ranges::any_of(
      tensors, [](TieredType tensor) { return category(tensor.dtype) >= Category::floating; });
  const bool is_alpha = op == Op::add_scaled || op == Op::sub_scaled;
  const Category highest = is_alpha && !has_float ? Category::integer : Category::floating;
  const bool refused = std::ranges::any_of(operands.subspan(tensors.size()), [&](TieredType each) {
    return each.tier == Tier::array || category(each.dtype) > highest;
  });
  return refused ? operands : tensors;
}

}  // namespace

DType promote(DType a, DType b, Library library) {
  if (a > b) std::swap(a, b);
  if (a == b || a == DType::boolean) return b;
  if (category(b) == Category::integer) return promote_integers(a, b);
  if (category(a) == Category::integer) {
    if (library == Library::torch || size_of(a) == 1) return b;
    a = float_holding(a);
  }
  const DType real = promote_floats(real_of(a), real_of(b));
  return category(b) == Category::complex ? complex_of(real) : real;
}

DType default_dtype(DType dtype, const Options& options) {
  if (category(dtype) == Category::floating) return default_float(options);
  return category(dtype) == Category::complex ? complex_of(default_float(options)) : dtype;
}

OpTypes types_of(Op op, std::span<const TieredType> operands, const Options& options) {
  const Typing typing = info(op).typing;
  if (typing == Typing::logical) return {DType::boolean, DType::boolean};
  if (typing == Typing::select) operands = operands.subspan(1);
  if (typing == Typing::fill) operands = operands.first(1);
  if (options.library == Library::torch) operands = without_parameters(op, operands);

  DType common = common_dtype(operands, typing == Typing::floating, options);
  if (typing == Typing::floating || typing == Typing::quotient) {
    if (category(common) < Category::floating) common = default_float(options);
  }
  if (common == DType::boolean && !info(op).accepts(Category::boolean)) {
    // NumPy computes these in its narrowest integer. PyTorch's square is a power with an int.
    const bool negates = op == Op::sub || op == Op::neg;
    if (options.library != Library::torch && !negates) common = DType::int8;
    if (options.library == Library::torch && op == Op::square) common = DType::int64;
  }
  if (!info(op).accepts(category(common))) refuse("not defined for ", common);
  if (typing == Typing::compare) return {common, DType::boolean};
  return {common, typing == Typing::real ? real_of(common) : common};
}

bool is_read_as_number(Op op, std::size_t operand, bool on_gpu) {
  using enum Op;
  const bool scales = op == mul || op == div || op == trunc_divide || op == floor_divide;
  return scales ? !on_gpu : operand >= tensor_count(op);
}

bool fits_narrow_float(DType from, DType to) {
  return from == to || from == DType::boolean || (size_of(from) == 1 && size_of(to) == 2);
}

}  // namespace anystride
