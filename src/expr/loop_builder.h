#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <utility>

#include "expr/program.h"

namespace anystride {

/// Collects a loop's instructions, sharing equal ones. Values are instruction numbers.
class LoopBuilder {
 public:
  int load(const Access& access);
  /// `index` is into the call's scalars.
  int scalar(int index, DType dtype);
  int add(const Instruction& instruction);
  int apply(Op op, DType result, std::span<const int> operands);
  void store(const Access& access, int value);

  /// Adds all of `loop`, which has the same shape.
  void append(const Loop& loop);

  const Instruction& operator[](int value) const { return loop_.code[value]; }

  /// Drops what is unused, and coalesces the axes.
  Loop finish() const;

 private:
  Loop loop_;  // Its scalar slots are indices into the call's scalars.
  std::map<Instruction, int> values_;
  std::multimap<std::pair<int, std::int64_t>, int> loads_;  // Slots, by memory and offset.
};

/// The layout of each store, and then of each load.
std::vector<Layout*> layouts_of(Loop& loop);

}  // namespace anystride
