#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "cpu/instruction_set.h"
#include "cpu/threads.h"
#include "expr/program.h"

namespace anystride::cpu {

struct Schedule;

/// A loop, made ready to run on this machine's cores. Safe to run from several threads at once.
class Kernel {
 public:
  explicit Kernel(const Loop& loop, const Routines& routines = chosen_routines());

  /// `memory` is indexed by `Access::memory`, and `scalars` by the entries of `Loop::scalars`.
  void run(std::span<std::byte* const> memory, std::span<const ScalarBits> scalars) const;

  /// For `explain`: the instruction set, and a line on how each operand is accessed.
  std::string describe() const;

 private:
  std::shared_ptr<const Schedule> schedule_;
};

/// One value, converted exactly as `Step::cast` converts it.
ScalarBits cast_scalar(ScalarBits value, DType from, DType to);

/// The one that kernels use: "sse2", "avx2", "avx512" or "neon".
std::string_view instruction_set();

}  // namespace anystride::cpu
