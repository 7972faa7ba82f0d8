#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "anystride/dtype.h"
#include "anystride/op.h"
#include "layout/layout.h"

// What a back end runs: one typed, straight-line program for each index of a box.

namespace anystride {

enum class Step : std::uint8_t {
  load,     ///< The element of `Loop::loads[slot]`. Never bool: those load as uint8 and are cast.
  scalar,   ///< The launch's scalar number `slot`, which already has this dtype.
  cast,     ///< Operand 0, converted from any dtype to any other, rounding once.
  bitcast,  ///< Operand 0's bytes, as another dtype of the same size. Never to bool.
  /// `op` on operands that share one dtype, which is no narrow float, and which the op accepts.
  /// `where` differs: its first operand is bool, and the others may have any one dtype.
  /// `masked_fill` never appears.
  op,
};

struct Instruction {
  Step step{};
  DType dtype{};  ///< Of the result.
  Op op{};
  int slot = 0;
  std::array<int, max_arity> operands{-1, -1, -1, -1};  ///< Earlier instructions, then -1.

  friend auto operator<=>(const Instruction&, const Instruction&) = default;
};

/// The `memory` of a load that reads none: its int64 value is its own offset. This is `arange`.
inline constexpr int no_memory = -1;

/// A strided array that a loop reads or writes.
struct Access {
  int memory = 0;  ///< Which of the call's base addresses `layout` starts from.
  DType dtype{};
  Layout layout;  ///< Has the loop's shape. On the CPU, elements need not be aligned.

  friend bool operator==(const Access&, const Access&) = default;
};

/// One launch. It is never empty and has at least one axis. Its axes are coalesced, in the order
/// of the first store, and every instruction, load and scalar is used.
///
/// A store either shares no byte with a load, or covers the same bytes at each index. So indices
/// may run in any order, as long as all of an index's loads come before any of its stores.
struct Loop {
  std::vector<Access> loads;
  std::vector<Access> stores;
  std::vector<Instruction> code;
  std::vector<int> results;  ///< The instruction that each store takes, of the store's dtype.
  std::vector<int> scalars;  ///< For each scalar slot, an index into the call's scalars.

  const Dims& shape() const { return stores.front().layout.shape; }
};

/// One value of any dtype, in the lowest bytes.
struct alignas(16) ScalarBits {
  std::array<std::byte, 16> bytes{};
};

}  // namespace anystride
