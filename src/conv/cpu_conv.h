#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "conv/cpu_input.h"
#include "conv/packing.h"
#include "conv/problem.h"
#include "cpu/kernel.h"

namespace anystride::conv {

/// A convolution on the CPU, a tile at a time within L2. The elementwise engine stages the tile's
/// input, and runs the epilogue on its sums. Between the two, a tile is one flat run of positions,
/// and each weight meets the input at a fixed distance from them. Vectors hold several filters if
/// the output interleaves its channels, and otherwise several positions.
class CpuConv {
 public:
  explicit CpuConv(const Problem& problem, const cpu::Routines& routines = cpu::chosen_routines());

  /// `packed` is the layer's weights.
  void run(const std::byte* packed, std::span<std::byte* const> memory,
           std::span<const ScalarBits> scalars) const;

  std::string describe() const;

 private:
  void choose_tiles();
  Loop epilogue_over(const Dims& shape) const;
  OutputBox box_of(std::int64_t tile) const;
  void correlate(std::int64_t tile, const std::byte* packed, const std::byte* staged,
                 std::byte* sums, std::span<std::byte* const> memory) const;
  std::int64_t corner(const Image& image, const Dims& index) const;
  void finish(const OutputBox& box, std::byte* sums, std::span<std::byte* const> memory,
              std::span<const ScalarBits> scalars) const;

  Problem problem_;
  Packing packing_;
  bool interleaves_;
  cpu::Correlate correlate_;
  CpuInput input_;
  std::int64_t tile_rows_ = 0;
  std::int64_t tile_columns_ = 0;
  std::int64_t group_sums_ = 0;  // A group's filters, and any that are computed in vain after them.
  Dims sum_strides_;
  std::vector<std::int64_t> input_lines_;   // The cache lines of a tile,
  std::vector<std::int64_t> output_lines_;  // as `cpu::footprint` gives them.
  std::int64_t channel_run_ = 0;  // So many of the output's channels are evenly spaced everywhere.
  std::vector<std::int64_t> tap_offsets_;
  std::map<std::array<std::int64_t, 3>, cpu::Kernel> epilogues_;  // By channels, rows and columns.
};

}  // namespace anystride::conv
