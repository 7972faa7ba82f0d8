#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "cpu/routines.h"
#include "cpu/tiling.h"
#include "expr/program.h"

// A costly function of one 8- or 16-bit load is cheaper to look up. Its table is computed by the
// very routines that it replaces, so a result has the same bits either way.

namespace anystride::cpu {

using Table = std::shared_ptr<const std::vector<std::byte>>;

/// How one instruction's value is found.
struct Treatment {
  bool needed = false;  ///< False if only tables use it.
  Table table;          ///< If null, it is computed.
  int index = -1;       ///< The instruction whose bits index the table.
};

/// For each of the loop's instructions. Kernels that need the same table share it.
std::vector<Treatment> choose_tables(const Routines& routines, const Loop& loop,
                                     const Tiling& tiling);

}  // namespace anystride::cpu
