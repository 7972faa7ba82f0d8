#include "cpu/registers.h"

#include <algorithm>
#include <map>
#include <numeric>

namespace anystride::cpu {
namespace {

/// The registers share L1 with the operands that stream through it.
constexpr std::int64_t register_budget = 20 << 10;
/// Of the widest value. Half this is 5% slower, and more is no faster.
constexpr std::int64_t block_bytes = 2048;

struct Touch {
  int value;
  bool writes;
};

/// Every read and write of a value by the calls, in order.
std::vector<Touch> touches_of(const std::vector<Call>& calls) {
  std::vector<Touch> touches;
  for (const Call& call : calls) {
    for (const Link& link : call.links) {
      const Action action = action_of(link);
      if (action != Action::neg && action != Action::relu) {
        touches.push_back({link.value, action == Action::store});
      }
    }
    if (call.map == nullptr) continue;
    for (const int operand : call.operands) touches.push_back({operand, false});
    touches.push_back({call.result, true});
  }
  return touches;
}

/// For each value, the first value to use its register. Registers pass only between values of one
/// size, so that a call may work in place.
std::vector<int> share_registers(const BlockProgram& program) {
  const std::vector<Touch> touches = touches_of(program.calls);
  std::map<int, const Touch*> last_touch;  // Of the values that the calls write and no store takes.
  for (const Touch& touch : touches) {
    if (touch.writes || last_touch.contains(touch.value)) last_touch[touch.value] = &touch;
  }
  for (const int result : program.results) last_touch.erase(result);

  std::vector<int> owner(program.sizes.size());
  std::iota(owner.begin(), owner.end(), 0);
  std::map<int, std::vector<int>> free_by_size;
  for (const Touch& touch : touches) {
    std::vector<int>& free = free_by_size[program.sizes[touch.value]];
    if (touch.writes && !free.empty()) {
      owner[touch.value] = free.back();
      free.pop_back();
    }
    const auto last = last_touch.find(touch.value);
    if (last != last_touch.end() && last->second == &touch) free.push_back(owner[touch.value]);
  }
  return owner;
}

}  // namespace

void assign_registers(BlockProgram& program, std::int64_t line_length) {
  const std::vector<int> owner = share_registers(program);
  std::int64_t element_bytes = 0;
  for (int value = 0; value < std::ssize(owner); ++value) {
    if (owner[value] == value) element_bytes += program.sizes[value];
  }
  const std::int64_t fitting =
      std::min(register_budget / element_bytes, block_bytes / std::ranges::max(program.sizes));
  program.block =
      granule * std::clamp<std::int64_t>(fitting / granule, 1, ceil_div(line_length, granule));
  for (int value = 0; value < std::ssize(owner); ++value) {
    const bool owns = owner[value] == value;
    program.registers.push_back(owns ? program.register_bytes : program.registers[owner[value]]);
    if (owns) program.register_bytes += program.block * program.sizes[value];
  }
}

}  // namespace anystride::cpu
