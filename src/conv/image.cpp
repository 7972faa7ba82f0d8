#include "conv/image.h"

#include "layout/text.h"
#include "plan/operand.h"

namespace anystride::conv {

std::int64_t Image::offset(const Dims& index) const {
  std::int64_t offset = layout.offset;
  for (int axis = 0; axis < index.size(); ++axis) {
    const bool in_blocks = axis == channel_axis && block != 0;
    offset += in_blocks
                  ? index[axis] / block * block_stride + index[axis] % block * layout.strides[axis]
                  : index[axis] * layout.strides[axis];
  }
  return offset;
}

Span Image::span() const {
  Layout stored = layout;
  if (block != 0) {
    stored.shape[channel_axis] = block;
    stored.shape.push_back(stored_channels() / block);
    stored.strides.push_back(block_stride);
  }
  return span_of(stored, size_of(dtype));
}

Image image_of(const View& view, int memory, std::int64_t channels, std::string_view name) {
  const int rank = view.shape.size();
  if ((rank != 4 && rank != 5) || view.byte_strides.size() != rank) {
    refuse("conv2d: ", name, " must be [N, C, H, W] or [N, C0, H, W, C1], but has shape ",
           view.shape);
  }
  const std::int64_t block = rank == 5 ? view.shape[4] : 1;
  if (block < 1 || view.shape[channel_axis] != ceil_div(channels, block)) {
    refuse("conv2d: ", name, " has shape ", view.shape, ", but must have ", channels, " channels");
  }
  check_addressable({view.shape, view.byte_strides}, size_of(view.dtype));
  Image image{.memory = memory,
              .dtype = view.dtype,
              .layout = without_unit_strides({view.shape, view.byte_strides}),
              .misalignment = misalignment_of(view)};
  if (rank == 5) {
    Layout& layout = image.layout;
    image.block = block;
    image.block_stride = layout.strides[channel_axis];
    layout.shape[channel_axis] = channels;
    layout.strides[channel_axis] = layout.strides[4];
    layout.shape.erase(4);
    layout.strides.erase(4);
  }
  return image;
}

int misalignment_of(const View& view) {
  return static_cast<int>(reinterpret_cast<std::uintptr_t>(view.data) % vector_bytes);
}

Layout without_unit_strides(Layout layout) {
  for (int axis = 0; axis < layout.rank(); ++axis) {
    if (layout.shape[axis] == 1) layout.strides[axis] = 0;
  }
  return layout;
}

}  // namespace anystride::conv
