#pragma once

#include <optional>
#include <vector>

#include "anystride/function.h"

// The backward pass of a function, as fused functions. `Function::derivative` makes one.
//
// It works on a list of values: the function's arguments, then a gradient for each of its results,
// then what the stages give. Each stage is called with the whole list so far. There is one stage,
// unless a sum over broadcast axes is needed on the way to an argument.

namespace anystride {

struct DerivativeRequest {
  std::vector<bool> wanted;  ///< For each argument, whether to find its gradient.
  std::vector<bool> given;   ///< For each result, whether its gradient will be given.
  /// At a bound, `clamp`, `fmax` and `fmin` give their first operand the whole gradient, as in
  /// PyTorch 2.11. Otherwise, as in 2.16, an array that ties takes half, and a scalar all.
  bool first_wins_ties = false;
};

struct Derivative {
  struct Stage {
    Function function;
    /// The caller sums each result over its broadcast axes to this shape, and appends it.
    std::vector<Dims> shapes;
  };

  std::vector<Stage> stages;
  /// For each argument, the values whose sum is its gradient. None if no gradient reaches it.
  std::vector<std::vector<int>> gradients;
  /// For each argument, whether a stage reads it. Any scalar may stand in for one that none does.
  std::vector<bool> reads;
  /// For each result, whether it depends on a wanted argument.
  std::vector<bool> differentiable;
};

}  // namespace anystride
