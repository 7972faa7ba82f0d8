#pragma once

#include <cstdint>
#include <numeric>
#include <ostream>
#include <vector>

#include "layout/layout.h"

namespace anystride {

inline void PrintTo(const Dims& dims, std::ostream* out) { *out << to_string(dims); }

/// Every index of `shape`, in row-major order.
inline std::vector<Dims> indices_of(const Dims& shape) {
  std::vector<Dims> indices;
  for (std::int64_t number = 0; number < element_count(shape); ++number) {
    Dims& index = indices.emplace_back(shape);
    std::int64_t rest = number;
    for (int axis = shape.size() - 1; axis >= 0; rest /= shape[axis--]) {
      index[axis] = rest % shape[axis];
    }
  }
  return indices;
}

/// Every element's offset, in row-major order.
inline std::vector<std::int64_t> offsets_of(const Layout& layout) {
  std::vector<std::int64_t> offsets;
  for (const Dims& index : indices_of(layout.shape)) {
    offsets.push_back(
        std::inner_product(index.begin(), index.end(), layout.strides.begin(), layout.offset));
  }
  return offsets;
}

}  // namespace anystride
