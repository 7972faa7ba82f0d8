#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "expr/evaluation.h"

namespace anystride {

/// What a graph's plans depend on, beyond its operands' dtypes and layouts.
struct Sensitivity {
  explicit Sensitivity(const Graph& graph);

  bool writes_arguments = false;
  std::vector<int> exponents;  ///< Positions of the arguments that `pow` takes as exponents.
};

/// Everything about a call that its plan depends on. Reading another reuses the memory.
class Signature {
 public:
  void read(const Sensitivity& sensitivity, std::span<const Argument> arguments,
            std::span<const View> outputs);

  /// Equal for calls that can share a plan.
  std::string_view key() const { return key_; }
  Device device() const { return device_; }
  std::span<const Placement> placements() const { return placements_; }
  /// The arguments and then the outputs, with null for a scalar.
  std::span<const View* const> views() const { return views_; }

 private:
  struct Extent {
    Span span;
    int index;
  };

  void check_devices(std::size_t argument_count);
  void group_overlapping();
  void write_key(const Sensitivity& sensitivity, std::span<const Argument> arguments, bool writes);

  std::vector<const View*> views_;
  std::vector<Placement> placements_;
  std::vector<Extent> extents_;
  std::vector<std::int64_t> words_;
  std::string_view key_;  // The start of `words_`.
  Device device_;
};

}  // namespace anystride
