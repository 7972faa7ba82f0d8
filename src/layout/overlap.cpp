#include "layout/overlap.h"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <numeric>
#include <vector>

namespace anystride {
namespace {

/// Decides whether sum(stride * x) + y = target has a solution with 0 <= x <= most for each term,
/// and 0 <= y <= slack.
class BoundedSum {
 public:
  BoundedSum(const Layout& a, const Layout& b, std::int64_t slack) : slack_(slack) {
    std::map<std::int64_t, std::int64_t> most_by_stride;
    for (const Layout* layout : {&a, &b}) {
      for (int axis = 0; axis < layout->rank(); ++axis) {
        if (layout->strides[axis] == 0 || layout->shape[axis] == 1) continue;
        most_by_stride[std::abs(layout->strides[axis])] += layout->shape[axis] - 1;
      }
    }
    terms_.push_back({.stride = 0, .most = 0, .reach = slack, .divisor = 0});
    for (const auto& [stride, most] : most_by_stride) {
      const Term smaller = terms_.back();
      terms_.push_back({stride, most, checked_add(smaller.reach, checked_mul(stride, most)),
                        std::gcd(smaller.divisor, stride)});
    }
  }

  bool may_reach(std::int64_t target) { return may_reach(target, terms_.size() - 1); }

 private:
  struct Term {
    std::int64_t stride;
    std::int64_t most;
    std::int64_t reach;    // The largest sum of this term and the smaller ones.
    std::int64_t divisor;  // Of their strides.
  };

  bool may_reach(std::int64_t target, std::size_t largest) {
    const Term& term = terms_[largest];
    if (target < 0 || target > term.reach) return false;
    if (largest == 0) return true;
    if (target % term.divisor > slack_) return false;
    const std::int64_t least = ceil_div(target - terms_[largest - 1].reach, term.stride);
    const std::int64_t most = std::min(term.most, target / term.stride);
    for (std::int64_t x = std::max<std::int64_t>(least, 0); x <= most; ++x) {
      if (--tries_left_ < 0 || may_reach(target - x * term.stride, largest - 1)) return true;
    }
    return false;
  }

  std::vector<Term> terms_;
  std::int64_t slack_;
  int tries_left_ = 100'000;
};

}  // namespace

bool may_overlap(const Layout& a, int a_size, const Layout& b, int b_size) {
  const Span a_span = span_of(a, a_size);
  const Span b_span = span_of(b, b_size);
  if (!a_span.meets(b_span)) return false;
  // Counting a's bytes up from its first and b's down from its last makes every term positive.
  return BoundedSum(a, b, a_size + b_size - 2).may_reach(b_span.end - 1 - a_span.begin);
}

bool may_overlap_itself(const Layout& layout, int element_size) {
  if (element_count(layout.shape) == 0) return false;
  // Two elements differ first on some axis, and one of them can be moved to its index 0.
  Layout rest = layout;
  for (const std::int64_t each : axes_by_stride(layout.strides)) {
    const int axis = static_cast<int>(each);
    const Layout later = sliced(rest, axis, 1, rest.shape[axis] - 1);
    rest.shape[axis] = 1;
    if (may_overlap(rest, element_size, later, element_size)) return true;
  }
  return false;
}

}  // namespace anystride
