#include "cpu/worker.h"

#include <algorithm>
#include <vector>

#include "cpu/float_mode.h"
#include "cpu/prefetch.h"

namespace anystride::cpu {
namespace {

/// Where a thread stands in one operand.
struct Cursor {
  Address base = 0;
  Address tile = 0;
  Address line = 0;  ///< In the operand or its stage.
  Address end = 0;   ///< A load may be padded up to here.
  Address held = 0;  ///< What its register or its stage was last filled from.
  Prefetcher prefetcher{};
  int size = 0;
  bool uniform = false;
  bool takes_result = false;
  bool streams = false;        ///< A direct store bypasses the caches.
  bool stage_streams = false;  ///< A staged one does, as it leaves its stage.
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
                     .takes_result = operand.takes_result};
    }
    // The lines of an operand updated in place are in the cache already.
    for (std::size_t k = loads_.size(); k < cursors_.size(); ++k) {
      Cursor& store = cursors_[k];
      const bool streams =
          schedule.streams && std::ranges::count(loads_, store.base, &Cursor::base) == 0;
      (schedule.operands[k].copy ? store.stage_streams : store.streams) = streams;
    }
    chain_streams_ =
        stores_[0].streams && stores_[0].takes_result && program_.calls.back().map == nullptr;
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
      enter_tile(index, tile == first);
      for (int axis = counts.size() - 1; axis >= 0 && ++index[axis] == counts[axis]; --axis) {
        index[axis] = 0;
      }
      for (std::size_t k = 0; k < loads_.size(); ++k) {
        const std::span lines = schedule_.operands[k].footprint;
        if (lines.empty()) continue;
        loads_[k].prefetcher.aim(tile_address(k, index), lines, schedule_.blocks_per_tile);
      }
      run_lines(0);
      leave_tile();
    }
    if (schedule_.streams) schedule_.routines.fence();
  }

 private:
  Address home(std::size_t value) const { return scratch_ + program_.registers[value]; }

  void spread(std::size_t input, Address element) {
    schedule_.fills[input](home(input), element,
                           {{}, {}, {program_.block, 0, program_.sizes[input]}});
  }

  Address tile_address(std::size_t k, const Dims& index) const {
    const Dims& strides = schedule_.operands[k].access.layout.strides;
    Address address = cursors_[k].base;
    for (int axis = 0; axis < index.size(); ++axis) {
      address += index[axis] * schedule_.tiling.tile[axis] * strides[axis];
    }
    return address;
  }

  void enter_tile(const Dims& index, bool is_first) {
    const Tiling& tiling = schedule_.tiling;
    bool reshaped = is_first;
    line_length_ = 1;
    for (int axis = 0; axis < index.size(); ++axis) {
      const std::int64_t rest = schedule_.shape[axis] - index[axis] * tiling.tile[axis];
      const std::int64_t extent = std::min(tiling.tile[axis], rest);
      reshaped = reshaped || extent != extents_[axis];
      extents_[axis] = extent;
      if (axis >= tiling.line_axis) line_length_ *= extent;
    }
    for (std::size_t k = 0; k < cursors_.size(); ++k) {
      const Operand& operand = schedule_.operands[k];
      Cursor& cursor = cursors_[k];
      cursor.tile = tile_address(k, index);
      cursor.line = operand.copy ? scratch_ + operand.stage : cursor.tile;
      // A broadcast operand's stage may hold this tile already.
      if (operand.copy && k < loads_.size() && (reshaped || cursor.held != cursor.tile)) {
        operand.copy->run(cursor.line, cursor.tile, extents_);
        cursor.held = cursor.tile;
      }
    }
  }

  void leave_tile() {
    for (std::size_t k = loads_.size(); k < cursors_.size(); ++k) {
      const Operand& operand = schedule_.operands[k];
      if (!operand.copy) continue;
      operand.copy->run(cursors_[k].tile, scratch_ + operand.stage, extents_,
                        cursors_[k].stage_streams);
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
    std::int64_t at = 0;
    std::int64_t end = line_length_;
    if (end > (stores_[0].streams ? 8 : 64) * granule) {
      // A vector that straddles cache lines is slow and cannot stream, so a long line's ragged ends
      // become blocks of their own.
      at = (-stores_[0].line & (cache_line - 1)) / stores_[0].size;
      end -= (end - at) % granule;
      if (at > 0) run_block(0, at);
    }
    for (; at < end; at += program_.block) run_block(at, std::min(program_.block, end - at));
    if (end < line_length_) run_block(end, line_length_ - end);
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
      Cursor& load = loads_[k];
      if (load.uniform) continue;
      load.prefetcher.step();
      values_[k] = load.line + at * load.size;
      if (values_[k] + granules * granule * load.size > load.end) {
        routines.copy(home(k), values_[k], count * load.size);
        values_[k] = home(k);
      }
    }
    bool chain_streams = false;
    for (std::size_t k = 0; k < stores_.size(); ++k) {
      const Cursor& store = stores_[k];
      if (!store.takes_result) continue;
      const Address target = store.line + at * store.size;
      chain_streams = chain_streams_ && count % granule == 0 && target % cache_line == 0;
      const bool skips_register = store.streams ? chain_streams : count % granule == 0;
      values_[program_.results[k]] = skips_register ? target : home(program_.results[k]);
    }
    for (const Call& call : program_.calls) {
      run_call(call, granules, chain_streams && &call == &program_.calls.back());
    }
    for (std::size_t k = 0; k < stores_.size(); ++k) {
      const Cursor& store = stores_[k];
      const Address target = store.line + at * store.size;
      const Address result = values_[program_.results[k]];
      if (result == target) continue;
      (store.streams ? routines.stream : routines.copy)(target, result, count * store.size);
    }
  }

  void run_call(const Call& call, std::int64_t granules, bool streams = false) const {
    if (call.map == nullptr) {
      const std::vector<Link>& links = streams ? call.streaming_links : call.links;
      chain_(links.data(), links.data() + links.size(), values_.data(), granules);
      return;
    }
    const auto& [a, b, c, d] = call.operands;
    const Address second = call.table ? reinterpret_cast<Address>(call.table->data()) : values_[b];
    call.map(values_[call.result], values_[a], second, values_[c], values_[d], granules);
  }

  const Schedule& schedule_;
  const BlockProgram& program_;
  Address scratch_;
  std::span<Cursor> cursors_;
  std::span<Cursor> loads_;
  std::span<Cursor> stores_;
  std::span<Address> values_;  ///< Where each value's elements are, for the block at hand.
  Chain chain_ = schedule_.routines.chain();
  bool chain_streams_ = false;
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
