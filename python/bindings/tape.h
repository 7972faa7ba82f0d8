#pragma once

#include <vector>

#include "anystride/derivative.h"
#include "recording.h"

namespace anystride::python {

/// What the backward pass of one call on PyTorch tensors needs, other than the tensors.
class Tape {
 public:
  /// Null if no operand needs a gradient. Raises FusionError if there is no derivative.
  static std::optional<Tape> of(const Recording& recording, const Frame& frame);

  /// The call's `results`, with their history.
  std::vector<nb::object> attach(const Recording& recording, const Frame& frame,
                                 const std::vector<nb::object>& results) &&;

  /// From the operands and then a gradient or None for each result, the same for each operand.
  /// Operands that are not among `reads` may be any number.
  nb::list backward(const nb::list& given) const;

  const Derivative& whole() const { return *whole_; }

 private:
  Tape(Function function, std::vector<Argument> arguments, DerivativeRequest request);

  Function function_;
  std::vector<Argument> arguments_;  // Only as descriptions: their memory may be gone.
  DerivativeRequest request_;
  std::shared_ptr<const Derivative> whole_;
};

}  // namespace anystride::python
