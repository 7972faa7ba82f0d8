#include "expr/loop_builder.h"

#include <algorithm>
#include <vector>

namespace anystride {
namespace {

Instruction renumbered(Instruction instruction, std::span<const int> numbers) {
  for (int& operand : instruction.operands) {
    if (operand >= 0) operand = numbers[operand];
  }
  return instruction;
}

}  // namespace

int LoopBuilder::load(const Access& access) {
  const std::pair key(access.memory, access.layout.offset);
  auto [entry, end] = loads_.equal_range(key);
  while (entry != end && loop_.loads[entry->second] != access) ++entry;
  if (entry == end) {
    entry = loads_.emplace(key, static_cast<int>(loop_.loads.size()));
    loop_.loads.push_back(access);
  }
  return add({.step = Step::load, .dtype = access.dtype, .slot = entry->second});
}

int LoopBuilder::scalar(int index, DType dtype) {
  return add({.step = Step::scalar, .dtype = dtype, .slot = index});
}

int LoopBuilder::add(const Instruction& instruction) {
  const auto [entry, is_new] = values_.emplace(instruction, static_cast<int>(loop_.code.size()));
  if (is_new) loop_.code.push_back(instruction);
  return entry->second;
}

int LoopBuilder::apply(Op op, DType result, std::span<const int> operands) {
  Instruction instruction{.step = Step::op, .dtype = result, .op = op};
  std::ranges::copy(operands, instruction.operands.begin());
  return add(instruction);
}

void LoopBuilder::store(const Access& access, int value) {
  loop_.stores.push_back(access);
  loop_.results.push_back(value);
}

void LoopBuilder::append(const Loop& loop) {
  std::vector<int> numbers;
  for (const Instruction& instruction : loop.code) {
    if (instruction.step == Step::load) {
      numbers.push_back(load(loop.loads[instruction.slot]));
    } else if (instruction.step == Step::scalar) {
      numbers.push_back(scalar(loop.scalars[instruction.slot], instruction.dtype));
    } else {
      numbers.push_back(add(renumbered(instruction, numbers)));
    }
  }
  for (std::size_t index = 0; index < loop.stores.size(); ++index) {
    store(loop.stores[index], numbers[loop.results[index]]);
  }
}

Loop LoopBuilder::finish() const {
  std::vector<bool> used(loop_.code.size());
  for (const int result : loop_.results) used[result] = true;
  for (auto value = std::ssize(used) - 1; value >= 0; --value) {
    for (const int operand : loop_.code[value].operands) {
      if (used[value] && operand >= 0) used[operand] = true;
    }
  }

  Loop loop;
  std::vector<int> numbers(used.size());
  for (std::size_t value = 0; value < used.size(); ++value) {
    if (!used[value]) continue;
    Instruction instruction = renumbered(loop_.code[value], numbers);
    if (instruction.step == Step::load) {
      loop.loads.push_back(loop_.loads[instruction.slot]);
      instruction.slot = static_cast<int>(loop.loads.size()) - 1;
    } else if (instruction.step == Step::scalar) {
      loop.scalars.push_back(instruction.slot);
      instruction.slot = static_cast<int>(loop.scalars.size()) - 1;
    }
    numbers[value] = static_cast<int>(loop.code.size());
    loop.code.push_back(instruction);
  }
  loop.stores = loop_.stores;
  for (const int result : loop_.results) loop.results.push_back(numbers[result]);
  coalesce(layouts_of(loop));
  return loop;
}

std::vector<Layout*> layouts_of(Loop& loop) {
  std::vector<Layout*> layouts;
  layouts.reserve(loop.stores.size() + loop.loads.size());
  for (Access& store : loop.stores) layouts.push_back(&store.layout);
  for (Access& load : loop.loads) layouts.push_back(&load.layout);
  return layouts;
}

}  // namespace anystride
