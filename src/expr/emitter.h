#pragma once

#include <map>
#include <span>
#include <utility>
#include <vector>

#include "anystride/options.h"
#include "expr/heap.h"
#include "expr/loop_builder.h"
#include "expr/scalar_source.h"

namespace anystride {

/// A call's scalars, each once.
class ScalarTable {
 public:
  /// Adds `source` if it is new.
  int index_of(const ScalarSource& source);

  const ScalarSource& operator[](int index) const { return sources_[index]; }
  std::vector<ScalarSource> sources() && { return std::move(sources_); }

 private:
  std::vector<ScalarSource> sources_;
  std::multimap<std::pair<int, std::uint64_t>, int> indices_;  // By argument and constant.
};

/// Turns writes into instructions, by the rules of docs/numerics.md.
///
/// A value that stands for a narrow float may be a float32 instruction that is not yet rounded.
class Emitter {
 public:
  /// Adds the scalars that it needs to `scalars`.
  Emitter(const Heap& heap, const Options& options, ScalarTable& scalars)
      : heap_(heap), options_(options), scalars_(scalars) {}

  /// An element of `buffer` as it was before any write.
  int initial(const Buffer& buffer, DType dtype, const Layout& layout);

  /// What `write` writes, given its operands' values.
  int written(const Write& write, std::span<const int> values);

  int cast(int value, DType dtype);
  int bitcast(int value, DType dtype);

  LoopBuilder& loop() { return loop_; }

 private:
  int scalar(const ScalarSource& source);
  int fit(int value, DType dtype, Fit fit, std::string_view user);
  int to_common(const Write& write, int operand, int value);
  int select(const Write& write, std::span<const int> values);
  int compare_integers(const Write& write, std::span<const int> values);
  std::optional<int> special_power(const Write& write, int base);
  int apply(Op op, DType result, std::initializer_list<int> operands) {
    return loop_.apply(op, result, operands);
  }

  const Heap& heap_;
  const Options& options_;
  ScalarTable& scalars_;
  LoopBuilder loop_;
};

}  // namespace anystride
