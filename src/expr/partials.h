#pragma once

#include <optional>
#include <span>

#include "anystride/expr.h"

namespace anystride {

/// One use of a pointwise op, in the graph of a backward pass.
struct Application {
  Op op;
  std::span<const Expr> operands;  ///< But for conditions, in the dtype that the op computes in.
  Expr result;
  double tie_share;  ///< Of the gradient, what the first operand gets where it equals a bound.
  std::optional<int> whole_exponent;  ///< Of `pow`, if it is known to be 2 or 3.
};

/// `gradient` times the op's partial derivative by operand `which`, with PyTorch's choices at
/// kinks. Throws std::invalid_argument if there is no formula.
Expr times_partial(const Application& application, int which, const Expr& gradient);

}  // namespace anystride
