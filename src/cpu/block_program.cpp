#include "cpu/block_program.h"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <numeric>
#include <span>
#include <stdexcept>

#include "layout/text.h"

namespace anystride::cpu {
namespace {

/// The registers share L1 with the operands that stream through it.
constexpr std::int64_t register_budget = 20 << 10;
std::int64_t block_bytes = getenv("BLOCK") ? atoi(getenv("BLOCK")) : 2048;

class Lowering {
 public:
  Lowering(const Routines& routines, const Loop& loop, const Tiling& tiling)
      : routines_(routines), input_count_(loop.loads.size() + loop.scalars.size()) {
    for (int input = 0; input < input_count_; ++input) {
      const bool is_load = input < std::ssize(loop.loads);
      const bool varies = is_load && tiling.loads[input] != Mode::uniform;
      masks_.push_back(varies ? 0 : uniform_bit(input));
    }
    program_.sizes.resize(input_count_, 1);

    std::vector<int> values;
    for (const Instruction& instruction : loop.code) {
      values.push_back(lower(instruction, loop, values));
    }
    for (const int result : loop.results) {
      // A load is read where it lies, which an earlier store may have overwritten.
      const DType dtype = loop.code[result].dtype;
      const bool at_risk = loop.results.size() > 1 && values[result] < std::ssize(loop.loads);
      program_.results.push_back(at_risk ? cast(values[result], dtype, dtype) : values[result]);
    }
    assign_registers(tiling.line_length());
  }

  BlockProgram take() { return std::move(program_); }

 private:
  int lower(const Instruction& instruction, const Loop& loop, const std::vector<int>& values) {
    if (instruction.step == Step::load || instruction.step == Step::scalar) {
      const int first = instruction.step == Step::load ? 0 : static_cast<int>(loop.loads.size());
      program_.sizes[first + instruction.slot] = size_of(instruction.dtype);
      return first + instruction.slot;
    }
    std::vector<int> operands;
    DType last_dtype{};
    for (const int operand : instruction.operands) {
      if (operand < 0) break;
      operands.push_back(values[operand]);
      last_dtype = loop.code[operand].dtype;
    }
    if (instruction.step == Step::bitcast) return operands[0];
    if (instruction.step == Step::cast) return cast(operands[0], last_dtype, instruction.dtype);
    const Map map = routines_.op(instruction.op, last_dtype);
    if (map == nullptr) refuse(info(instruction.op).name, ": not defined for ", last_dtype);
    return emit(map, operands, instruction.dtype);
  }

  int cast(int value, DType from, DType to) {
    if (const Map map = routines_.cast(from, to)) return emit(map, {&value, 1}, to);
    return cast(cast(value, from, DType::float32), DType::float32, to);
  }

  int emit(Map map, std::span<const int> operands, DType dtype) {
    Call call{.map = map, .result = static_cast<int>(masks_.size())};
    call.operands.fill(operands[0]);
    std::ranges::copy(operands, call.operands.begin());
    if (std::ranges::all_of(operands, [&](int operand) { return masks_[operand] != 0; })) {
      for (const int operand : operands) call.depends_on |= masks_[operand];
    }
    (call.depends_on != 0 ? program_.uniform_calls : program_.calls).push_back(call);
    masks_.push_back(call.depends_on);
    program_.sizes.push_back(size_of(dtype));
    return call.result;
  }

  void assign_registers(std::int64_t line_length) {
    constexpr int kept = -1;
    std::vector<int> last_user(masks_.size(), kept);
    for (const Call& call : program_.calls) {
      for (const int operand : call.operands) {
        if (operand >= input_count_ && masks_[operand] == 0) last_user[operand] = call.result;
      }
    }
    for (const int result : program_.results) last_user[result] = kept;

    // Registers pass only between values of one size, so that a call may work in place.
    std::vector<int> owner(masks_.size());
    std::iota(owner.begin(), owner.end(), 0);
    std::map<int, std::vector<int>> free_by_size;
    for (const Call& call : program_.calls) {
      for (const int operand : call.operands) {
        if (last_user[operand] != call.result) continue;
        last_user[operand] = kept;
        free_by_size[program_.sizes[operand]].push_back(owner[operand]);
      }
      std::vector<int>& free = free_by_size[program_.sizes[call.result]];
      if (free.empty()) continue;
      owner[call.result] = free.back();
      free.pop_back();
    }

    std::int64_t element_bytes = 0;
    for (int value = 0; value < std::ssize(owner); ++value) {
      if (owner[value] == value) element_bytes += program_.sizes[value];
    }
    const std::int64_t fitting =
        std::min(register_budget / element_bytes, block_bytes / std::ranges::max(program_.sizes));
    program_.block =
        granule * std::clamp<std::int64_t>(fitting / granule, 1, ceil_div(line_length, granule));
    for (int value = 0; value < std::ssize(owner); ++value) {
      const bool owns = owner[value] == value;
      program_.registers.push_back(owns ? program_.register_bytes
                                        : program_.registers[owner[value]]);
      if (owns) program_.register_bytes += program_.block * program_.sizes[value];
    }
  }

  const Routines& routines_;
  int input_count_;
  std::vector<UniformMask> masks_;  ///< For each value. Zero if it varies along a line.
  BlockProgram program_;
};

}  // namespace

BlockProgram lower_to_blocks(const Routines& routines, const Loop& loop, const Tiling& tiling) {
  return Lowering(routines, loop, tiling).take();
}

}  // namespace anystride::cpu
