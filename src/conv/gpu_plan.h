#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "conv/packing.h"
#include "conv/problem.h"
#include "kernels/conv/arguments.h"
#include "plan/gpu_description.h"

namespace anystride::conv {

/// See kernels/conv/direct.h.
struct DirectPlan {
  int warps_across = 1;
  int warps_down = 1;
  std::int64_t together = 1;
  std::int64_t phase_columns = 0;
  std::int64_t plane_chunks = 0;
  std::int64_t exchange_start = 0;  ///< In shared memory, after the tile.
  std::int64_t exchange_bytes = 0;  ///< For each warp.
};

/// See kernels/conv/gemm.h.
struct GemmPlan {
  kernels::Site site{};
  int warp_banks = 1;
  int stages = 0;
};

/// How a kernel gets at an image's channels. See `kernels::Image`.
struct ChannelAccess {
  bool adjacent = false;
  int piece = 1;
  bool exchanges = false;  ///< See kernels/conv/store.h.
};

/// How a GPU runs a convolution. Only `blocks`, the `sites` and `input_buffer` depend on the size
/// of the image.
struct GpuPlan {
  Packing packing;
  std::variant<DirectPlan, GemmPlan> walk{};
  int threads = 0;
  int resident_blocks = 1;  ///< That a multiprocessor should have the registers for.
  int warp_pixels = 0;
  int rows = 0;  ///< Of `warp_pixels`, that a warp computes.
  int unrolled_steps = 1;
  bool uses_matrices = false;
  bool pairs_columns = false;
  bool wide_strides = false;
  std::int64_t shared_bytes = 0;
  std::int64_t sites_across = 0;  ///< Tiles, for the direct kernel.
  std::int64_t sites_down = 0;
  std::int64_t blocks = 0;
  ChannelAccess input{};
  std::optional<Span> input_buffer{};  ///< Its span, if it is read by buffer loads.
  std::vector<ChannelAccess> outputs{};
  std::vector<ChannelAccess> loads{};  ///< For each of the epilogue's.
};

/// A pure function. Throws std::invalid_argument for what no kernel can do.
GpuPlan plan_gpu(const Problem& problem, const GpuDescription& gpu);

/// "direct" or "gemm"
std::string family_of(const GpuPlan& plan);

/// The plan in words.
std::string describe(const Problem& problem, const GpuPlan& plan);

}  // namespace anystride::conv
