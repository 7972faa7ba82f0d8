#include "anystride/transform.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <utility>

#include "layout/divisor.h"
#include "layout/layout.h"
#include "layout/text.h"

namespace anystride {
namespace {

std::int64_t dot(const Dims& a, const Dims& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), std::int64_t{0});
}

void check_extents(std::string_view name, const Dims& shape) {
  if (std::ranges::any_of(shape, [](std::int64_t extent) { return extent < 1; })) {
    refuse(name, ": extents must be positive, not ", shape);
  }
  element_count(shape);  // Refuses an overflow.
}

void scatter(Dims& target, const Dims& axes, const Dims& values) {
  for (int place = 0; place < axes.size(); ++place) target[axes[place]] = values[place];
}

/// All the links' `axes`, which must name each of `rank` axes once. A negative `rank` is any.
int checked_rank(std::span<const Link> links, Dims Link::* axes, int rank) {
  Dims named;
  for (const Link& link : links) {
    for (const std::int64_t axis : link.*axes) named.push_back(axis);
  }
  if (rank < 0) rank = named.size();
  if (!std::ranges::is_permutation(named, all_axes(rank))) {
    refuse("then: axes ", named, " do not name each of ", rank, " once");
  }
  return rank;
}

}  // namespace

Transform::Transform(std::string_view name, const Dims& lower, const Dims& upper,
                     const Dims& coefficients, std::int64_t start)
    : name_(name), lower_(lower), upper_(upper), coefficients_(coefficients), start_(start) {
  check_extents(name, lower);
  check_extents(name, upper);
  if (coefficients.size() != upper.size()) {
    refuse(name, ": extents ", upper, " have coefficients ", coefficients);
  }
  if (name != "pad" && has_padding()) {
    refuse(name, ": ", to_string(*this), " reaches outside its axis");
  }
  for (const std::int64_t extent : lower) {
    const MagicDivisor magic = magic_divisor(extent, 64);
    multipliers_.push_back(static_cast<std::int64_t>(magic.multiplier));
    shifts_.push_back(magic.shift);
  }
}

bool Transform::has_padding() const {
  const Span reach = span_of({upper_, coefficients_, start_}, 1);
  return reach.begin < 0 || reach.end > element_count(lower_);
}

Transform Transform::pass_through(std::int64_t extent) {
  return {"pass_through", {extent}, {extent}, {1}, 0};
}

Transform Transform::pad(std::int64_t extent, std::int64_t before, std::int64_t after) {
  if (before < 0 || after < 0) refuse("pad: ", before, " and ", after, " must not be negative");
  return {"pad", {extent}, {checked_add(extent, checked_add(before, after))}, {1}, -before};
}

Transform Transform::embed(std::int64_t extent, const Dims& upper, const Dims& coefficients) {
  return {"embed", {extent}, upper, coefficients, 0};
}

Transform Transform::merge(const Dims& lower) {
  return {"merge", lower, {element_count(lower)}, {1}, 0};
}

Transform Transform::unmerge(const Dims& upper) {
  return {"unmerge", {element_count(upper)}, upper, row_major_layout(upper, 1).strides, 0};
}

Transform Transform::slice(std::int64_t extent, std::int64_t begin, std::int64_t end,
                           std::int64_t step) {
  if (step == 0) refuse("slice: the step cannot be 0");
  const std::int64_t sign = step > 0 ? 1 : -1;
  const std::int64_t distance = checked_add(checked_mul(sign, end), checked_mul(-sign, begin));
  return {"slice", {extent}, {ceil_div(distance, checked_mul(sign, step))}, {step}, begin};
}

Transform Transform::freeze(std::int64_t extent, std::int64_t index) {
  return {"freeze", {extent}, {}, {}, index};
}

Transform Transform::insert(std::int64_t extent) { return {"insert", {}, {extent}, {0}, 0}; }

Transform Transform::vectorize(std::int64_t extent, std::int64_t width) {
  if (width < 1 || extent % width != 0) refuse("vectorize: ", width, " does not divide ", extent);
  return {"vectorize", {extent}, {extent / width}, {width}, 0};
}

std::optional<Dims> Transform::operator()(const Dims& upper) const {
  std::int64_t number = start_ + dot(upper, coefficients_);
  if (number < 0 || number >= element_count(lower_)) return std::nullopt;
  Dims digits = lower_;
  for (int axis = lower_.size() - 1; axis >= 0; --axis) {
    const MagicDivisor magic{static_cast<std::uint64_t>(multipliers_[axis]),
                             static_cast<int>(shifts_[axis])};
    const auto quotient = static_cast<std::int64_t>(magic.quotient(number, 64));
    digits[axis] = number - quotient * lower_[axis];
    number = quotient;
  }
  return digits;
}

std::string to_string(const Transform& transform) {
  return text(transform.name_, "(", transform.upper_, " by ", transform.coefficients_, " from ",
              transform.start_, " to ", transform.lower_, ")");
}

CoordinateMap::CoordinateMap(const Dims& shape, const Dims& strides)
    : memory_shape_(shape), memory_strides_(strides), shape_(shape), strided_(Strided{strides}) {
  check_extents("map", shape);
  if (strides.size() != shape.size()) refuse("map: shape ", shape, " has strides ", strides);
  span_of({shape, strides}, 1);  // Refuses an overflow.
}

CoordinateMap CoordinateMap::then(std::vector<Link> links) const {
  checked_rank(links, &Link::lower_axes, shape_.size());
  CoordinateMap next = *this;
  next.shape_ = Dims::filled(checked_rank(links, &Link::upper_axes, -1), 0);
  if (strided_) next.strided_->strides = next.shape_;

  for (const auto& [transform, lower_axes, upper_axes] : links) {
    const Dims taken = permuted(shape_, lower_axes);
    if (taken != transform.lower_ || upper_axes.size() != transform.upper_.size()) {
      refuse("then: ", transform, " cannot take extents ", taken, " and give axes ", upper_axes);
    }
    scatter(next.shape_, upper_axes, transform.upper_);
    if (!next.strided_) continue;

    const std::optional<Layout> line =
        reshaped({taken, permuted(strided_->strides, lower_axes)}, {element_count(taken)}, 0);
    if (!line || transform.has_padding()) {
      next.strided_.reset();
      continue;
    }
    Dims strides = transform.coefficients_;
    for (std::int64_t& stride : strides) stride = checked_mul(stride, line->strides[0]);
    scatter(next.strided_->strides, upper_axes, strides);
    next.strided_->start += transform.start_ * line->strides[0];
  }
  next.stages_.push_back(std::move(links));
  return next;
}

std::optional<std::int64_t> CoordinateMap::offset(const Dims& index) const {
  const auto within = [](std::int64_t at, std::int64_t extent) { return at >= 0 && at < extent; };
  if (!std::ranges::equal(index, shape_, within)) {
    refuse("offset: index ", index, " is outside shape ", shape_);
  }
  Dims upper = index;
  for (const std::vector<Link>& links : std::views::reverse(stages_)) {
    int rank = 0;
    for (const Link& link : links) rank += link.lower_axes.size();
    Dims lower = Dims::filled(rank, 0);
    for (const Link& link : links) {
      const std::optional<Dims> part = link.transform(permuted(upper, link.upper_axes));
      if (!part) return std::nullopt;
      scatter(lower, link.lower_axes, *part);
    }
    upper = lower;
  }
  return dot(upper, memory_strides_);
}

std::string to_string(const CoordinateMap& map) {
  std::string lines = text(map.memory_shape_, " with strides ", map.memory_strides_);
  for (const std::vector<Link>& links : map.stages_) {
    lines += "\nthen";
    for (const Link& link : links) {
      lines += text("\n  ", link.lower_axes, " -> ", link.upper_axes, ": ", link.transform);
    }
  }
  return lines;
}

}  // namespace anystride
