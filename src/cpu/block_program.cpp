#include "cpu/block_program.h"

#include <algorithm>
#include <map>
#include <span>

#include "cpu/registers.h"
#include "cpu/rewrites.h"
#include "layout/text.h"

namespace anystride::cpu {
namespace {

/// Null if maps would be quicker: a chain should have more than one thing to do.
const Chains* chains_for(const Routines& routines, const Loop& loop, const Tiling& tiling) {
  int maps = 0;
  for (const auto& [step, dtype, op, slot, operands] : loop.code) {
    if (operands[0] < 0) continue;
    const bool takes_two =
        step == Step::cast && routines.cast(loop.code[operands[0]].dtype, dtype).run == nullptr;
    maps += takes_two ? 2 : 1;
  }
  const bool pays = tiling.line_length() >= granule && maps > 1;
  return pays ? routines.chains(tiling.line_length()) : nullptr;
}

bool casts_through_f32(DType from, DType to) {
  if (to == DType::float32 || category(from) == Category::floating) return true;
  return category(to) == Category::floating && size_of(from) <= 2;
}

/// An instruction's result. Work is put off for as long as a chain might absorb it.
struct Result {
  DType dtype{};
  int value = -1;  ///< Negative while it is only in a chain's accumulator.
  DType stored{};  ///< The value's dtype. If it differs, a conversion is still to be done.
  int uses = 0;    ///< Those not yet lowered.
};

class Lowering {
 public:
  Lowering(const Routines& routines, const Chains* chains, const Loop& loop, const Tiling& tiling)
      : routines_(routines), load_count_(static_cast<int>(loop.loads.size())), chains_(chains) {
    for (std::size_t k = 0; k < loop.loads.size(); ++k) {
      const bool uniform = tiling.loads[k] == Mode::uniform;
      add_value(loop.loads[k].dtype, uniform ? uniform_bit(k) : 0,
                uniform ? Form::input : Form::block);
    }
    // A scalar's dtype is known only when its instruction comes.
    for (std::size_t k = 0; k < loop.scalars.size(); ++k)
      add_value(DType::uint8, uniform_bit(program_.values.size()), Form::input);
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
    for (const int result : loop.results) program_.results.push_back(stored_value(result));
    for (Call& call : program_.calls) {
      if (call.is_chain()) call.links.emplace_back();
    }
  }

  BlockProgram take() { return std::move(program_); }

 private:
  static std::span<const int> operands_of(const Instruction& instruction) {
    return {instruction.operands.begin(), std::ranges::find(instruction.operands, -1)};
  }

  bool is_uniform(int value) const { return value >= 0 && program_.values[value].depends_on != 0; }

  /// A value that a call writes for this store alone.
  int stored_value(int k) {
    const int value = value_of(k);
    if (value >= load_count_ && !is_uniform(value) &&
        !std::ranges::contains(program_.results, value)) {
      return value;
    }
    const DType dtype = results_[k].dtype;
    return emit(routines_.cast(dtype, dtype), {&value, 1}, dtype, 0);
  }

  void define(int k, int value) {
    results_[k].value = value;
    results_[k].stored = results_[k].dtype;
  }

  void lower(int k, const Instruction& instruction) {
    const std::span operands = operands_of(instruction);
    if (operands.empty()) {
      define(k, instruction.slot + (instruction.step == Step::load ? 0 : load_count_));
      program_.values[results_[k].value].size = size_of(instruction.dtype);
      return;
    }
    const DType from = results_[operands[0]].dtype;
    if (instruction.step == Step::cast && instruction.dtype == DType::boolean &&
        (from == DType::uint8 || from == DType::int8)) {
      results_[k].value = value_of(operands[0]);
      results_[k].stored = from;
      --results_[operands[0]].uses;
      return;
    }
    const bool varies = std::ranges::any_of(
        operands, [&](int operand) { return !is_uniform(results_[operand].value); });
    if (chains_ == nullptr || !varies || !chain(k, instruction)) {
      define(k, map(instruction));
      for (const int operand : operands) --results_[operand].uses;
    }
  }

  int map(const Instruction& instruction) {
    std::vector<int> values;
    for (const int operand : operands_of(instruction)) {
      const bool is_copied =
          instruction.step == Step::op && instruction.op == Op::where && !values.empty();
      values.push_back(is_copied ? value_of(operand) : operand_for(operand));
    }
    const DType dtype = results_[operands_of(instruction).back()].dtype;
    if (instruction.step == Step::bitcast) return values[0];
    if (instruction.step == Step::cast) return cast(values[0], dtype, instruction.dtype);
    const Map map = routines_.op(instruction.op, dtype);
    if (map.run == nullptr) refuse(info(instruction.op).name, ": not defined for ", dtype);
    return emit(map, values, instruction.dtype, dependencies(values));
  }

  int cast(int value, DType from, DType to) {
    const Map map = routines_.cast(from, to);
    if (map.run != nullptr) return emit(map, {&value, 1}, to, program_.values[value].depends_on);
    return cast(cast(value, from, DType::float32), DType::float32, to);
  }

  void look_up(int k, const Treatment& treatment) {
    const int index = value_of(treatment.index);
    const DType dtype = results_[k].dtype;
    const Map map = routines_.lookup(program_.values[index].size, size_of(dtype));
    program_.values.emplace_back();
    define(k, emit(map, std::array{index, static_cast<int>(program_.values.size()) - 1}, dtype, 0));
    program_.calls.back().table = treatment.table;
  }

  UniformMask dependencies(std::span<const int> operands) const {
    UniformMask mask = 0;
    for (const int operand : operands) {
      if (!is_uniform(operand)) return 0;
      mask |= program_.values[operand].depends_on;
    }
    return mask;
  }

  int emit(Map map, std::span<const int> operands, DType dtype, UniformMask depends_on) {
    if (depends_on == 0) release_accumulator();
    Call call{.map = map, .depends_on = depends_on};
    std::ranges::transform(operands, call.values.begin() + 1, [&](int operand) {
      if (!is_uniform(operand)) return operand;
      return depends_on == 0 ? copied(operand, Form::spread) : in_column(operand);
    });
    call.values[0] = add_value(dtype, depends_on, depends_on == 0 ? Form::block : Form::column);
    (depends_on != 0 ? program_.uniform_calls : program_.calls).push_back(call);
    return call.values[0];
  }

  int in_column(int value) {
    return program_.values[value].form == Form::column ? value : copied(value, Form::column);
  }

  /// A uniform value in another form.
  int copied(int value, Form form) {
    const auto [entry, is_new] = copies_.try_emplace({value, form}, program_.values.size());
    if (is_new) {
      const Value source = program_.values[value];
      program_.values.push_back({source.size, source.depends_on, form});
      const Pattern pattern = form == Form::spread ? Pattern::fill : Pattern::strided;
      program_.uniform_calls.push_back({.move = routines_.move(pattern, source.size, 0),
                                        .values = {entry->second, value, -1, -1, -1},
                                        .depends_on = source.depends_on});
    }
    return entry->second;
  }

  int add_value(DType dtype, UniformMask depends_on = 0, Form form = Form::block) {
    program_.values.push_back({size_of(dtype), depends_on, form});
    return static_cast<int>(program_.values.size()) - 1;
  }

  /// Routines take any byte for a bool.
  int operand_for(int k) {
    return results_[k].dtype == DType::boolean ? results_[k].value : value_of(k);
  }

  /// Does whatever was put off.
  int value_of(int k) {
    const auto [dtype, value, stored, uses] = results_[k];
    if (dtype == DType::boolean && stored != dtype) {
      define(k, cast(value, stored, dtype));
    } else if (value < 0 || stored != dtype) {
      hold(k);
      define(k, store_accumulator(DType::float32));
    }
    return results_[k].value;
  }

  /// Returns false if no chain can compute the instruction.
  bool chain(int k, const Instruction& instruction) {
    const std::span operands = operands_of(instruction);
    if (instruction.step == Step::cast) return chain_cast(k, operands[0]);
    const auto is_fixed = [&](int operand) { return other(operand).is_uniform; };
    if (instruction.step != Step::op || instruction.dtype != DType::float32 ||
        results_[operands.back()].dtype != DType::float32 ||
        chains_->apply(instruction.op, {.is_uniform = true}, false) == nullptr ||
        (operands.size() > 2 && !std::ranges::all_of(operands.subspan(1), is_fixed))) {
      return false;
    }
    chain_op(instruction.op, {std::from_range, operands});
    held_ = k;
    return true;
  }

  bool chain_cast(int k, int source) {
    const DType from = results_[source].dtype;
    const DType to = results_[k].dtype;
    if (from == to || !casts_through_f32(from, to)) return false;
    if (chains_->load({from}) == nullptr || chains_->store(to) == nullptr) return false;
    if (to == DType::float32) {
      results_[k].value = operand_for(source);
      results_[k].stored = from;
      --results_[source].uses;
    } else {
      take(source);
      define(k, store_accumulator(to));
    }
    return true;
  }

  void chain_op(Op op, std::vector<int> operands) {
    const bool swaps = operands.size() == 2 && operands[1] == held_ && operands[0] != held_ &&
                       chains_->apply(op, other(operands[0]), true) != nullptr;
    if (swaps) std::swap(operands[0], operands[1]);
    const std::span rest = std::span(operands).subspan(1);
    if (rest.size() == 1 && chains_->apply(op, other(rest[0]), swaps) == nullptr) value_of(rest[0]);
    take(operands[0]);
    Link step{chains_->apply(op, rest.empty() ? Other{} : other(rest[0]), swaps)};
    for (std::size_t i = 0; i < rest.size(); ++i) {
      step.values[i] = results_[rest[i]].value;
      --results_[rest[i]].uses;
    }
    link(step);
  }

  Other other(int k) const {
    const Result& result = results_[k];
    return result.value < 0 ? Other{} : Other{result.stored, is_uniform(result.value)};
  }

  /// Brings a result into the accumulator.
  void hold(int k) {
    if (held_ == k) return;
    release_accumulator();
    link({chains_->load(other(k)), {results_[k].value, -1, -1}});
    held_ = k;
  }

  /// The same, for a use that destroys it.
  void take(int k) {
    hold(k);
    if (--results_[k].uses == 0 || results_[k].value >= 0) return;
    define(k, add_value(DType::float32));
    link({chains_->keep(), {results_[k].value, -1, -1}, true});
  }

  /// The accumulator holds only what is needed and is nowhere else.
  void release_accumulator() {
    if (const int k = held_; k >= 0) define(k, store_accumulator(DType::float32));
  }

  int store_accumulator(DType dtype) {
    const int value = add_value(dtype);
    link({chains_->store(dtype), {value, -1, -1}, true});
    held_ = -1;
    return value;
  }

  void link(const Link& step) {
    if (program_.calls.empty() || !program_.calls.back().is_chain()) {
      program_.calls.push_back({.chain = chains_});
    }
    program_.calls.back().links.push_back(step);
  }

  const Routines& routines_;
  int load_count_;
  const Chains* chains_;
  std::vector<Result> results_;  ///< For each instruction.
  int held_ = -1;                ///< The instruction whose result is in the accumulator.
  std::map<std::pair<int, Form>, int> copies_;
  BlockProgram program_;
};

}  // namespace

BlockProgram lower_to_blocks(const Routines& routines, const Loop& loop, const Tiling& tiling) {
  const Chains* chains = chains_for(routines, loop, tiling);
  const Loop rewritten = with_narrow_signs(chains != nullptr ? with_scaled_sums_split(loop) : loop);
  BlockProgram program = Lowering(routines, chains, rewritten, tiling).take();
  assign_registers(program, loop, tiling);
  return program;
}

}  // namespace anystride::cpu
