#pragma once

#include "kernels/conv/arguments.h"
#include "kernels/conv/matrix.h"
#include "kernels/parameters.h"

// Addresses in images, and the way from the input to shared memory.

namespace anystride::kernels {

using ConvParameters = ConvArguments<ScalarSlot, Divisor<u32>>;

struct Pixel {
  int image;
  int row;
  int column;
};

AX_INLINE constexpr int at_most(int value, int limit) { return value < limit ? value : limit; }
AX_INLINE constexpr int whole_parts(int value, int part) { return (value + part - 1) / part; }

/// An array's class of layout. `block` is 0 unless the channels are in blocks. Channels move
/// `piece` at a time, in one aligned access. With `Stride` of 32 bits, an axis costs one
/// instruction, however large the array.
template <class T, class Stride, int block, bool adjacent_, int piece_, bool per_pixel>
struct Image {
  using Element = T;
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

  static AX_INLINE Piece load(const char* address) {
    if constexpr (piece_bytes >= 4) {
      return unpack<T>(load_words<piece_bytes / 4, piece_bytes>(address));
    } else {
      return load_element<Piece>(address);
    }
  }

  static AX_INLINE void store(char* address, const Piece& values) {
    if constexpr (piece_bytes >= 4) {
      store_words(address, pack(values));
    } else {
      store_element(address, values);
    }
  }
};

/// One chunk of one pixel's channels, on its way to shared memory. Pieces of a word or more go
/// asynchronously. Smaller ones pass through registers, so a thread should `request` several
/// transfers before it `finish`es any. Channels past the group's last are never read.
template <class Config>
struct Transfer {
  using Input = typename Config::Input;
  using T = typename Input::Element;
  static constexpr int length = chunk_bytes / sizeof(T);
  static constexpr bool is_async = Input::piece_bytes >= 4;

  Array<T, length> elements;

  /// `from` is the pixel's address, which is not used unless it is `inside` the image.
  AX_INLINE void request(const ConvParameters& arguments, char* to, const char* from, bool inside,
                         int group, int chunk) {
    AX_UNROLL
    for (int first = 0; first < length; first += Input::piece) {
      const int channel = chunk * length + first;
      const int left = Config::channels - channel;
      const bool is_whole = first + Input::piece <= (Config::channels - 1) % length + 1;
      const int present = is_whole ? Input::piece : left < 0 ? 0 : at_most(left, Input::piece);
      const char* address =
          from + Input::channel_offset(arguments.input, group * Config::channels + channel);
      if constexpr (!is_async) {
        T padding{};
        if constexpr (Config::has_padding_value) padding = static_cast<T>(arguments.padding);
        const bool exists = first < Config::channels && inside && present > 0;
        elements.at[first] = exists ? load_element<T>(address) : padding;
      } else if (inside || !Config::has_padding_value) {
        copy_async<Input::piece_bytes>(to + first * sizeof(T), address,
                                       inside ? present * sizeof(T) : 0);
      }
    }
    if constexpr (is_async && Config::has_padding_value) {
      const u32 word = arguments.padding;
      if (!inside) store_words(to, Array<u32, 4>{{word, word, word, word}});
    }
  }

  AX_INLINE void finish(char* to) const {
    if constexpr (!is_async) store_words(to, pack(elements));
  }
};

AX_INLINE bool is_in_input(const ConvParameters& arguments, int row, int column) {
  return (static_cast<u32>(row) < static_cast<u32>(arguments.input_rows)) &
         (static_cast<u32>(column) < static_cast<u32>(arguments.input_columns));
}

}  // namespace anystride::kernels
