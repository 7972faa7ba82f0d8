#pragma once

#include <span>
#include <vector>

#include "anystride/transform.h"
#include "conv/epilogue.h"

namespace anystride::conv {

/// A checked call, worked out as far as it can be without choosing a back end.
struct Problem {
  Filter filter;
  ConvVariant variant{};
  Image input;
  Dims shape;                  ///< Of the convolution: [N, K, H, W].
  std::vector<Image> outputs;  ///< The result or the target, and then the pooled result.
  std::vector<ArrayInfo> results;
  Epilogue epilogue;

  bool is_target(const Image& load) const { return load.memory == outputs.front().memory; }
  /// The channels that are written. `resize_add` leaves a block's padding alone.
  std::int64_t written_channels(const Image& output) const {
    return variant == ConvVariant::resize_add ? output.channels() : output.stored_channels();
  }
  std::int64_t bytes_moved() const;
};

/// [N, K, H, W] of the convolution of `input`, which this checks.
Dims output_shape(const Filter& filter, const View& input);

Problem make_problem(const Filter& filter, const Function& epilogue, ConvVariant variant,
                     std::span<const Argument> arguments, std::span<const View> outputs);

/// The first group's input as a matrix: a row for each output pixel, (n, h, w), and a column for
/// each weight of a filter, (y, x, c). A pad, an embed and a merge make it. Blocks are left out.
CoordinateMap im2col(const Problem& problem);

}  // namespace anystride::conv
