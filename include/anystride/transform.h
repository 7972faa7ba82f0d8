#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "anystride/dims.h"

// An algebra of layouts. A transform takes an upper index, which a user sees, to a lower one that
// is nearer to memory. A chain of them takes an index to an offset, or finds it to be padding.
// Whatever is invalid throws std::invalid_argument when it is built.

namespace anystride {

class Transform {
 public:
  /// lower = upper
  static Transform pass_through(std::int64_t extent);
  /// lower = upper - before, and padding where that is outside [0, extent)
  static Transform pad(std::int64_t extent, std::int64_t before, std::int64_t after);
  /// lower = dot(upper, coefficients), which must stay below `extent`. Windows may overlap.
  static Transform embed(std::int64_t extent, const Dims& upper, const Dims& coefficients);
  /// lower = the row-major digits of upper. The inverse of `unmerge`.
  static Transform merge(const Dims& lower);
  /// lower = the row-major number whose digits are upper
  static Transform unmerge(const Dims& upper);
  /// lower = begin + upper * step, for as long as that is before `end`. `step` may be negative.
  static Transform slice(std::int64_t extent, std::int64_t begin, std::int64_t end,
                         std::int64_t step = 1);
  /// lower = index, with no upper axis
  static Transform freeze(std::int64_t extent, std::int64_t index);
  /// An upper axis with no lower one: a broadcast.
  static Transform insert(std::int64_t extent);
  /// lower = upper * width, the start of each vector. `width` must divide `extent`.
  static Transform vectorize(std::int64_t extent, std::int64_t width);

  const Dims& upper_shape() const { return upper_; }
  const Dims& lower_shape() const { return lower_; }

  /// Empty for padding. `upper` must lie within `upper_shape()`.
  std::optional<Dims> operator()(const Dims& upper) const;

  friend std::string to_string(const Transform& transform);

 private:
  friend class CoordinateMap;

  Transform(std::string_view name, const Dims& lower, const Dims& upper, const Dims& coefficients,
            std::int64_t start);
  bool has_padding() const;

  std::string_view name_;
  Dims lower_;
  Dims upper_;
  // With one lower axis, lower = start + dot(upper, coefficients). With more, a merge divides by
  // multiplying and shifting.
  Dims coefficients_;
  std::int64_t start_;
  Dims multipliers_;
  Dims shifts_;
};

/// A transform, with the axes that it takes and the places of those that it gives.
struct Link {
  Transform transform;
  Dims lower_axes;
  Dims upper_axes;
};

/// offset = start + dot(index, strides)
struct Strided {
  Dims strides;
  std::int64_t start = 0;

  friend bool operator==(const Strided&, const Strided&) = default;
};

/// A chain of transforms over strided memory.
class CoordinateMap {
 public:
  CoordinateMap(const Dims& shape, const Dims& strides);

  /// This map seen through `links`, which between them take each of its axes once, and give each
  /// of the new map's once.
  CoordinateMap then(std::vector<Link> links) const;

  const Dims& shape() const { return shape_; }

  /// Empty for padding. Throws if `index` is outside `shape()`.
  std::optional<std::int64_t> offset(const Dims& index) const;

  /// The whole chain as plain strides, unless it has padding, or merges unevenly spaced axes.
  const std::optional<Strided>& strided() const { return strided_; }

  friend std::string to_string(const CoordinateMap& map);

 private:
  Dims memory_shape_;
  Dims memory_strides_;
  std::vector<std::vector<Link>> stages_;
  Dims shape_;
  std::optional<Strided> strided_;
};

}  // namespace anystride
