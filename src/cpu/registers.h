#pragma once

#include <cstdint>

#include "cpu/block_program.h"

namespace anystride::cpu {

/// Chooses the program's block length, and gives each value a register.
void assign_registers(BlockProgram& program, std::int64_t line_length);

}  // namespace anystride::cpu
