#include "expr/lower.h"

#include <cstddef>
#include <map>
#include <optional>
#include <utility>

#include "expr/emitter.h"
#include "expr/write_index.h"
#include "layout/locate.h"
#include "layout/overlap.h"
#include "layout/text.h"

namespace anystride {
namespace {

constexpr int max_pieces = 4096;
// Past this, a reshape is being taken apart row by row, which is slower than a copy.
constexpr int max_carry_cuts = 64;
// An op is computed again for each view through which it is read, so n shifts can cost 2^n.
constexpr std::size_t max_ops_of_piece = std::size_t{8} * max_writes;
constexpr std::int64_t max_ops_of_all_attempts = 1 << 19;
// Recursing through 2000 writes overflowed a thread's stack of 1 MiB.
constexpr int max_depth = 64;

[[noreturn]] void refuse_size() {
  refuse("fuse: the views repeat the function's ops past the limit of ", max_ops_of_piece,
         " for one element, or ", max_ops_of_all_attempts, " in all. Split the function");
}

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
  Attempt(const Heap& heap, const WriteIndex& index, const Options& options, ScalarTable& scalars)
      : heap_(heap), index_(index), emitter_(heap, options, scalars) {}

  /// The loop that stores `box`, a part of write `number`'s target. Without one, `obstacle()` says
  /// how to divide the box, or is `Inside` if a later write replaces it all.
  std::optional<Loop> run(int number, const Layout& box) {
    const Array& target = heap_.writes[number].target;
    const Buffer& buffer = heap_.buffers[target.buffer];
    if (auto [last, location] = last_write(target, box, max_writes); last > number) {
      obstacle_ = std::move(location);
      return std::nullopt;
    }
    std::optional<int> value;
    while (!value) {
      const std::size_t waiting = deferred_.size();
      if (waiting == 0) {
        value = read(target, box, number + 1);
      } else if (const Deferred next = deferred_.back();
                 compute(next.number, next.access, next.inside)) {
        deferred_.pop_back();
      }
      if (!value && deferred_.size() == waiting) return std::nullopt;
    }
    emitter_.loop().store({buffer.index, target.dtype, box}, emitter_.cast(*value, target.dtype));
    return emitter_.loop().finish();
  }

  const Location& obstacle() const { return obstacle_; }
  std::int64_t ops() const { return std::ssize(values_); }

 private:
  /// A value too deep to recurse to. It is computed first, and its reader then starts again.
  struct Deferred {
    int number;
    Layout access;
    Inside inside;
  };

  /// The number of the last write before `end` that shares a byte with `access`, or else -1.
  std::pair<int, Location> last_write(const Array& array, const Layout& access, int end) const {
    while (const std::optional<int> number = index_.last_near(array, access, end)) {
      Location location = locate_in(array, access, heap_.writes[*number].target);
      if (!std::holds_alternative<Outside>(location)) return {*number, std::move(location)};
      end = *number;
    }
    return {-1, Outside{}};
  }

  /// `array`'s buffer at the offsets of `access`, as it was before write number `visible`.
  std::optional<int> read(const Array& array, const Layout& access, int visible) {
    const Buffer& buffer = heap_.buffers[array.buffer];
    if (auto [number, location] = last_write(array, access, visible); number >= 0) {
      const Array& target = heap_.writes[number].target;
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
    std::vector<std::int64_t> key(std::from_range, access.strides);
    key.insert(key.end(), {access.offset, number});
    if (const auto known = values_.find(key); known != values_.end()) return known->second;

    if (values_.size() >= max_ops_of_piece) refuse_size();
    if (depth_ == max_depth) {
      deferred_.push_back({number, access, inside});
      return std::nullopt;
    }

    const Write& write = heap_.writes[number];
    std::vector<int> operands;
    for (const Array& operand : write.operands) {
      ++depth_;
      const std::optional<int> value = read(operand, inside.compose(operand.layout), write.visible);
      --depth_;
      if (!value) return std::nullopt;
      operands.push_back(*value);
    }
    return values_[key] = emitter_.written(write, operands);
  }

  const Heap& heap_;
  const WriteIndex& index_;
  Emitter emitter_;
  std::map<std::vector<std::int64_t>, int> values_;
  Location obstacle_;
  std::vector<Deferred> deferred_;
  int depth_ = 0;
};

class Lowering {
 public:
  Lowering(const Heap& heap, const Options& options)
      : heap_(heap), options_(options), index_(heap) {}

  Pieces run() && {
    for (int number = 0; number < std::ssize(heap_.writes); ++number) {
      if (heap_.buffers[heap_.writes[number].target.buffer].kind == Buffer::Kind::memory) {
        lower_write(number);
      }
    }
    return {std::move(loops_), std::move(scalars_).sources()};
  }

 private:
  void lower_write(int number) {
    int carry_cuts = 0;
    std::vector<Layout> boxes{heap_.writes[number].target.layout};
    while (!boxes.empty()) {
      const Layout box = boxes.back();
      boxes.pop_back();
      Attempt attempt(heap_, index_, options_, scalars_);
      std::optional<Loop> loop = attempt.run(number, box);
      ops_ += attempt.ops();
      if (ops_ > max_ops_of_all_attempts) refuse_size();
      if (loop) {
        loops_.push_back(std::move(*loop));
        if (loops_.size() > max_pieces) {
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

  const Heap& heap_;
  const Options& options_;
  WriteIndex index_;
  ScalarTable scalars_;
  std::vector<Loop> loops_;
  std::int64_t ops_ = 0;
};

}  // namespace

Pieces lower(const Heap& heap, const Options& options) { return Lowering(heap, options).run(); }

}  // namespace anystride
