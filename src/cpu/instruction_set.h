#pragma once

#include <span>
#include <string_view>

#include "cpu/routines.h"

namespace anystride::cpu {

/// The builds of the inner loops that this processor can run, from the slowest to the fastest.
std::span<const Routines* const> supported_routines();

/// Throws std::runtime_error if this processor cannot run the instruction set `name`.
const Routines& routines_named(std::string_view name);

/// The fastest, unless the environment variable ANYSTRIDE_CPU names another.
const Routines& chosen_routines();

bool is_intel();

}  // namespace anystride::cpu
