#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "cpu/schedule.h"

namespace anystride::cpu {

/// Runs the tiles from `first` up to `last`, in row-major order, on this thread.
void run_tiles(const Schedule& schedule, std::span<std::byte* const> memory,
               std::span<const ScalarBits> scalars, std::int64_t first, std::int64_t last);

}  // namespace anystride::cpu
