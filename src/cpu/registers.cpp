#include "cpu/registers.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

namespace anystride::cpu {
namespace {

/// The registers share L1 with the operands that stream through it.
constexpr std::int64_t register_budget = 20 << 10;

struct Touch {
  int value;
  bool writes;
  const Call* call;
};

/// Every read and write of a value by the calls, in order.
std::vector<Touch> touches_of(const std::vector<Call>& calls) {
  std::vector<Touch> touches;
  for (const Call& call : calls) {
    for (const Link& link : call.links) {
      for (const int value : link.values) {
        if (value >= 0) touches.push_back({value, link.writes, &call});
      }
    }
    for (int k = max_arity; k >= 0; --k) {
      if (call.values[k] >= 0) touches.push_back({call.values[k], k == 0, &call});
    }
  }
  return touches;
}

/// For each value, the first value to use its register. Registers pass only between values of one
/// size. The last piece of a ragged row is read twice, so no call writes over what it was given.
std::vector<int> share_registers(const BlockProgram& program, const std::vector<Touch>& touches) {
  struct Life {
    const Call* writer;
    const Touch* end;
  };
  std::map<int, Life> lives;  // Of the values that the calls write and no store takes.
  for (const Touch& touch : touches) {
    if (touch.writes) lives[touch.value].writer = touch.call;
    if (lives.contains(touch.value)) lives[touch.value].end = &touch;
  }
  for (const int result : program.results) lives.erase(result);

  std::vector<int> owner(program.values.size());
  std::ranges::iota(owner, 0);
  std::map<int, std::vector<int>> free_by_size;
  std::vector<int> spent;
  const auto release = [&](int value) {
    free_by_size[program.values[value].size].push_back(owner[value]);
  };
  const Call* current = nullptr;
  for (const Touch& touch : touches) {
    if (std::exchange(current, touch.call) != touch.call) {
      std::ranges::for_each(std::exchange(spent, {}), release);
    }
    const auto life = lives.find(touch.value);
    if (life == lives.end()) continue;
    std::vector<int>& free = free_by_size[program.values[touch.value].size];
    if (touch.writes && !free.empty()) {
      owner[touch.value] = free.back();
      free.pop_back();
    }
    if (life->second.end != &touch) continue;
    if (life->second.writer == current) {
      release(touch.value);
    } else {
      spent.push_back(touch.value);
    }
  }
  return owner;
}

/// The uniform loads that change from one row of a block to the next.
UniformMask changing_by_row(const Loop& loop, const Tiling& tiling) {
  UniformMask mask = 0;
  for (std::size_t k = 0; k < loop.loads.size(); ++k) {
    if (tiling.loads[k] == Mode::uniform && tiling.pitch(loop.loads[k].layout.strides) != 0) {
      mask |= uniform_bit(k);
    }
  }
  return mask;
}

}  // namespace

void assign_registers(BlockProgram& program, const Loop& loop, const Tiling& tiling) {
  const std::vector<Touch> touches = touches_of(program.calls);
  for (const Touch& touch : touches) program.values[touch.value].may_stream &= touch.writes;
  program.is_single_pass = std::ranges::count(touches, true, &Touch::writes) == 1;
  for (const Call& call : program.calls) {
    program.piece =
        std::max<std::int64_t>(program.piece, call.is_chain() ? call.chain->piece : call.map.piece);
  }

  const std::vector<int> owner = share_registers(program, touches);
  std::int64_t element_bytes = 0;
  int widest = 0;
  for (int k = 0; k < std::ssize(owner); ++k) {
    const Value& value = program.values[k];
    if (owner[k] == k && value.depends_on == 0) element_bytes += value.size;
    if (value.depends_on == 0) widest = std::max(widest, value.size);
  }
  const std::int64_t fitting = std::min(register_budget / element_bytes, max_block_bytes / widest);
  const std::int64_t step = std::max<std::int64_t>(program.piece, granule);
  const std::int64_t capacity = std::max<std::int64_t>(fitting / step, 1) * step;
  const std::int64_t padded_line = ceil_div(tiling.line_length(), program.piece) * program.piece;
  program.block.columns = std::min(capacity, padded_line);
  program.block.rows = std::min(capacity / program.block.columns, tiling.rows());
  program.pass_rows = program.block.rows;
  if (program.is_single_pass) {
    program.pass_rows =
        std::min(program.block.rows * program.block.columns / program.piece, tiling.rows());
  }

  const UniformMask by_row = changing_by_row(loop, tiling);
  for (int k = 0; k < std::ssize(owner); ++k) {
    auto& [size, depends_on, form, may_stream, home] = program.values[k];
    std::int64_t bytes = 0;
    if (owner[k] != k) {
      home = program.values[owner[k]].home;
    } else if (form == Form::block) {
      home = {program.register_bytes, program.block.columns * size, size};
      bytes = program.block.rows * home.pitch;
    } else if (form == Form::column) {
      home = {program.register_bytes, size, size};
      bytes = ceil_div(program.pass_rows, granule) * granule * size;
    } else if (form == Form::spread) {
      home = {program.register_bytes, (depends_on & by_row) != 0 ? program.piece * size : 0, 0};
      bytes = program.piece * size + (program.pass_rows - 1) * home.pitch;
    }
    program.register_bytes += bytes;
  }
}

}  // namespace anystride::cpu
