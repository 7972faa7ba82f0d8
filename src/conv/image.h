#pragma once

#include <cstdint>
#include <string_view>

#include "anystride/view.h"
#include "layout/layout.h"

namespace anystride::conv {

/// The axes of an image.
enum Axis : std::uint8_t { batch_axis, channel_axis, row_axis, column_axis };

/// One of a call's arrays, seen as [N, C, H, W]. The stride of an axis of extent 1 is zero.
struct Image {
  int memory = 0;  ///< Which of the call's base addresses `layout` starts from.
  DType dtype{};
  Layout layout;           ///< With blocks, the channels' stride holds within one.
  std::int64_t block = 0;  ///< Channels a block, or 0 if there are no blocks.
  std::int64_t block_stride = 0;
  int misalignment = 0;  ///< Of the base address, modulo `vector_bytes`.

  std::int64_t channels() const { return layout.shape[channel_axis]; }
  /// With the padding that ends the last block.
  std::int64_t stored_channels() const {
    return block == 0 ? channels() : ceil_div(channels(), block) * block;
  }
  /// Of the stored channels, from the base address.
  Span span() const;
  /// Of the element at `index`, from the base address.
  std::int64_t offset(const Dims& index) const;
};

/// `view` is 4-D, or 5-D with just enough blocks for `channels`. Errors call it `name`.
Image image_of(const View& view, int memory, std::int64_t channels, std::string_view name);

int misalignment_of(const View& view);

Layout without_unit_strides(Layout layout);

}  // namespace anystride::conv
