#include "expr/lower.h"

#include <map>
#include <optional>
#include <ranges>
#include <utility>

#include "expr/emitter.h"
#include "layout/locate.h"
#include "layout/overlap.h"
#include "layout/text.h"

namespace anystride {
namespace {

constexpr int max_pieces = 4096;
// Past this, a reshape is being taken apart row by row, which is slower than a copy.
constexpr int max_carry_cuts = 64;

[[noreturn]] void refuse_view() {
  refuse(
      "fuse: this view of a computed or overwritten array cannot be expressed with strides. "
      "Split the function before the reshape or bit cast");
}

/// Like `locate`, but `Outside` means that no byte is shared.
Location locate_in(const Array& array, const Layout& access, const Array& region) {
  const int size = size_of(array.dtype);
  const int region_size = size_of(region.dtype);
  if (!span_of(access, size).meets(span_of(region.layout, region_size))) return Outside{};
  Location location = size == region_size ? locate(access, region.layout) : Outside{};
  if (std::holds_alternative<Inside>(location)) return location;
  if (!may_overlap(access, size, region.layout, region_size)) return Outside{};
  if (std::holds_alternative<Outside>(location)) refuse_view();
  return location;
}

/// One try at computing part of a write. It stops at the first read that is not affine there.
class Attempt {
 public:
  Attempt(const Heap& heap, const Options& options, std::vector<ScalarSource>& scalars)
      : heap_(heap), emitter_(heap, options, scalars) {}

  /// The loop that stores `box`, a part of write `number`'s target. Without one, `obstacle()` says
  /// how to divide the box, or is `Inside` if a later write replaces it all.
  std::optional<Loop> run(int number, const Layout& box) {
    const Array& target = heap_.writes[number].target;
    const Buffer& buffer = heap_.buffers[target.buffer];
    for (const int later : buffer.writes) {
      if (later <= number) continue;
      obstacle_ = locate_in(target, box, heap_.writes[later].target);
      if (!std::holds_alternative<Outside>(obstacle_)) return std::nullopt;
    }
    const std::optional<int> value = read(target, box, number + 1);
    if (!value) return std::nullopt;
    emitter_.loop().store({buffer.index, target.dtype, box}, emitter_.cast(*value, target.dtype));
    return emitter_.loop().finish();
  }

  const Location& obstacle() const { return obstacle_; }

 private:
  /// `array`'s buffer at the offsets of `access`, as it was before write number `visible`.
  std::optional<int> read(const Array& array, const Layout& access, int visible) {
    const Buffer& buffer = heap_.buffers[array.buffer];
    for (const int number : std::views::reverse(buffer.writes)) {
      if (number >= visible) continue;
      const Array& target = heap_.writes[number].target;
      Location location = locate_in(array, access, target);
      if (std::holds_alternative<Outside>(location)) continue;
      if (!std::holds_alternative<Inside>(location)) {
        obstacle_ = std::move(location);
        return std::nullopt;
      }
      const std::optional<int> value = compute(number, access, std::get<Inside>(location));
      if (!value || (!array.rounded && array.dtype == target.dtype)) return value;
      return emitter_.bitcast(emitter_.cast(*value, target.dtype), array.dtype);
    }
    if (buffer.kind == Buffer::Kind::intermediate) refuse_view();
    if (buffer.kind == Buffer::Kind::host_value && span_of(access, 1).end > 1) refuse_view();
    return emitter_.initial(buffer, array.dtype, access);
  }

  std::optional<int> compute(int number, const Layout& access, const Inside& inside) {
    std::vector<std::int64_t> key(access.strides.begin(), access.strides.end());
    key.insert(key.end(), {access.offset, number});
    if (const auto known = values_.find(key); known != values_.end()) return known->second;

    const Write& write = heap_.writes[number];
    std::vector<int> operands;
    for (const Array& operand : write.operands) {
      const std::optional<int> value = read(operand, inside.compose(operand.layout), write.visible);
      if (!value) return std::nullopt;
      operands.push_back(*value);
    }
    return values_[key] = emitter_.written(write, operands);
  }

  const Heap& heap_;
  Emitter emitter_;
  std::map<std::vector<std::int64_t>, int> values_;
  Location obstacle_;
};

void lower_write(const Heap& heap, const Options& options, int number, Pieces& pieces) {
  int carry_cuts = 0;
  std::vector<Layout> boxes{heap.writes[number].target.layout};
  while (!boxes.empty()) {
    const Layout box = boxes.back();
    boxes.pop_back();
    Attempt attempt(heap, options, pieces.scalars);
    if (std::optional<Loop> loop = attempt.run(number, box)) {
      pieces.loops.push_back(std::move(*loop));
      if (pieces.loops.size() > max_pieces) {
        refuse("fuse: the views cut the results into more than ", max_pieces, " pieces");
      }
    } else if (const auto* factor = std::get_if<Factor>(&attempt.obstacle())) {
      boxes.push_back(unmerged(box, factor->axis, factor->inner));
    } else if (const auto* cut = std::get_if<Cut>(&attempt.obstacle())) {
      if (cut->at_carry && ++carry_cuts > max_carry_cuts) refuse_view();
      boxes.push_back(sliced(box, cut->axis, cut->at, box.shape[cut->axis] - cut->at));
      boxes.push_back(sliced(box, cut->axis, 0, cut->at));
    }
  }
}

}  // namespace

Pieces lower(const Heap& heap, const Options& options) {
  Pieces pieces;
  for (int number = 0; number < std::ssize(heap.writes); ++number) {
    if (heap.buffers[heap.writes[number].target.buffer].kind == Buffer::Kind::memory) {
      lower_write(heap, options, number, pieces);
    }
  }
  return pieces;
}

}  // namespace anystride
