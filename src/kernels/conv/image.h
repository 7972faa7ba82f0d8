#pragma once

#include "kernels/conv/arguments.h"
#include "kernels/conv/matrix.h"
#include "kernels/parameters.h"

// Addresses in images.

namespace anystride::kernels {

using ConvParameters = ConvArguments<ScalarSlot, Divisor<u32>>;

struct Pixel {
  int image;
  int row;
  int column;
};

AX_INLINE constexpr int at_most(int value, int limit) { return value < limit ? value : limit; }
AX_INLINE constexpr int whole_parts(int value, int part) { return (value + part - 1) / part; }

template <class T, int count>
AX_INLINE Array<T, count> load_elements(const char* address) {
  constexpr int bytes = count * sizeof(T);
  if constexpr (bytes >= 4) {
    return unpack<T>(load_words<bytes / 4, access_size(bytes)>(address));
  } else {
    return load_element<Array<T, count>>(address);
  }
}

template <class T, int count>
AX_INLINE void store_elements(char* address, const Array<T, count>& values) {
  if constexpr (sizeof(values) >= 4) {
    store_words(address, pack(values));
  } else {
    store_element(address, values);
  }
}

/// An array's class of layout. `block` is 0 unless the channels are in blocks. Channels move
/// `piece` at a time, in one aligned access. With `Stride` of 32 bits, an axis costs one
/// instruction, however large the array.
template <class T, class Stride, int block_, bool adjacent_, int piece_, bool per_pixel>
struct Image {
  using Element = T;
  static constexpr int block = block_;
  static constexpr bool adjacent = adjacent_;
  static constexpr int piece = piece_;
  static constexpr int piece_bytes = piece * sizeof(T);
  using Piece = Array<T, piece>;

  static AX_INLINE i64 along(int index, i64 stride) {
    return is_same<Stride, i32> ? multiply_wide(index, static_cast<i32>(stride)) : index * stride;
  }

  static AX_INLINE char* pixel_address(const ImageArgument& array, Pixel pixel) {
    if constexpr (!per_pixel) return array.base;
    return array.base + along(pixel.image, array.image) + along(pixel.column, array.column) +
           along(pixel.row, array.row);
  }

  static AX_INLINE i64 channel_offset(const ImageArgument& array, u32 channel) {
    const auto within = [&](u32 index) -> i64 {
      return adjacent ? index * sizeof(T) : along(index, array.channel);
    };
    if constexpr (block == 0) {
      return within(channel);
    } else {
      return along(channel / block, array.block) + within(channel % block);
    }
  }

  static AX_INLINE Piece load(const char* address) { return load_elements<T, piece>(address); }

  static AX_INLINE void store(char* address, const Piece& values) {
    store_elements(address, values);
  }
};

/// Where the hardware multiplies only signed bytes, shared memory holds each unsigned one less 128.
template <class T>
inline constexpr bool is_offset = is_same<T, u8> && !has_mixed_signs;
inline constexpr u32 offset_bytes = 0x80808080;

AX_INLINE bool is_in_input(const ConvParameters& arguments, int row, int column) {
  return (static_cast<u32>(row) < static_cast<u32>(arguments.input_rows)) &
         (static_cast<u32>(column) < static_cast<u32>(arguments.input_columns));
}

}  // namespace anystride::kernels
