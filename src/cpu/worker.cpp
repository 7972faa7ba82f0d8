#include "cpu/worker.h"

#include <algorithm>
#include <vector>

#include "cpu/float_mode.h"

namespace anystride::cpu {
namespace {

/// Where a thread stands in one operand.
struct Cursor {
  Address base = 0;
  Address tile = 0;
  Address line = 0;  ///< In the operand or its stage.
  Address end = 0;   ///< A load may be padded up to here.
  Address held = 0;  ///< What its register or its stage was last filled from.
  int size = 0;
  bool uniform = false;
  bool streams = false;
};

/// Kept from call to call, so that a warm call allocates nothing.
struct ThreadMemory {
  struct alignas(cache_line) Line {
    std::byte bytes[cache_line];
  };
  std::vector<Line> scratch;
  std::vector<Cursor> cursors;
  std::vector<Address> values;
};

template <class T>
std::span<T> at_least(std::vector<T>& kept, std::size_t count) {
  if (kept.size() < count) kept = std::vector<T>(count);
  return {kept.data(), count};
}

class Worker {
 public:
  Worker(const Schedule& schedule, std::span<std::byte* const> memory, ThreadMemory& kept)
      : schedule_(schedule),
        program_(schedule.program),
        scratch_(reinterpret_cast<Address>(
            at_least(kept.scratch, schedule.scratch_bytes / cache_line).data())),
        cursors_(at_least(kept.cursors, schedule.operands.size())),
        loads_(cursors_.first(schedule.load_count)),
        stores_(cursors_.subspan(schedule.load_count)),
        values_(at_least(kept.values, program_.registers.size())) {
    for (std::size_t value = 0; value < values_.size(); ++value) values_[value] = home(value);
    for (std::size_t k = 0; k < cursors_.size(); ++k) {
      const Operand& operand = schedule.operands[k];
      const int index = operand.access.memory;
      const Address start = index == no_memory ? 0 : reinterpret_cast<Address>(memory[index]);
      cursors_[k] = {.base = start + operand.access.layout.offset,
                     .end = (operand.mode == Mode::staged ? scratch_ : start) + operand.end,
                     .size = operand.size,
                     .uniform = operand.mode == Mode::uniform,
                     .streams = schedule.streams && operand.mode == Mode::direct};
    }
    // The lines of an operand updated in place are in the cache already.
    for (Cursor& store : stores_) {
      store.streams = store.streams && std::ranges::count(loads_, store.base, &Cursor::base) == 0;
    }
    writes_in_last_call_ = stores_.size() == 1 && !stores_[0].streams && !program_.calls.empty() &&
                           program_.calls.back().result == program_.results[0];
  }

  void run(std::span<const ScalarBits> scalars, std::int64_t first, std::int64_t last) {
    for (std::size_t k = 0; k < schedule_.scalars.size(); ++k) {
      spread(loads_.size() + k, reinterpret_cast<Address>(&scalars[schedule_.scalars[k]]));
    }
    const Dims& counts = schedule_.tile_counts;
    Dims index = counts;
    for (std::int64_t axis = counts.size() - 1, rest = first; axis >= 0; --axis) {
      index[axis] = rest % counts[axis];
      rest /= counts[axis];
    }
    extents_ = schedule_.tiling.tile;
    for (std::int64_t tile = first; tile < last; ++tile) {
      run_tile(index, tile == first);
      for (int axis = counts.size() - 1; axis >= 0 && ++index[axis] == counts[axis]; --axis) {
        index[axis] = 0;
      }
    }
    if (schedule_.streams) schedule_.routines.fence();
  }

 private:
  Address home(std::size_t value) const { return scratch_ + program_.registers[value]; }

  void spread(std::size_t input, Address element) {
    schedule_.fills[input](home(input), element,
                           {{}, {}, {program_.block, 0, program_.sizes[input]}});
  }

  void run_tile(const Dims& index, bool is_first) {
    const Tiling& tiling = schedule_.tiling;
    bool reshaped = is_first;
    line_length_ = 1;
    for (Cursor& cursor : cursors_) cursor.tile = cursor.base;
    for (int axis = 0; axis < index.size(); ++axis) {
      const std::int64_t start = index[axis] * tiling.tile[axis];
      const std::int64_t extent = std::min(tiling.tile[axis], schedule_.shape[axis] - start);
      reshaped = reshaped || extent != extents_[axis];
      extents_[axis] = extent;
      if (axis >= tiling.line_axis) line_length_ *= extent;
      for (std::size_t k = 0; k < cursors_.size(); ++k) {
        cursors_[k].tile += start * schedule_.operands[k].access.layout.strides[axis];
      }
    }

    for (std::size_t k = 0; k < cursors_.size(); ++k) {
      const Operand& operand = schedule_.operands[k];
      Cursor& cursor = cursors_[k];
      cursor.line = operand.copy ? scratch_ + operand.stage : cursor.tile;
      // A broadcast operand's stage may hold this tile already.
      if (operand.copy && k < loads_.size() && (reshaped || cursor.held != cursor.tile)) {
        operand.copy->run(cursor.line, cursor.tile, extents_);
        cursor.held = cursor.tile;
      }
    }
    run_lines(0);
    for (std::size_t k = loads_.size(); k < cursors_.size(); ++k) {
      const Operand& operand = schedule_.operands[k];
      if (operand.copy) operand.copy->run(cursors_[k].tile, scratch_ + operand.stage, extents_);
    }
  }

  void run_lines(int axis) {
    while (axis < schedule_.tiling.line_axis && extents_[axis] == 1) ++axis;
    if (axis == schedule_.tiling.line_axis) {
      run_line();
      return;
    }
    const auto advance = [&](std::int64_t count) {
      for (std::size_t k = 0; k < cursors_.size(); ++k) {
        cursors_[k].line += count * schedule_.operands[k].line_strides[axis];
      }
    };
    for (std::int64_t i = 0; i < extents_[axis]; ++i) {
      run_lines(axis + 1);
      advance(1);
    }
    advance(-extents_[axis]);
  }

  void run_line() {
    refresh_uniforms();
    // A cache line that two blocks shared could not stream, so the first block ends where one does.
    std::int64_t count = program_.block;
    if (stores_[0].streams && line_length_ > count) {
      count -= (stores_[0].line & (cache_line - 1)) / stores_[0].size;
    }
    for (std::int64_t at = 0; at < line_length_; at += count, count = program_.block) {
      run_block(at, std::min(count, line_length_ - at));
    }
  }

  void refresh_uniforms() {
    for (std::size_t k = 0; k < loads_.size(); ++k) {
      Cursor& load = loads_[k];
      if (!load.uniform || load.held == load.line) continue;
      spread(k, load.line);
      load.held = load.line;
      changed_ |= uniform_bit(k);
    }
    if (changed_ == 0) return;
    for (const Call& call : program_.uniform_calls) {
      if ((call.depends_on & changed_) != 0) run_call(call, program_.block / granule);
    }
    changed_ = 0;
  }

  void run_block(std::int64_t at, std::int64_t count) {
    const Routines& routines = schedule_.routines;
    const std::int64_t granules = (count + granule - 1) / granule;
    for (std::size_t k = 0; k < loads_.size(); ++k) {
      const Cursor& load = loads_[k];
      if (load.uniform) continue;
      values_[k] = load.line + at * load.size;
      if (values_[k] + granules * granule * load.size > load.end) {
        routines.copy(home(k), values_[k], count * load.size);
        values_[k] = home(k);
      }
    }
    const bool skips_register = writes_in_last_call_ && count % granule == 0;
    if (writes_in_last_call_) {
      const int result = program_.results[0];
      values_[result] = skips_register ? stores_[0].line + at * stores_[0].size : home(result);
    }
    for (const Call& call : program_.calls) run_call(call, granules);
    if (skips_register) return;
    for (std::size_t k = 0; k < stores_.size(); ++k) {
      const Cursor& store = stores_[k];
      (store.streams ? routines.stream : routines.copy)(
          store.line + at * store.size, values_[program_.results[k]], count * store.size);
    }
  }

  void run_call(const Call& call, std::int64_t granules) const {
    const auto& [a, b, c, d] = call.operands;
    call.map(values_[call.result], values_[a], values_[b], values_[c], values_[d], granules);
  }

  const Schedule& schedule_;
  const BlockProgram& program_;
  Address scratch_;
  std::span<Cursor> cursors_;
  std::span<Cursor> loads_;
  std::span<Cursor> stores_;
  std::span<Address> values_;  ///< Where each value's elements are, for the block at hand.
  bool writes_in_last_call_ = false;
  UniformMask changed_ = ~UniformMask{0};
  Dims extents_;
  std::int64_t line_length_ = 0;
};

}  // namespace

void run_tiles(const Schedule& schedule, std::span<std::byte* const> memory,
               std::span<const ScalarBits> scalars, std::int64_t first, std::int64_t last) {
  thread_local ThreadMemory kept;
  const IeeeMode ieee;
  Worker(schedule, memory, kept).run(scalars, first, last);
}

}  // namespace anystride::cpu
