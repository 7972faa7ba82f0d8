#pragma once

#include <optional>
#include <span>
#include <vector>

#include "conv/filter.h"
#include "conv/image.h"
#include "expr/program.h"
#include "expr/scalar_source.h"

// A call's memory is numbered: the arguments, then the bias, then the outputs.

namespace anystride::conv {

/// A function of the sums, as one straight-line program for each element of the output.
struct Epilogue {
  /// Of its accesses only the dtypes count, and its scalars are `scalars` in order.
  Loop loop;
  /// For each of the loop's loads, its array over the output's shape, or nothing for the sums.
  std::vector<std::optional<Image>> loads;
  std::vector<ScalarSource> scalars;

  DType dtype() const { return loop.stores.front().dtype; }
};

/// `output` is absent if the result is new. With `accumulates`, the program loads it and adds.
Epilogue lower_epilogue(const Function& function, const Filter& filter, const Dims& shape,
                        std::span<const Argument> arguments, const std::optional<Image>& output,
                        bool accumulates);

}  // namespace anystride::conv
