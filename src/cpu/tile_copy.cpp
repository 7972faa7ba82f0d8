#include "cpu/tile_copy.h"

#include <algorithm>
#include <bit>
#include <cstdlib>

namespace anystride::cpu {

TileCopy::TileCopy(const Routines& routines, const Tiling& tiling, const Access& access,
                   bool is_load, const Dims& others) {
  int size = size_of(access.dtype);
  const Dims& from = is_load ? access.layout.strides : others;
  const Dims& to = is_load ? others : access.layout.strides;
  for (int axis = tiling.tile.size() - 1; axis >= 0; --axis) {
    const std::int64_t extent = tiling.tile[axis];
    if (extent == 1) continue;
    axes_.push_back(
        {axis, {extent, from[axis], to[axis]}, access.layout.shape[axis] % extent == 0});
  }
  std::ranges::stable_sort(axes_, {}, [](const Axis& axis) { return std::abs(axis.steps.to); });
  axes_.resize(std::max<std::size_t>(axes_.size(), 4));

  if (access.memory == no_memory) {
    pattern_ = Pattern::offsets;
  } else {
    // A short run that is adjacent on both sides moves as one wider element.
    const BoxAxis inner = axes_[0].steps;
    const std::uint64_t run = inner.extent * size;
    if (axes_[0].fixed && inner.from == size && inner.to == size && run <= 16 &&
        std::has_single_bit(run)) {
      size = static_cast<int>(run);
      axes_.erase(axes_.begin());
    }
    choose_pattern(size);
  }

  // Past the axes that the pattern fixes, follow the operand's memory rather than the other's.
  const bool fixes_rows = pattern_ >= Pattern::transpose;
  std::stable_sort(
      axes_.begin() + (fixes_rows ? 2 : 1), axes_.end(), [is_load](const Axis& a, const Axis& b) {
        const auto rank = [is_load](const Axis& axis) {
          return std::pair(axis.index < 0, std::abs(is_load ? axis.steps.from : axis.steps.to));
        };
        return rank(a) < rank(b);
      });
  move_ = routines.move(pattern_, size, group_);
  const bool has_whole_lines =
      pattern_ == Pattern::rows && axes_[0].steps.extent * size >= 2 * cache_line;
  streaming_move_ = has_whole_lines ? routines.move(Pattern::streamed_rows, size, 0) : move_;
}

void TileCopy::choose_pattern(int element_size) {
  const BoxAxis columns = axes_[0].steps;
  if (columns.to != element_size) return;
  if (columns.from == element_size) {
    pattern_ = Pattern::rows;
    return;
  }
  const auto is_group = [](const Axis& axis) {
    return axis.fixed && axis.steps.extent <= max_group;
  };
  const auto adjacent = std::find_if(axes_.begin() + 1, axes_.end(), [&](const Axis& axis) {
    return axis.steps.from == element_size;
  });
  if (adjacent != axes_.end()) {
    const BoxAxis rows = adjacent->steps;
    if (is_group(axes_[0]) && rows.to == columns.extent * element_size) {
      pattern_ = Pattern::weave;
      group_ = static_cast<int>(columns.extent);
    } else if (is_group(*adjacent) && columns.from == rows.extent * element_size) {
      pattern_ = Pattern::split;
      group_ = static_cast<int>(rows.extent);
    } else if (columns.from != 0 && (rows.extent >= 4 || element_size == 8)) {
      pattern_ = Pattern::transpose;
    }
    if (pattern_ != Pattern::strided) {
      std::rotate(axes_.begin() + 1, adjacent, adjacent + 1);
      return;
    }
  }
  const std::int64_t step = columns.from / element_size;
  if (columns.from % element_size != 0) return;
  if (step == 0) {
    pattern_ = Pattern::fill;
  } else if (columns.extent <= max_group) {
    // Too short to loop over: the next axis becomes the inner one.
    if (axes_[1].steps.extent > columns.extent) std::swap(axes_[0], axes_[1]);
  } else if (step == -1) {
    pattern_ = Pattern::reverse;
  } else if (step > 1 && step <= max_group) {
    pattern_ = Pattern::pick;
    group_ = static_cast<int>(step);
  }
}

void TileCopy::run(Address to, Address from, const Dims& extents, bool may_stream) const {
  const auto box_axis = [&](const Axis& axis) {
    return BoxAxis{axis.index < 0 ? 1 : extents[axis.index], axis.steps.from, axis.steps.to};
  };
  const Box box{box_axis(axes_[2]), box_axis(axes_[1]), box_axis(axes_[0])};
  run_outer(may_stream ? streaming_move_ : move_, static_cast<int>(axes_.size()) - 1, to, from,
            extents, box);
}

void TileCopy::run_outer(Move move, int depth, Address to, Address from, const Dims& extents,
                         const Box& box) const {
  if (depth < 3) {
    move(to, from, box);
    return;
  }
  const Axis& axis = axes_[depth];
  for (std::int64_t i = 0; i < (axis.index < 0 ? 1 : extents[axis.index]); ++i) {
    run_outer(move, depth - 1, to + i * axis.steps.to, from + i * axis.steps.from, extents, box);
  }
}

std::string_view TileCopy::method() const {
  switch (pattern_) {
    case Pattern::strided:
      return "element by element";
    case Pattern::offsets:
      return "computed from the index";
    case Pattern::rows:
    case Pattern::streamed_rows:
      return "row by row";
    case Pattern::fill:
      return "repeated along each row";
    case Pattern::reverse:
      return "reversed in registers";
    case Pattern::pick:
      return "picked from whole vectors";
    case Pattern::transpose:
      return "transposed in registers";
    case Pattern::split:
      return "channels split in registers";
    case Pattern::weave:
      return "channels interleaved in registers";
  }
  return {};
}

}  // namespace anystride::cpu
