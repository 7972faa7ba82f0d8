#pragma once

#include <string>
#include <string_view>

namespace anystride {

/// All that a planner knows about a GPU.
struct GpuDescription {
  std::string name;
  std::string arch;  ///< "sm_90"
  int multiprocessors = 0;
  int wave_size = 0;
  int threads_per_multiprocessor = 0;
  int shared_bytes_per_multiprocessor = 0;
};

/// The largest common part of an architecture, for planning without one.
/// Throws std::invalid_argument if `arch` names no architecture.
GpuDescription typical_gpu(std::string_view arch);

}  // namespace anystride
