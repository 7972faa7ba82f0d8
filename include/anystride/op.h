#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <utility>

#include "anystride/dtype.h"
#include "anystride/op_table.h"

namespace anystride {

enum class Op : std::uint8_t {
#define ANYSTRIDE_ENUMERATOR(name, ...) name,
  ANYSTRIDE_OPS(ANYSTRIDE_ENUMERATOR)
#undef ANYSTRIDE_ENUMERATOR
};

/// How an op's dtype follows from its operands'. All start from the promoted, or common, dtype.
enum class Typing : std::uint8_t {
  common,
  floating,  ///< Integers become floats; in NumPy, the narrowest float that holds them.
  quotient,  ///< Integers become the default float.
  real,      ///< A complex operand gives a real result.
  compare,   ///< The result is bool.
  logical,   ///< Operands and result are bool.
  bitwise,   ///< In PyTorch, a scalar wraps to the common dtype.
  shift,     ///< A scalar count may exceed the common dtype.
  power,     ///< Some scalar exponents have code of their own.
  select,    ///< The first operand is a condition, and takes no part in promotion.
  fill,      ///< The result has the first operand's dtype.
};

inline constexpr int max_arity = 4;

struct OpInfo {
  std::string_view name;
  int arity;
  Typing typing;
  std::string_view categories;
  int cost;

  constexpr bool accepts(Category category) const {
    return categories.contains("BIFC"[std::to_underlying(category)]);
  }
};

/// Indexed by `Op`.
inline constexpr std::array op_table = {
#define ANYSTRIDE_ROW(name, arity, typing, categories, cost) \
  OpInfo{#name, arity, Typing::typing, #categories, cost},
    ANYSTRIDE_OPS(ANYSTRIDE_ROW)
#undef ANYSTRIDE_ROW
};

constexpr const OpInfo& info(Op op) { return op_table[std::to_underlying(op)]; }

}  // namespace anystride
