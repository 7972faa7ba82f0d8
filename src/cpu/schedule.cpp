#include "cpu/schedule.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "cpu/instruction_set.h"
#include "cpu/prefetch.h"
#include "layout/text.h"

namespace anystride::cpu {
namespace {

/// Along the line, or else to a later row, since the gaps between rows may never be read.
std::int64_t bytes_ahead(const Layout& layout, int size, const Tiling& tiling) {
  // On Zen 5, casts from memory were up to 20% slower with half this, and no faster with more.
  constexpr std::int64_t distance = 2048;
  const std::int64_t line = tiling.line_length() * size;
  if (tiling.row_axis < 0) return distance;
  const std::int64_t pitch = tiling.pitch(layout.strides);
  if (line <= distance) return distance / line * pitch;
  // On Zen 3, halves of rows of 2 to 40 KB were up to 60% faster for fetching a row ahead.
  constexpr std::int64_t longest_row_ahead = 64 << 10;
  const bool has_gaps = std::abs(pitch - line) > distance / 8;
  return has_gaps && line <= longest_row_ahead ? pitch : distance;
}

Operand place(const Access& access, Mode mode, bool is_load, Schedule& schedule) {
  const int size = size_of(access.dtype);
  Operand operand{access, size, mode, span_of(access.layout, size).end, access.layout.strides,
                  0,      {}};
  if (mode == Mode::staged) {
    operand.line_strides = schedule.tiling.stage(size).strides;
    operand.stage = schedule.scratch_bytes;
    schedule.scratch_bytes += schedule.tiling.stage_bytes(size);
    operand.end = schedule.scratch_bytes;
    operand.copy.emplace(schedule.routines, schedule.tiling, access, is_load, operand.line_strides);
  } else if (mode == Mode::direct) {
    operand.ahead = bytes_ahead(access.layout, size, schedule.tiling);
  }
  return operand;
}

/// A stage makes reading and writing take turns. On Skylake, splitting channels and batches of
/// small transposes take 40% less time without one, and short rows 20-35% less.
std::optional<TileCopy> choose_plain_copy(const Loop& loop, const Schedule& schedule, int threads) {
  if (loop.code.size() != 1 || loop.loads.size() != 1 || loop.stores.size() != 1) return {};
  const Access& load = loop.loads.front();
  const Layout& store = loop.stores.front().layout;
  if (load.memory == no_memory || std::ranges::contains(load.layout.strides, 0)) return {};
  // Only a stage's lines can bypass the cache. That takes up to 45% less time on Zen 3, but gains
  // little on Intel's cores until they saturate memory.
  if (schedule.streams && (threads > 2 || !is_intel())) return {};

  const Tiling& tiling = schedule.tiling;
  const int size = size_of(load.dtype);
  TileCopy copy(schedule.routines, tiling, load, true, store.strides);
  constexpr std::int64_t longest_short_row = 1024;
  if (copy.pattern() == Pattern::rows && loop.shape().back() * size > longest_short_row) return {};
  const Layout tile{.shape = tiling.tile, .strides = store.strides};
  const bool is_one_run = span_of(tile, size).size() == element_count(tile.shape) * size;
  if (copy.pattern() == Pattern::transpose && !is_one_run) return {};
  return copy;
}

}  // namespace

double cache_bytes() {
  // A server reports the cache of its whole socket.
  constexpr long most = 32 << 20;
#ifdef _SC_LEVEL3_CACHE_SIZE
  static const long reported = sysconf(_SC_LEVEL3_CACHE_SIZE);
  if (reported > 0) return std::min(reported, most);
#endif
  return most;
}

Schedule::Schedule(const Loop& loop, const Routines& routines, int threads, double cache)
    : routines(routines),
      shape(loop.shape()),
      tiling(choose_tiling(loop)),
      program(lower_to_blocks(routines, loop, tiling)),
      load_count(static_cast<int>(loop.loads.size())),
      scalars(loop.scalars),
      copy_rows(routines.move(Pattern::rows, 1, 0)),
      stream_rows(routines.move(Pattern::streamed_rows, 1, 0)),
      scratch_bytes(program.register_bytes) {
  double bytes = 0;
  for (const auto* accesses : {&loop.loads, &loop.stores}) {
    for (const Access& access : *accesses)
      bytes += distinct_bytes(access.layout, size_of(access.dtype));
  }
  streams = bytes > cache;
  work = tiling.element_work * static_cast<double>(element_count(shape));
  plain_copy = choose_plain_copy(loop, *this, threads);
  streams = streams && !plain_copy;

  const auto reached = [&](Mode mode) { return plain_copy ? Mode::direct : mode; };
  for (std::size_t k = 0; k < loop.loads.size(); ++k) {
    operands.push_back(place(loop.loads[k], reached(tiling.loads[k]), true, *this));
  }
  for (std::size_t k = 0; k < loop.stores.size(); ++k) {
    operands.push_back(place(loop.stores[k], reached(tiling.stores[k]), false, *this));
  }
  for (int axis = 0; axis < shape.size(); ++axis) {
    tile_counts.push_back(ceil_div(shape[axis], tiling.tile[axis]));
  }
  tile_count = element_count(tile_counts);
  if (scratch_bytes == program.register_bytes && !tiling.is_crossed && !plain_copy) {
    joined_axis = tile_counts[tiling.line_axis] > 1 ? tiling.line_axis : tiling.row_axis;
  }

  for (Operand& load : std::span(operands).first(load_count)) {
    if (streams && (load.copy || (load.mode == Mode::direct && tiling.is_crossed)) &&
        load.access.memory != no_memory) {
      load.footprint = footprint(load.access.layout, tiling.tile, load.size);
    }
  }
  blocks_per_tile = ceil_div(tiling.line_length(), program.block.columns) *
                    ceil_div(tiling.rows(), program.block.rows) *
                    (element_count(tiling.tile) / tiling.line_length() / tiling.rows());
}

std::string to_string(const Schedule& schedule) {
  if (schedule.plain_copy) {
    return text("cpu, ", schedule.routines.name, ": tiles of ", schedule.tiling.tile,
                ", copied with no stage, ", schedule.plain_copy->method());
  }
  std::string lines =
      text("cpu, ", schedule.routines.name, ": tiles of ", schedule.tiling.tile, ", blocks of ",
           schedule.program.block.rows, "x", schedule.program.block.columns, " elements, ",
           schedule.scratch_bytes, " bytes of scratch memory a thread");
  for (int k = 0; k < std::ssize(schedule.operands); ++k) {
    const Operand& operand = schedule.operands[k];
    const bool is_load = k < schedule.load_count;
    lines += text("\n  ", is_load ? "load " : "store ", is_load ? k : k - schedule.load_count, ": ",
                  operand.access.dtype, ", ");
    if (operand.mode == Mode::staged) {
      lines += text("staged, ", operand.copy->method());
    } else if (operand.mode == Mode::uniform) {
      lines += "broadcast";
    } else {
      lines += !is_load && schedule.streams ? "vector, past the cache unless in place" : "vector";
    }
  }
  for (const Call& call : schedule.program.calls) {
    if (call.table) lines += text("\n  table of ", call.table->size(), " bytes");
  }
  return lines;
}

}  // namespace anystride::cpu
