#include "plan/operand.h"

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "layout/text.h"

namespace anystride {
namespace {

constexpr int max_width = 4;
constexpr std::int64_t l1_resident_bytes = 32 * 1024;
// Instructions in an unrolled body, past which compile time grows and speed does not.
constexpr int max_unrolled_cost = 900;
constexpr int max_unrolled_elements = 32;
// What a thread moves, loads and stores together. On an H200, twice this is 2-4% slower on casts,
// and half of it is 12% slower on GELU and 35% on an outer product.
constexpr int bytes_per_thread = 64;
constexpr int max_register_bytes = 256;  // Of one vector of every operand.

/// Roughly, instructions an element.
int cost_of(const Loop& loop) {
  int cost = 0;
  for (const Instruction& instruction : loop.code) {
    const int weight = size_of(instruction.dtype) >= 8 ? 3 : 1;
    if (instruction.step == Step::op) {
      const bool divides = info(instruction.op).cost >= 20;
      const bool integer = category(instruction.dtype) == Category::integer;
      cost += weight * (integer && divides ? 40 : info(instruction.op).cost);
    } else if (instruction.step != Step::scalar) {
      cost += weight;
    }
  }
  return cost;
}

/// The accesses, not yet taken, that lie between `leader`'s element and its next one.
std::vector<int> interleaved_with(std::span<const Access> accesses, int leader,
                                  const std::vector<bool>& taken) {
  const Access& first = accesses[leader];
  const int size = size_of(first.dtype);
  const std::int64_t width = std::abs(first.layout.strides.back()) / size;
  if (first.memory == no_memory || width < 2 || width > max_width) return {leader};
  std::vector<int> slots(width, -1);
  for (int slot = 0; slot < std::ssize(accesses); ++slot) {
    const Access& other = accesses[slot];
    const std::int64_t place = (other.layout.offset - first.layout.offset) / size;
    if (!taken[slot] && other.memory == first.memory && other.dtype == first.dtype &&
        other.layout.strides == first.layout.strides && place >= 0 && place < width) {
      slots[place] = slot;
    }
  }
  return slots;
}

void check_aligned(const Access& access, int misalignment) {
  const int size = size_of(access.dtype);
  const auto is_aligned = [&](std::int64_t bytes) { return bytes % size == 0; };
  if (!is_aligned(misalignment + access.layout.offset) ||
      !std::ranges::all_of(access.layout.strides, is_aligned)) {
    refuse("fuse: on a GPU, the elements of a ", access.dtype, " array must be aligned to ", size,
           " bytes");
  }
}

void add_operands(std::vector<Operand>& operands, std::span<const Access> accesses, bool is_store,
                  std::span<const int> misalignments, bool interleave) {
  std::vector<bool> taken(accesses.size());
  for (int slot = 0; slot < std::ssize(accesses); ++slot) {
    while (!taken[slot]) {
      // A group starts at its lowest address.
      int leader = slot;
      for (int other = 0; interleave && other < std::ssize(accesses); ++other) {
        if (taken[other] || accesses[other].memory != accesses[slot].memory) continue;
        if (accesses[other].layout.offset < accesses[leader].layout.offset) leader = other;
      }
      std::vector<int> slots{leader};
      if (interleave) slots = interleaved_with(accesses, leader, taken);
      if (is_store && std::ranges::contains(slots, -1)) slots = {leader};
      for (const int member : slots) {
        if (member >= 0) taken[member] = true;
      }

      const Access& access = accesses[leader];
      Operand operand{access.memory, access.dtype, is_store, slots, 0, access.layout};
      if (access.memory == no_memory) {
        operand.mode = Mode::position;
      } else {
        const int misalignment = misalignments[access.memory];
        check_aligned(access, misalignment);
        const std::int64_t lowest = operand.bounds().begin;
        operand.base = lowest - floor_mod(lowest + misalignment, vector_bytes);
        operand.layout.offset -= operand.base;
      }
      operands.push_back(operand);
    }
  }
}

}  // namespace

bool Operand::is_adjacent() const {
  return memory != no_memory && std::abs(step()) == std::int64_t{size()} * width();
}

Span Operand::bounds() const {
  const auto last_used = std::find_if(slots.rbegin(), slots.rend(), [](int s) { return s >= 0; });
  return span_of(layout, size() * static_cast<int>(slots.rend() - last_used));
}

bool Operand::is_large() const { return memory != no_memory && bytes() > l1_resident_bytes; }

bool Operand::is_flat_over(int axes) const {
  for (int axis = layout.rank() - axes + 1; axis < layout.rank(); ++axis) {
    if (layout.strides[axis - 1] != layout.strides[axis] * layout.shape[axis]) return false;
  }
  return true;
}

bool Operand::is_out_of_order(std::int64_t run_bytes) const {
  if (!is_large()) return false;
  std::int64_t run = std::int64_t{size()} * width();
  for (int axis = layout.rank() - 1; axis >= 0 && run < run_bytes; --axis) {
    const std::int64_t stride = std::abs(layout.strides[axis]);
    for (int outer = 0; outer < axis; ++outer) {
      if (layout.strides[outer] != 0 && std::abs(layout.strides[outer]) < stride) return true;
    }
    run *= layout.shape[axis];
  }
  return false;
}

Mode Operand::mode_in_run(int lanes, bool aligned) const {
  if (memory == no_memory) return Mode::position;
  if (step() == 0 && !is_store) return Mode::broadcast;
  if (lanes == 1 || !is_adjacent() || access_bytes(lanes) < 4) return Mode::scalar;
  if (aligned) return Mode::vector;
  return is_store ? Mode::scalar : Mode::shifted;
}

std::vector<Operand> make_operands(const Loop& loop, std::span<const int> misalignments,
                                   bool interleave) {
  std::vector<Operand> operands;
  add_operands(operands, loop.loads, false, misalignments, interleave);
  add_operands(operands, loop.stores, true, misalignments, interleave);
  return operands;
}

const Operand& first_store(std::span<const Operand> operands) {
  return *std::ranges::find_if(operands, [](const Operand& operand) {
    return operand.is_store && std::ranges::contains(operand.slots, 0);
  });
}

bool needs_wide_index(std::span<const Operand> operands) {
  // Division needs an index's top bit clear. Offsets may use all 32, less a last vector's reach.
  constexpr std::int64_t margin = 1 << 20;
  return std::ranges::any_of(operands, [](const Operand& operand) {
    return element_count(operand.layout.shape) > (std::int64_t{1} << 31) - margin ||
           operand.bounds().end > (std::int64_t{1} << 32) - margin;
  });
}

int choose_lanes(const Loop& loop, std::span<const Operand> operands, const Tuning& tuning) {
  const Operand& anchor = first_store(operands);
  const bool mixed = std::ranges::any_of(
      operands, [&](const Operand& operand) { return operand.dtype != anchor.dtype; });
  if (!anchor.is_adjacent() || (mixed && !tuning.mixed_vectors)) return 1;
  if (tuning.lanes > 0) return tuning.lanes;

  // A thread that stores more than 16 bytes leaves each of its stores half a sector.
  int lanes = vector_bytes;
  int least = 1;
  int register_bytes = 0;
  for (const Operand& operand : operands) {
    const int bytes = operand.size() * operand.width();
    if (operand.step() == 0) continue;
    register_bytes += bytes;
    lanes = std::min(lanes, operand.is_store ? vector_bytes / kernels::access_size(bytes)
                                             : std::max(4 * vector_bytes / bytes, 1));
    if (operand.is_store) least = std::max(least, 4 / kernels::access_size(bytes));
  }
  lanes = static_cast<int>(std::bit_floor(static_cast<unsigned>(lanes)));
  const int cost = cost_of(loop);
  while (lanes > 1 &&
         (lanes * cost > max_unrolled_cost || lanes * register_bytes > max_register_bytes)) {
    lanes /= 2;
  }
  return std::max(lanes, least);
}

int choose_steps(const Loop& loop, std::span<const Operand> operands, int lanes,
                 const Tuning& tuning) {
  if (!tuning.unroll) return 1;
  if (tuning.steps > 0) return tuning.steps;
  // Such a vector takes four times the registers.
  if (std::ranges::contains(operands, Mode::straddling, &Operand::mode)) return 1;
  int bytes = 0;
  for (const Operand& operand : operands) {
    // What stays in L1 adds no traffic to memory.
    if (operand.step() == 0 || !(operand.is_store || operand.is_large())) continue;
    bytes += lanes * operand.size() * operand.width();
  }
  const int cost = cost_of(loop);
  int steps = 8;
  while (steps > 1 && (steps * bytes > bytes_per_thread || steps * lanes > max_unrolled_elements ||
                       steps * lanes * cost > max_unrolled_cost)) {
    steps /= 2;
  }
  return steps;
}

}  // namespace anystride
