#include "cpu/tables.h"

#include <algorithm>
#include <bit>
#include <map>
#include <mutex>
#include <utility>

#include "cpu/schedule.h"
#include "cpu/worker.h"

namespace anystride::cpu {
namespace {

static_assert(std::endian::native == std::endian::little);

/// On AVX2, a look-up takes as long as six additions, or as the cheapest exponential function.
constexpr int lookup_cost = 8;

/// A table is built once, and must repay that within so many calls.
constexpr int calls_to_repay = 8;

int cost_of(const Routines& routines, const Instruction& instruction) {
  const Chains* chains = routines.chains(granule);
  if (instruction.step == Step::op) {
    const int cost = info(instruction.op).cost;
    // The table counts a GPU's instructions, and it takes a dozen to divide.
    const bool is_short = chains != nullptr && instruction.dtype == DType::float32 &&
                          chains->apply(instruction.op, {}, false) != nullptr;
    return is_short ? std::min(cost, lookup_cost / 2) : cost;
  }
  if (instruction.step != Step::cast) return 0;
  return is_narrow_float(instruction.dtype) && size_of(instruction.dtype) == 1
             ? (chains != nullptr ? 3 : lookup_cost)
             : 1;
}

/// The instructions that `root` needs, renumbered. The first is their one load.
std::vector<Instruction> extract(const std::vector<Instruction>& code, int root) {
  std::vector<int> numbers(root + 1, -1);
  numbers[root] = 0;
  for (int k = root; k >= 0; --k) {
    for (const int operand : code[k].operands) {
      if (numbers[k] >= 0 && operand >= 0) numbers[operand] = 0;
    }
  }
  std::vector<Instruction> part;
  for (int k = 0; k <= root; ++k) {
    if (numbers[k] < 0) continue;
    numbers[k] = static_cast<int>(part.size());
    Instruction& instruction = part.emplace_back(code[k]);
    instruction.slot = 0;
    for (int& operand : instruction.operands) operand = operand < 0 ? operand : numbers[operand];
  }
  return part;
}

std::int64_t entries_for(DType index) { return std::int64_t{1} << (8 * size_of(index)); }

Table compute(const Routines& routines, const std::vector<Instruction>& code) {
  const DType from = code.front().dtype;
  const DType to = code.back().dtype;
  std::vector<std::uint16_t> indices(entries_for(from));
  std::ranges::generate(indices, [next = 0]() mutable { return next++; });
  std::vector<std::byte> entries(indices.size() * size_of(to));
  // In parts too small to get a table themselves.
  const Dims shape = {entries_for(from) / calls_to_repay};
  const Loop loop{.loads = {{0, from, row_major_layout(shape, 2)}},
                  .stores = {{1, to, row_major_layout(shape, size_of(to))}},
                  .code = code,
                  .results = {static_cast<int>(code.size()) - 1},
                  .scalars = {}};
  const Schedule schedule(loop, routines);
  for (std::size_t at = 0; at < indices.size(); at += shape[0]) {
    std::byte* const memory[] = {reinterpret_cast<std::byte*>(&indices[at]),
                                 &entries[at * size_of(to)]};
    run_tiles(schedule, memory, {}, 0, schedule.tile_count);
  }
  return std::make_shared<const std::vector<std::byte>>(std::move(entries));
}

Table shared_table(const Routines& routines, const std::vector<Instruction>& code) {
  static std::mutex mutex;
  static std::map<std::pair<const Routines*, std::vector<Instruction>>, Table::weak_type> tables;
  const std::pair key(&routines, code);
  {
    const std::scoped_lock lock(mutex);
    std::erase_if(tables, [](const auto& entry) { return entry.second.expired(); });
    if (Table table = tables[key].lock()) return table;
  }
  Table table = compute(routines, code);
  const std::scoped_lock lock(mutex);
  tables[key] = table;
  return table;
}

/// The load that each instruction is a function of, if there is only one and it is worth a table.
std::vector<int> sole_loads(const Loop& loop, const Tiling& tiling) {
  std::vector<int> sole;
  for (const Instruction& instruction : loop.code) {
    int load = instruction.operands[0] < 0 ? -1 : sole[instruction.operands[0]];
    for (const int operand : instruction.operands) {
      if (operand >= 0 && sole[operand] != load) load = -1;
    }
    if (instruction.step == Step::load && tiling.loads[instruction.slot] != Mode::uniform &&
        size_of(instruction.dtype) <= 2 &&
        element_count(loop.shape()) > entries_for(instruction.dtype) / calls_to_repay) {
      load = static_cast<int>(sole.size());
    }
    sole.push_back(load);
  }
  return sole;
}

}  // namespace

std::vector<Treatment> choose_tables(const Routines& routines, const Loop& loop,
                                     const Tiling& tiling) {
  const std::vector<int> sole = sole_loads(loop, tiling);
  std::vector<Treatment> treatments(loop.code.size());
  for (const int result : loop.results) treatments[result].needed = true;
  for (int k = static_cast<int>(loop.code.size()) - 1; k >= 0; --k) {
    if (!treatments[k].needed) continue;
    if (sole[k] >= 0 && size_of(loop.code[k].dtype) <= 8) {
      const std::vector<Instruction> part = extract(loop.code, k);
      int cost = 0;
      for (const Instruction& instruction : part) cost += cost_of(routines, instruction);
      if (cost > lookup_cost) {
        treatments[k] = {true, shared_table(routines, part), sole[k]};
        treatments[sole[k]].needed = true;
        continue;
      }
    }
    for (const int operand : loop.code[k].operands) {
      if (operand >= 0) treatments[operand].needed = true;
    }
  }
  return treatments;
}

}  // namespace anystride::cpu
