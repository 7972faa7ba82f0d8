#include "expr/write_index.h"

#include <algorithm>
#include <numeric>

namespace anystride {
namespace {

/// The strides from row to row of the buffer's writes, as many as fit.
Dims periods_of(const Heap& heap, const Buffer& buffer) {
  Dims periods;
  for (const int number : buffer.writes) {
    const Array& target = heap.writes[number].target;
    for (const std::int64_t stride : target.layout.strides) {
      const bool is_new = !std::ranges::contains(periods, stride);
      if (stride > size_of(target.dtype) && is_new && periods.size() < max_rank) {
        periods.push_back(stride);
      }
    }
  }
  return periods;
}

/// Law: holds the offset of each of the layout's bytes, modulo `period`.
Span remainders(Layout layout, int element_size, std::int64_t period) {
  for (std::int64_t& stride : layout.strides) stride %= period;
  const Span span = span_of(layout, element_size);
  const std::int64_t begin = floor_mod(span.begin, period);
  return span.size() > period - begin ? Span{0, period} : Span{begin, begin + span.size()};
}

std::vector<Span> footprint_of(const Layout& layout, DType dtype, const Dims& periods) {
  std::vector<Span> spans;
  for (const std::int64_t period : periods) {
    spans.push_back(remainders(layout, size_of(dtype), period));
  }
  spans.push_back(span_of(layout, size_of(dtype)));
  return spans;
}

}  // namespace

WriteIndex::WriteIndex(const Heap& heap) : heap_(heap), trees_(heap.buffers.size()) {
  for (int buffer = 0; buffer < std::ssize(trees_); ++buffer) {
    const auto count = static_cast<int>(heap.buffers[buffer].writes.size());
    if (count < 2) continue;
    trees_[buffer] = {periods_of(heap, heap.buffers[buffer]), std::vector<Footprint>(count)};
    build(buffer, 0, count);
  }
}

WriteIndex::Footprint WriteIndex::build(int buffer, int first, int last) {
  Tree& tree = trees_[buffer];
  if (last - first == 1) {
    const Array& target = heap_.writes[heap_.buffers[buffer].writes[first]].target;
    return footprint_of(target.layout, target.dtype, tree.periods);
  }
  const int middle = std::midpoint(first, last);
  Footprint hull = build(buffer, first, middle);
  std::ranges::transform(hull, build(buffer, middle, last), hull.begin(), [](Span a, Span b) {
    return Span{std::min(a.begin, b.begin), std::max(a.end, b.end)};
  });
  return tree.hulls[middle] = hull;
}

std::optional<int> WriteIndex::last_near(const Array& array, const Layout& access, int end) const {
  const auto count = static_cast<int>(heap_.buffers[array.buffer].writes.size());
  if (count == 0) return std::nullopt;
  const Footprint footprint =
      count > 1 ? footprint_of(access, array.dtype, trees_[array.buffer].periods) : Footprint{};
  return search(array.buffer, 0, count, footprint, end);
}

std::optional<int> WriteIndex::search(int buffer, int first, int last, const Footprint& footprint,
                                      int end) const {
  const int earliest = heap_.buffers[buffer].writes[first];
  if (earliest >= end) return std::nullopt;
  if (last - first == 1) return earliest;
  const int middle = std::midpoint(first, last);
  if (!std::ranges::equal(trees_[buffer].hulls[middle], footprint, &Span::meets)) {
    return std::nullopt;
  }
  const std::optional<int> later = search(buffer, middle, last, footprint, end);
  return later ? later : search(buffer, first, middle, footprint, end);
}

}  // namespace anystride
