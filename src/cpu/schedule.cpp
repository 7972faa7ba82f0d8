#include "cpu/schedule.h"

#include <unistd.h>

#include <algorithm>

#include "cpu/prefetch.h"
#include "layout/text.h"

namespace anystride::cpu {
namespace {

bool may_take_result(const BlockProgram& program, std::size_t store, Mode mode) {
  const int result = program.results[store];
  if (std::ranges::count(program.results, result) > 1) return false;
  const auto writes = [result](const Call& call) {
    return call.result == result || std::ranges::any_of(call.links, [result](Link link) {
             return link.value == result && action_of(link) == Action::store;
           });
  };
  if (mode == Mode::staged) return std::ranges::any_of(program.calls, writes);
  // The operand may be a load's too, so nothing may be read once it is written.
  return program.results.size() == 1 && !program.calls.empty() &&
         program.calls.back().result == result;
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
    operand.copy.emplace(schedule.routines, schedule.tiling, access, is_load);
  }
  return operand;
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

Schedule::Schedule(const Loop& loop, const Routines& routines, double cache)
    : routines(routines),
      shape(loop.shape()),
      tiling(choose_tiling(loop)),
      program(lower_to_blocks(routines, loop, tiling)),
      load_count(static_cast<int>(loop.loads.size())),
      scalars(loop.scalars),
      scratch_bytes(program.register_bytes) {
  for (std::size_t k = 0; k < loop.loads.size(); ++k) {
    operands.push_back(place(loop.loads[k], tiling.loads[k], true, *this));
  }
  for (std::size_t k = 0; k < loop.stores.size(); ++k) {
    operands.push_back(place(loop.stores[k], tiling.stores[k], false, *this));
    operands.back().takes_result = may_take_result(program, k, tiling.stores[k]);
  }
  for (std::size_t input = 0; input < loop.loads.size() + scalars.size(); ++input) {
    fills.push_back(routines.move(Pattern::fill, program.sizes[input], 0));
  }
  for (int axis = 0; axis < shape.size(); ++axis) {
    tile_counts.push_back(ceil_div(shape[axis], tiling.tile[axis]));
  }
  tile_count = element_count(tile_counts);

  double bytes = 0;
  double work_per_element = 0;
  for (const Operand& operand : operands) {
    bytes += distinct_bytes(operand.access.layout, operand.size);
    work_per_element += operand.size * (operand.mode == Mode::staged ? 3 : 1);
  }
  for (const Instruction& instruction : loop.code) {
    if (instruction.step == Step::cast) work_per_element += 2;
    if (instruction.step == Step::op) work_per_element += info(instruction.op).cost;
  }
  work = work_per_element * element_count(shape);
  streams = bytes > cache;
  for (Operand& load : std::span(operands).first(load_count)) {
    if (streams && load.copy && load.access.memory != no_memory) {
      load.footprint = footprint(load.access.layout, tiling.tile, load.size);
    }
  }
  blocks_per_tile = ceil_div(tiling.line_length(), program.block) *
                    (element_count(tiling.tile) / tiling.line_length());
}

std::string to_string(const Schedule& schedule) {
  std::string lines = text("cpu, ", schedule.routines.name, ": tiles of ", schedule.tiling.tile,
                           ", blocks of ", schedule.program.block, " elements, ",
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
