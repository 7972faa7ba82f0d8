#include "cpu/worker.h"

#include <algorithm>
#include <vector>

#include "cpu/block_runner.h"
#include "cpu/float_mode.h"

namespace anystride::cpu {
namespace {

/// Kept from call to call, so that a warm call allocates nothing.
struct ThreadMemory {
  struct alignas(cache_line) Line {
    std::byte bytes[cache_line];
  };
  std::vector<Line> scratch;
  std::vector<Cursor> cursors;
  std::vector<Place> places;
};

template <class T>
std::span<T> at_least(std::vector<T>& kept, std::size_t count) {
  if (kept.size() < count) kept = std::vector<T>(count);
  return {kept.data(), count};
}

/// Sets each operand's cursor to its start.
std::span<Cursor> start_cursors(const Schedule& schedule, std::span<std::byte* const> memory,
                                Address scratch, std::vector<Cursor>& kept) {
  const std::span cursors = at_least(kept, schedule.operands.size());
  const std::span loads = cursors.first(schedule.load_count);
  for (std::size_t k = 0; k < cursors.size(); ++k) {
    const Operand& operand = schedule.operands[k];
    const int index = operand.access.memory;
    const Address start = index == no_memory ? 0 : reinterpret_cast<Address>(memory[index]);
    Cursor& cursor = cursors[k];
    cursor = {.base = start + operand.access.layout.offset,
              .end = (operand.copy ? scratch : start) + operand.end,
              .pitch = schedule.tiling.pitch(operand.line_strides),
              .ahead = operand.ahead,
              .size = operand.size,
              .uniform = operand.mode == Mode::uniform};
    if (k < loads.size() || operand.copy) continue;
    cursor.in_place = std::ranges::contains(loads, cursor.base, &Cursor::base);
    // The lines of an operand updated in place are in the cache already.
    cursor.streams = schedule.streams && !cursor.in_place;
  }
  return cursors;
}

class Worker {
 public:
  Worker(const Schedule& schedule, std::span<std::byte* const> memory,
         std::span<const ScalarBits> scalars, ThreadMemory& kept)
      : schedule_(schedule),
        scratch_(reinterpret_cast<Address>(
            at_least(kept.scratch, ceil_div(schedule.scratch_bytes, cache_line)).data())),
        cursors_(start_cursors(schedule, memory, scratch_, kept.cursors)),
        loads_(cursors_.first(schedule.load_count)),
        blocks_(schedule, scratch_, cursors_, at_least(kept.places, schedule.program.values.size()),
                scalars),
        extents_(schedule.tiling.tile) {}

  void run(std::int64_t first, std::int64_t last) {
    const Dims& counts = schedule_.tile_counts;
    Dims index = counts;
    for (std::int64_t axis = counts.size() - 1, rest = first; axis >= 0; --axis) {
      index[axis] = rest % counts[axis];
      rest /= counts[axis];
    }
    const int along = schedule_.joined_axis;
    for (std::int64_t tile = first, joined = 1; tile < last; tile += joined) {
      if (along >= 0) joined = std::min(counts[along] - index[along], last - tile);
      enter_tile(index, joined, tile == first);
      if (along >= 0) index[along] += joined - 1;
      for (int axis = counts.size() - 1; axis >= 0 && ++index[axis] == counts[axis]; --axis) {
        index[axis] = 0;
      }
      if (schedule_.plain_copy) {
        schedule_.plain_copy->run(cursors_[1].tile, cursors_[0].tile, extents_);
        continue;
      }
      for (std::size_t k = 0; k < loads_.size(); ++k) {
        const std::span lines = schedule_.operands[k].footprint;
        if (lines.empty()) continue;
        loads_[k].prefetcher.aim(tile_address(k, index), lines, schedule_.blocks_per_tile);
      }
      run_planes(0);
      leave_tile();
    }
    if (schedule_.streams) schedule_.routines.fence();
  }

 private:
  Address tile_address(std::size_t k, const Dims& index) const {
    const Dims& strides = schedule_.operands[k].access.layout.strides;
    Address address = cursors_[k].base;
    for (int axis = 0; axis < index.size(); ++axis) {
      address += index[axis] * schedule_.tiling.tile[axis] * strides[axis];
    }
    return address;
  }

  /// Takes `joined` tiles as one.
  void enter_tile(const Dims& index, std::int64_t joined, bool is_first) {
    const Tiling& tiling = schedule_.tiling;
    bool reshaped = is_first;
    line_length_ = 1;
    for (int axis = 0; axis < index.size(); ++axis) {
      const std::int64_t rest = schedule_.shape[axis] - index[axis] * tiling.tile[axis];
      const std::int64_t extent =
          std::min(tiling.tile[axis] * (axis == schedule_.joined_axis ? joined : 1), rest);
      reshaped = reshaped || extent != extents_[axis];
      extents_[axis] = extent;
      if (axis >= tiling.line_axis) line_length_ *= extent;
    }
    for (std::size_t k = 0; k < cursors_.size(); ++k) {
      const Operand& operand = schedule_.operands[k];
      Cursor& cursor = cursors_[k];
      cursor.tile = tile_address(k, index);
      cursor.plane = operand.copy ? scratch_ + operand.stage : cursor.tile;
      // A broadcast operand's stage may hold this tile already.
      if (operand.copy && k < loads_.size() && (reshaped || cursor.held != cursor.tile)) {
        operand.copy->run(cursor.plane, cursor.tile, extents_);
        cursor.held = cursor.tile;
      }
    }
  }

  void leave_tile() {
    for (std::size_t k = loads_.size(); k < cursors_.size(); ++k) {
      const Operand& operand = schedule_.operands[k];
      if (!operand.copy) continue;
      const bool streams =
          schedule_.streams && !std::ranges::contains(loads_, cursors_[k].base, &Cursor::base);
      operand.copy->run(cursors_[k].tile, scratch_ + operand.stage, extents_, streams);
    }
  }

  void run_planes(int axis) {
    const int row_axis = schedule_.tiling.row_axis;
    while (axis < row_axis && extents_[axis] == 1) ++axis;
    if (axis >= row_axis) {
      blocks_.run({row_axis < 0 ? 1 : extents_[row_axis], line_length_});
      return;
    }
    const auto advance = [&](std::int64_t count) {
      for (std::size_t k = 0; k < cursors_.size(); ++k) {
        cursors_[k].plane += count * schedule_.operands[k].line_strides[axis];
      }
    };
    for (std::int64_t i = 0; i < extents_[axis]; ++i) {
      run_planes(axis + 1);
      advance(1);
    }
    advance(-extents_[axis]);
  }

  const Schedule& schedule_;
  Address scratch_;
  std::span<Cursor> cursors_;
  std::span<Cursor> loads_;
  BlockRunner blocks_;
  Dims extents_;
  std::int64_t line_length_ = 0;
};

}  // namespace

void run_tiles(const Schedule& schedule, std::span<std::byte* const> memory,
               std::span<const ScalarBits> scalars, std::int64_t first, std::int64_t last) {
  thread_local ThreadMemory kept;
  const IeeeMode ieee;
  Worker(schedule, memory, scalars, kept).run(first, last);
}

}  // namespace anystride::cpu
