#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <random>
#include <vector>

#include "cpu/kernel.h"
#include "cpu/schedule.h"
#include "cpu/worker.h"
#include "expr/program.h"

namespace anystride::cpu {

/// A test that runs on each instruction set that the processor has.
class EachInstructionSet : public testing::TestWithParam<const Routines*> {};

#define ON_EACH_INSTRUCTION_SET(Suite)                                                         \
  class Suite : public EachInstructionSet {};                                                  \
  INSTANTIATE_TEST_SUITE_P(                                                                    \
      Cpu, Suite, testing::ValuesIn(supported_routines().begin(), supported_routines().end()), \
      [](const auto& info) { return std::string(info.param->name); })

using Random = std::mt19937_64;

inline std::int64_t between(Random& random, std::int64_t low, std::int64_t high) {
  return low + static_cast<std::int64_t>(random() % (high - low + 1));
}

/// Random bytes, exactly as many as the layout reaches, so that a sanitizer sees any overrun.
struct Array {
  Array(DType dtype, Layout layout, Random& random) : dtype(dtype), layout(layout) {
    bytes.resize(span_of(layout, size_of(dtype)).end);
    for (std::byte& byte : bytes) byte = static_cast<std::byte>(random());
  }

  /// The element at `flat` in row-major order.
  std::byte* at(std::int64_t flat) {
    std::int64_t offset = layout.offset;
    for (int axis = layout.rank() - 1; axis >= 0; --axis) {
      offset += flat % layout.shape[axis] * layout.strides[axis];
      flat /= layout.shape[axis];
    }
    return bytes.data() + offset;
  }

  template <class T>
  T get(std::int64_t flat) {
    T value;
    std::memcpy(&value, at(flat), sizeof value);
    return value;
  }

  template <class T>
  void set(std::int64_t flat, T value) {
    std::memcpy(at(flat), &value, sizeof value);
  }

  DType dtype;
  Layout layout;
  std::vector<std::byte> bytes;
};

/// Writes a loop by hand. Each method returns an instruction's number.
class LoopBuilder {
 public:
  int load(Array& array) { return load({attach(array), array.dtype, array.layout}); }
  int load(const Access& access) {
    loop_.loads.push_back(access);
    return add({Step::load, access.dtype, {}, static_cast<int>(loop_.loads.size()) - 1});
  }

  template <class T>
  int scalar(DType dtype, T value) {
    const int slot = static_cast<int>(scalars_.size());
    std::memcpy(scalars_.emplace_back().bytes.data(), &value, sizeof value);
    loop_.scalars.push_back(slot);
    return add({Step::scalar, dtype, {}, slot});
  }

  int cast(int value, DType dtype) { return add({Step::cast, dtype, {}, 0, {value, -1, -1, -1}}); }

  int op(Op op, DType result, const std::vector<int>& operands) {
    Instruction instruction{Step::op, result, op};
    std::ranges::copy(operands, instruction.operands.begin());
    return add(instruction);
  }

  void store(Array& array, int value) {
    loop_.stores.push_back({attach(array), array.dtype, array.layout});
    loop_.results.push_back(value);
  }

  Loop loop() const {
    Loop loop = loop_;
    std::vector<Layout*> layouts;
    layouts.reserve(loop.stores.size() + loop.loads.size());
    for (Access& store : loop.stores) layouts.push_back(&store.layout);
    for (Access& load : loop.loads) layouts.push_back(&load.layout);
    coalesce(layouts);
    return loop;
  }

  /// Returns the schedule's description. `as_if_large` prefetches and streams at any size.
  std::string run(const Routines& routines, bool as_if_large = false) const {
    const Schedule schedule(loop(), routines, 16, as_if_large ? 0 : cache_bytes());
    // In two parts, as two threads would.
    run_tiles(schedule, memory_, scalars_, schedule.tile_count / 2, schedule.tile_count);
    run_tiles(schedule, memory_, scalars_, 0, schedule.tile_count / 2);
    return to_string(schedule);
  }

  void run_on_threads() const { Kernel(loop()).run(memory_, scalars_); }

 private:
  int attach(Array& array) {
    memory_.push_back(array.bytes.data());
    return static_cast<int>(memory_.size()) - 1;
  }

  int add(const Instruction& instruction) {
    loop_.code.push_back(instruction);
    return static_cast<int>(loop_.code.size()) - 1;
  }

  Loop loop_;
  std::vector<std::byte*> memory_;
  std::vector<ScalarBits> scalars_;
};

}  // namespace anystride::cpu
