#pragma once

#include <cstdint>
#include <cstdlib>
#include <random>
#include <utility>

#include "layout/layout.h"

namespace anystride {

/// How many random cases to run: `sample`, or with ANYSTRIDE_TEST_ALL set, ten times as many.
inline int rounds(int sample) {
  return std::getenv("ANYSTRIDE_TEST_ALL") != nullptr ? 10 * sample : sample;
}

class Random {
 public:
  explicit Random(unsigned seed) : engine_(seed) {}

  std::int64_t between(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(engine_() % (high - low + 1));
  }
  bool one_in(int count) { return between(1, count) == 1; }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }
  Dims order(int rank) {
    Dims axes = all_axes(rank);
    for (int axis = 1; axis < rank; ++axis) std::swap(axes[axis], axes[between(0, axis)]);
    return axes;
  }
  /// About `count` elements, in extents that are multiples of `unit`.
  Dims shape(int rank, std::int64_t count, std::int64_t unit = 1) {
    Dims extents = Dims::filled(rank, unit);
    Dims weights;
    for (int axis = 0; axis < rank; ++axis) weights.push_back(pick({1, 2, 8, 8}));
    while (element_count(extents) < count) {
      const std::int64_t axis = between(0, rank - 1);
      if (between(1, 8) > weights[axis]) continue;
      extents[axis] += unit * between(1, 1 + extents[axis] / unit / 3);
    }
    return extents;
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace anystride
