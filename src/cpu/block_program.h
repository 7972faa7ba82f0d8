#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "cpu/routines.h"
#include "cpu/tables.h"
#include "cpu/tiling.h"
#include "expr/program.h"

namespace anystride::cpu {

/// Which uniform inputs a value depends on. The inputs from the 64th on share the last bit.
using UniformMask = std::uint64_t;

constexpr UniformMask uniform_bit(std::size_t input) {
  return UniformMask{1} << (input < 63 ? input : 63);
}

/// One routine's call, on values by number: a map, or else a chain.
struct Call {
  Map map = nullptr;
  int result = 0;  ///< Of a chain, the last.
  std::array<int, max_arity> operands{};
  UniformMask depends_on = 0;
  Table table{};  ///< If there is one, it stands in for the second operand.

  std::vector<Link> links{};
  std::vector<Link> streaming_links{};  ///< The same, but the last store streams.
};

/// A loop's code, as calls that compute values for a block of a line. Values are numbered: first
/// the loads, then the scalars, then the calls' results. Each has a register, which is a block's
/// worth of scratch memory; a result may take over one that is no longer needed.
struct BlockProgram {
  std::vector<Call> uniform_calls;  ///< Constant along a line: run only when their inputs change.
  std::vector<Call> calls;
  std::vector<int> results;             ///< For each store.
  std::vector<int> sizes;               ///< Of each value's elements.
  std::vector<std::int64_t> registers;  ///< Each value's offset in scratch memory.
  std::int64_t register_bytes = 0;
  std::int64_t block = 0;  ///< Elements, in whole granules.
};

BlockProgram lower_to_blocks(const Routines& routines, const Loop& loop, const Tiling& tiling);

}  // namespace anystride::cpu
