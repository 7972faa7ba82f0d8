#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "cpu/routines.h"
#include "cpu/tables.h"
#include "cpu/tiling.h"
#include "expr/program.h"

namespace anystride::cpu {

/// Of a block's widest value. Half this is 5% slower, and more is no faster.
inline constexpr std::int64_t max_block_bytes = 2048;

/// Which uniform inputs a value depends on. The inputs from the 64th on share the last bit.
using UniformMask = std::uint64_t;

constexpr UniformMask uniform_bit(std::size_t input) {
  return UniformMask{1} << (input < 63 ? input : 63);
}

/// One routine's call, on values by number: a map, a move or a chain.
struct Call {
  Map map{};
  Move move = nullptr;  ///< Gives a uniform value another form.
  /// The result, the operands and then -1, unless it is a chain.
  std::array<int, 1 + max_arity> values{-1, -1, -1, -1, -1};
  UniformMask depends_on = 0;
  Table table{};  ///< If there is one, it is the second operand.
  const Chains* chain = nullptr;
  std::vector<Link> links{};

  bool is_chain() const { return chain != nullptr; }
};

/// How a value is held. All but the first are for those that are constant along a row.
enum class Form : std::uint8_t {
  block,   ///< An element for each of the block's.
  input,   ///< One for each row, where the load or the scalar lies.
  column,  ///< One for each row, adjacent, so that a map computes all the rows' at once.
  spread,  ///< A piece for each row, for a map to read beside a block.
};

/// An input, or a result of a call.
struct Value {
  int size = 0;
  UniformMask depends_on = 0;  ///< Zero if it varies along a line.
  Form form = Form::block;
  bool may_stream = true;  ///< No call reads it, so it can be written past the caches.
  Place home{};            ///< Its register: scratch memory, which a later value may take over.
};

/// A loop's code, as calls that compute values for a block: several short lines, or a part of a
/// long one. Values are numbered: first the loads, then the scalars, then the calls' results.
struct BlockProgram {
  std::vector<Call> uniform_calls;  ///< Constant along a line: run only when their inputs change.
  std::vector<Call> calls;
  std::vector<Value> values;
  std::vector<int> results;  ///< For each store, a value of its own that one of `calls` writes.
  std::int64_t register_bytes = 0;
  std::int64_t piece = 0;  ///< The longest of any call.
  Extent block{};
  /// Whether one call goes from the loads to one store, and so needs no blocks.
  bool is_single_pass = false;
  std::int64_t pass_rows = 0;  ///< The most rows that such a call takes at once.
};

BlockProgram lower_to_blocks(const Routines& routines, const Loop& loop, const Tiling& tiling);

}  // namespace anystride::cpu
