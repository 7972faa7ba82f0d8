#pragma once

#include "kernels/types.h"

// Shared by the host and the convolution kernels.

namespace anystride::kernels {

/// Channels are padded to whole chunks, and summed by them.
inline constexpr int chunk_bytes = 16;

/// A buffer is smaller than this, so that this offset is outside it and no access wraps round.
inline constexpr u32 buffer_limit = 1U << 31;

inline constexpr int gemm_pixels = 128;  ///< A block.
inline constexpr int gemm_chunks = 8;    ///< A stage.

inline constexpr int max_epilogue_arrays = 12;
inline constexpr int max_epilogue_scalars = 24;

/// What happens to the epilogue's values.
enum class Finish : unsigned char { store, maxpool, resize_add };

/// Which output pixels share the index arithmetic of one site of an implicit GEMM.
enum class Site : unsigned char {
  pixel,   ///< None.
  window,  ///< A 2x2 window, which so ends up in one thread.
  images,  ///< One position in four consecutive images.
};

/// An array of [N, C, H, W], perhaps with C in blocks. Strides are in bytes.
struct ImageArgument {
  GlobalAddress base;
  i64 image;
  i64 block;
  i64 channel;
  i64 row;
  i64 column;
};

template <class Scalar, class Divisor>
struct ConvArguments {
  Scalar scalars[max_epilogue_scalars];
  ImageArgument input;
  ImageArgument output;
  ImageArgument pooled;
  ImageArgument loads[max_epilogue_arrays];
  GlobalAddress weights;
  GlobalAddress bias;
  int images;
  int input_rows;
  int input_columns;
  int output_rows;
  int output_columns;
  int top;
  int left;
  u32 padding;          ///< The padding value, in every byte.
  int pairs_are_words;  ///< Whether each even column of the output starts an aligned pair.
  Divisor columns;      ///< Tiles or sites across an image,
  Divisor rows;         ///< and down it.
  u32 input_origin;     ///< If the input is read as a buffer: `base`, from its lowest byte,
  u32 input_bytes;      ///< and its span.
};

}  // namespace anystride::kernels
