#pragma once

#include "cpu/block_program.h"

namespace anystride::cpu {

/// Chooses the program's piece and block, and gives each value a register.
void assign_registers(BlockProgram& program, const Loop& loop, const Tiling& tiling);

}  // namespace anystride::cpu
