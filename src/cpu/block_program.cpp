#include "cpu/block_program.h"

#include <algorithm>
#include <optional>
#include <span>

#include "cpu/registers.h"
#include "layout/text.h"

namespace anystride::cpu {
namespace {

std::optional<Action> action_for(Op op) {
  // clang-format off
  switch (op) {
    case Op::add: return Action::add;
    case Op::sub: return Action::sub;
    case Op::mul: return Action::mul;
    case Op::div: return Action::div;
    case Op::neg: return Action::neg;
    case Op::relu: return Action::relu;
    default: return std::nullopt;
  }
  // clang-format on
}

/// An instruction's result. Work is put off for as long as a chain might absorb it.
struct Result {
  DType dtype{};
  int value = -1;  ///< Negative while it is only in a chain's accumulator.
  DType stored{};  ///< The value's dtype. If it differs, a conversion to f32 is still to be done.
  int uses = 0;    ///< Those not yet lowered.
};

class Lowering {
 public:
  Lowering(const Routines& routines, const Loop& loop, const Tiling& tiling)
      : routines_(routines), load_count_(static_cast<int>(loop.loads.size())) {
    for (std::size_t k = 0; k < loop.loads.size(); ++k) {
      add_value(loop.loads[k].dtype, tiling.loads[k] == Mode::uniform ? uniform_bit(k) : 0);
    }
    // A scalar's dtype is known only when its instruction comes.
    for (std::size_t k = 0; k < loop.scalars.size(); ++k)
      add_value(DType::uint8, uniform_bit(masks_.size()));
    const std::vector<Treatment> treatments = choose_tables(routines, loop, tiling);
    for (std::size_t k = 0; k < loop.code.size(); ++k) {
      results_.push_back({.dtype = loop.code[k].dtype});
      if (!treatments[k].needed || treatments[k].table) continue;
      for (const int operand : operands_of(loop.code[k])) ++results_[operand].uses;
    }
    for (const int result : loop.results) ++results_[result].uses;

    for (int k = 0; k < std::ssize(loop.code); ++k) {
      if (treatments[k].table) {
        look_up(k, treatments[k]);
      } else if (treatments[k].needed) {
        lower(k, loop.code[k]);
      }
    }
    for (const int result : loop.results) {
      // A load is read where it lies, which an earlier store may have overwritten.
      const DType dtype = results_[result].dtype;
      const int value = value_of(result);
      const bool at_risk = loop.results.size() > 1 && value < load_count_;
      program_.results.push_back(at_risk ? cast(value, dtype, dtype) : value);
    }
  }

  BlockProgram take() { return std::move(program_); }

 private:
  static std::span<const int> operands_of(const Instruction& instruction) {
    return {instruction.operands.begin(), std::ranges::find(instruction.operands, -1)};
  }

  void define(int k, int value) {
    results_[k].value = value;
    results_[k].stored = results_[k].dtype;
  }

  void lower(int k, const Instruction& instruction) {
    const std::span operands = operands_of(instruction);
    if (operands.empty()) {
      define(k, instruction.slot + (instruction.step == Step::load ? 0 : load_count_));
      program_.sizes[results_[k].value] = size_of(instruction.dtype);
      return;
    }
    const bool varies = std::ranges::any_of(operands, [&](int operand) {
      return results_[operand].value < 0 || masks_[results_[operand].value] == 0;
    });
    if (routines_.chain() == nullptr || !varies || !chain(k, instruction)) {
      define(k, map(instruction));
      for (const int operand : operands) --results_[operand].uses;
    }
  }

  int map(const Instruction& instruction) {
    std::vector<int> values;
    for (const int operand : operands_of(instruction)) values.push_back(value_of(operand));
    const DType dtype = results_[operands_of(instruction).back()].dtype;
    if (instruction.step == Step::bitcast) return values[0];
    if (instruction.step == Step::cast) return cast(values[0], dtype, instruction.dtype);
    const Map map = routines_.op(instruction.op, dtype);
    if (map == nullptr) refuse(info(instruction.op).name, ": not defined for ", dtype);
    return emit(map, values, instruction.dtype);
  }

  int cast(int value, DType from, DType to) {
    if (const Map map = routines_.cast(from, to)) return emit(map, {&value, 1}, to);
    return cast(cast(value, from, DType::float32), DType::float32, to);
  }

  void look_up(int k, const Treatment& treatment) {
    const int index = value_of(treatment.index);
    const DType dtype = results_[k].dtype;
    define(k, emit(routines_.lookup(program_.sizes[index], size_of(dtype)), {&index, 1}, dtype));
    program_.calls.back().table = treatment.table;
  }

  int emit(Map map, std::span<const int> operands, DType dtype) {
    Call call{.map = map};
    call.operands.fill(operands[0]);
    std::ranges::copy(operands, call.operands.begin());
    if (std::ranges::all_of(operands, [&](int operand) { return masks_[operand] != 0; })) {
      for (const int operand : operands) call.depends_on |= masks_[operand];
    } else {
      release_accumulator();
    }
    call.result = add_value(dtype, call.depends_on);
    (call.depends_on != 0 ? program_.uniform_calls : program_.calls).push_back(call);
    return call.result;
  }

  int add_value(DType dtype, UniformMask mask) {
    masks_.push_back(mask);
    program_.sizes.push_back(size_of(dtype));
    return static_cast<int>(masks_.size()) - 1;
  }

  /// Does whatever was put off.
  int value_of(int k) {
    if (results_[k].value < 0 || results_[k].stored != results_[k].dtype) {
      hold(k);
      define(k, store_accumulator(DType::float32));
    }
    return results_[k].value;
  }

  /// Returns false if no chain can compute the instruction.
  bool chain(int k, const Instruction& instruction) {
    int first = instruction.operands[0];
    int second = instruction.operands[1];
    const DType to = instruction.dtype;
    if (instruction.step == Step::cast) {
      const DType from = results_[first].dtype;
      if (from == to || !chain_reads(from) || !chain_writes(to)) return false;
      if (to == DType::float32) {
        results_[k].value = value_of(first);
        results_[k].stored = from;
      } else {
        hold(first);
        define(k, store_accumulator(to));
      }
      --results_[first].uses;
      return true;
    }
    auto action = instruction.step == Step::op ? action_for(instruction.op) : std::nullopt;
    if (!action || to != DType::float32) return false;
    if (second >= 0 && second == held_ && *action != Action::div) {
      std::swap(first, second);
      if (action == Action::sub) action = Action::sub_from;
    }
    hold(first);
    --results_[first].uses;
    release_accumulator();
    if (second >= 0) --results_[second].uses;
    link(*action, second >= 0 ? results_[second] : Result{.value = 0, .stored = to});
    held_ = k;
    return true;
  }

  /// Brings a result into the accumulator.
  void hold(int k) {
    if (held_ == k) return;
    release_accumulator();
    link(Action::load, results_[k]);
    held_ = k;
  }

  /// Saves what the accumulator holds, if that is needed and is nowhere else.
  void release_accumulator() {
    if (held_ >= 0 && results_[held_].value < 0 && results_[held_].uses > 0) {
      define(held_, store_accumulator(DType::float32));
    }
    held_ = -1;
  }

  int store_accumulator(DType dtype) {
    const int value = add_value(dtype, 0);
    link(Action::store, {.value = value, .stored = dtype});
    program_.calls.back().result = value;
    return value;
  }

  void link(Action action, const Result& operand) {
    if (program_.calls.empty() || program_.calls.back().map != nullptr)
      program_.calls.emplace_back();
    Call& call = program_.calls.back();
    const Link plain{link_code(action, operand.stored), operand.value};
    if (!call.links.empty()) call.streaming_links.back() = call.links.back();
    call.links.push_back(plain);
    call.streaming_links.push_back(
        action == Action::store ? Link{link_code(Action::stream, operand.stored), operand.value}
                                : plain);
  }

  const Routines& routines_;
  int load_count_;
  std::vector<Result> results_;     ///< For each instruction.
  std::vector<UniformMask> masks_;  ///< For each value. Zero if it varies along a line.
  int held_ = -1;                   ///< The instruction whose result is in the accumulator.
  BlockProgram program_;
};

}  // namespace

BlockProgram lower_to_blocks(const Routines& routines, const Loop& loop, const Tiling& tiling) {
  BlockProgram program = Lowering(routines, loop, tiling).take();
  assign_registers(program, tiling.line_length());
  return program;
}

}  // namespace anystride::cpu
