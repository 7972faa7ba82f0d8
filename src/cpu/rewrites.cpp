#include "cpu/rewrites.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "cpu/routines.h"

namespace anystride::cpu {

namespace {

bool is_constant_on(Op op, const Instruction& operand, const Loop& loop) {
  const DType dtype = operand.dtype;
  if (op == Op::isinf && operand.step == Step::cast && dtype == DType::float32) {
    constexpr std::array finite{DType::float8_e4m3fn, DType::float8_e4m3fnuz,
                                DType::float8_e5m2fnuz};
    return std::ranges::contains(finite, loop.code[operand.operands[0]].dtype);
  }
  if (op == Op::signbit) return dtype == DType::boolean || is_unsigned(dtype);
  const bool classifies = op == Op::isnan || op == Op::isinf || op == Op::isfinite;
  return classifies &&
         (category(dtype) == Category::boolean || category(dtype) == Category::integer);
}

}  // namespace

Loop with_idle_loads_pinned(Loop loop) {
  std::vector<bool> matters(loop.code.size());
  std::vector<bool> is_read(loop.loads.size());
  for (const int result : loop.results) matters[result] = true;
  for (std::size_t k = loop.code.size(); k-- > 0;) {
    const auto [step, dtype, op, slot, operands] = loop.code[k];
    if (!matters[k] || (step == Step::op && is_constant_on(op, loop.code[operands[0]], loop)))
      continue;
    if (step == Step::load) is_read[slot] = true;
    for (const int operand : operands) {
      if (operand >= 0) matters[operand] = true;
    }
  }
  for (std::size_t slot = 0; slot < is_read.size(); ++slot) {
    if (!is_read[slot]) std::ranges::fill(loop.loads[slot].layout.strides, 0);
  }
  return loop;
}

Loop with_narrow_signs(Loop loop) {
  for (Instruction& instruction : loop.code) {
    const DType dtype = instruction.dtype;
    if (instruction.step != Step::cast || !is_narrow_float(dtype) || size_of(dtype) != 2) continue;
    Instruction direct = loop.code[instruction.operands[0]];
    bool applies = direct.step == Step::op && changes_only_sign(direct.op);
    direct.dtype = dtype;
    for (int& operand : direct.operands) {
      if (!applies || operand < 0) break;
      const Instruction& wide = loop.code[operand];
      operand = wide.operands[0];
      applies = wide.step == Step::cast && wide.dtype == DType::float32 &&
                loop.code[operand].dtype == dtype;
    }
    if (applies) instruction = direct;
  }
  return loop;
}

Loop with_scaled_sums_split(Loop loop) {
  std::vector<int> numbers;
  const auto add = [&](const Instruction& instruction) {
    loop.code.push_back(instruction);
    return static_cast<int>(loop.code.size()) - 1;
  };
  const auto apply = [&](Op op, int a, int b) {
    return add({Step::op, DType::float32, op, 0, {a, b, -1, -1}});
  };
  for (Instruction instruction : std::exchange(loop.code, {})) {
    for (int& operand : instruction.operands) operand = operand < 0 ? operand : numbers[operand];
    const auto [x, a, b, value] = instruction.operands;
    const Op op = instruction.op;
    const bool on_floats = instruction.step == Step::op && instruction.dtype == DType::float32;
    if (on_floats && (op == Op::add_scaled || op == Op::sub_scaled)) {
      numbers.push_back(apply(op == Op::add_scaled ? Op::add : Op::sub, x, apply(Op::mul, a, b)));
    } else if (on_floats && (op == Op::addcmul || op == Op::addcdiv)) {
      const int term = apply(op == Op::addcmul ? Op::mul : Op::div, a, b);
      numbers.push_back(apply(Op::add, x, apply(Op::mul, term, value)));
    } else {
      numbers.push_back(add(instruction));
    }
  }
  for (int& result : loop.results) result = numbers[result];
  return loop;
}

}  // namespace anystride::cpu
