#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "conv/packing.h"
#include "conv/problem.h"
#include "cpu/kernel.h"

namespace anystride::conv {

/// A convolution on the CPU, a tile at a time within L2. The elementwise engine copies the tile's
/// input into padded planes, and runs the epilogue on planes of sums. Between the two, a tile is
/// one flat run of positions, and each weight meets the input at a fixed distance from them.
class CpuConv {
 public:
  explicit CpuConv(const Problem& problem, const cpu::Routines& routines = cpu::chosen_routines());

  /// `packed` is the layer's weights.
  void run(const std::byte* packed, std::span<std::byte* const> memory,
           std::span<const ScalarBits> scalars) const;

  std::string describe() const;

 private:
  /// The input's planes are split by the remainder of a coordinate over the stride, which makes
  /// the stride within each part 1.
  struct Tiling {
    std::int64_t tile = 0;
    std::int64_t halo = 0;
    std::vector<std::int64_t> phases;  ///< The remainders that some tap has.
  };

  /// Part of the output.
  struct Box {
    Dims start;
    Dims shape;
  };

  void choose_tiles();
  Loop epilogue_over(const Dims& shape) const;
  void stage_input(const Box& box, std::byte* input, std::byte* planes) const;
  void finish(const Box& box, std::byte* sums, std::span<std::byte* const> memory,
              std::span<const ScalarBits> scalars) const;

  Problem problem_;
  Packing packing_;
  cpu::Correlate correlate_;
  std::array<Tiling, 2> tilings_;  // Down and across.
  std::int64_t row_bytes_ = 0;
  std::int64_t input_plane_bytes_ = 0;
  std::int64_t channel_bytes_ = 0;  // A plane for each pair of phases.
  std::int64_t sum_plane_bytes_ = 0;
  std::int64_t channel_run_ = 0;  // So many of the output's channels are evenly spaced everywhere.
  std::vector<std::int64_t> tap_offsets_;
  std::map<std::array<std::int64_t, 3>, cpu::Kernel> epilogues_;  // By channels, rows and columns.
};

}  // namespace anystride::conv
