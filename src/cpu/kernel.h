#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

#include "expr/program.h"

namespace anystride::cpu {

/// A loop, made ready to run on this machine's cores. Safe to run from several threads at once.
class Kernel {
 public:
  explicit Kernel(const Loop& loop);

  /// `memory` is indexed by `Access::memory`, and `scalars` by the entries of `Loop::scalars`.
  void run(std::span<std::byte* const> memory, std::span<const ScalarBits> scalars) const;

  /// For `explain`: the instruction set, and a line on how each operand is accessed.
  std::string describe() const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

/// One value, converted exactly as `Step::cast` converts it.
ScalarBits cast_scalar(ScalarBits value, DType from, DType to);

}  // namespace anystride::cpu
