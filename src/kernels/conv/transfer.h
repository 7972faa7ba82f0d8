#pragma once

#include "kernels/conv/image.h"

// A chunk on its way from global to shared memory. A thread should `request` several before it
// `finish`es any. For a chunk of one pixel's channels, `from` is the pixel's address, which is not
// used unless it is `inside` the image, and channels past the group's last count as zero.

namespace anystride::kernels {

/// Pieces of a word or more go asynchronously. Smaller ones pass through registers.
template <class Config>
struct AsyncTransfer {
  using Input = typename Config::Input;
  using T = typename Input::Element;
  static constexpr int length = chunk_bytes / sizeof(T);
  static constexpr bool is_async = Input::piece_bytes >= 4;

  Array<T, length> elements;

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

/// All pieces pass through registers, and lie wholly within the input. Nothing touches them before
/// `finish`, so that they stay in flight.
template <class Config>
struct RegisterTransfer {
  using Input = typename Config::Input;
  using T = typename Input::Element;
  using Piece = Chunk<Input::piece_bytes>;
  static constexpr int length = chunk_bytes / sizeof(T);
  static constexpr bool is_async = false;

  Array<Piece, length / Input::piece> pieces;
  int channels_left;
  u32 padding;

  static AX_INLINE Piece load_or_zero(const ConvParameters& arguments, const char* address,
                                      bool exists) {
    const char* const base = arguments.input.base;
    if constexpr (Config::input_is_buffer) {
      const u32 offset = static_cast<u32>(address - base) + arguments.input_origin;
      return load_from_buffer<Piece>(base - arguments.input_origin, arguments.input_bytes,
                                     exists ? offset : buffer_limit);
    } else {
      auto piece = load_element<Piece>(exists ? address : base);
      AX_UNROLL
      for (auto& part : piece.at) part = exists ? part : 0;
      return piece;
    }
  }

  AX_INLINE void request(const ConvParameters& arguments, char* /*to*/, const char* from,
                         bool inside, int group, int chunk) {
    channels_left = Config::channels - chunk * length;
    padding = Config::has_padding_value && !inside ? arguments.padding : 0;
    pieces = {};
    AX_UNROLL
    for (int first = 0; first < at_most(length, Config::channels); first += Input::piece) {
      const int channel = group * Config::channels + chunk * length + first;
      const bool is_in_every_chunk = first <= (Config::channels - 1) % length;
      pieces.at[first / Input::piece] =
          load_or_zero(arguments, from + Input::channel_offset(arguments.input, channel),
                       inside & (is_in_every_chunk || first < channels_left));
    }
  }

  AX_INLINE void finish(char* to) const {
    auto words = bit_cast<Array<u32, 4>>(pieces);
    // The channels that pad a block may hold anything.
    if constexpr (Config::channels % Input::piece != 0)
      splice(words, {}, channels_left * sizeof(T));
    AX_UNROLL
    for (u32& word : words.at) word = (word | padding) ^ (is_offset<T> ? offset_bytes : 0);
    store_words(to, words);
  }
};

template <class Config>
using Transfer = Conditional<has_async_copy, AsyncTransfer<Config>, RegisterTransfer<Config>>;

/// A chunk of weights, or of zeros unless it `exists`.
template <bool is_async = has_async_copy>
struct WeightTransfer {
  Array<u32, 4> words;
  u32 mask;

  AX_INLINE void request(const ConvParameters& arguments, char* to, const char* from, bool exists) {
    if constexpr (is_async) {
      copy_async<chunk_bytes>(to, from, exists ? chunk_bytes : 0);
    } else {
      words = load_words<4, chunk_bytes>(exists ? from : arguments.weights);
      mask = exists ? ~0U : 0;
    }
  }

  AX_INLINE void finish(char* to) {
    if constexpr (!is_async) {
      AX_UNROLL
      for (u32& word : words.at) word &= mask;
      store_words(to, words);
    }
  }
};

}  // namespace anystride::kernels
