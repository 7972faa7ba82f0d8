#pragma once

#include "kernels/conv/image.h"

// A warp multiplies 16 pixels by a bank of 8 * `tiles` filters. Lane l gets pixels l / 4 and
// l / 4 + 8, and 2 * `tiles` adjacent filters from 2 * tiles * (l % 4) on: conv/packing.cpp
// permutes the weights so. sums[tile][2 * half + j] is that pixel's filter 2 * tile + j.

namespace anystride::kernels {

AX_INLINE int lane_index() { return thread_index() % warp_lanes; }

/// On tensor cores, one or two chunks of channels at a time. An instruction takes its two chunks'
/// weights from adjacent registers, so where chunks come in pairs they are packed `interleaved`.
template <class T, int tiles, bool interleaved>
struct Product {
  using Sum = Conditional<is_integer<T>, i32, f32>;
  static constexpr int depth = 2;

  template <int chunks>
  using Pixels = Array<u32, 2 * chunks>;
  template <int chunks>
  using Weights = Array<Array<u32, tiles>, chunks>;

  /// `address(pixel, chunk)` is in shared memory.
  template <int chunks, class Address>
  static AX_INLINE Pixels<chunks> load_pixels(const Address& address) {
    const int chunk = chunks == 2 ? lane_index() / warp_pixels : 0;
    return load_matrices<2 * chunks>(address(lane_index() % warp_pixels, chunk));
  }

  template <int chunks>
  static AX_INLINE Weights<chunks> load_weights(const char* first) {
    Weights<chunks> weights;
    constexpr int words = interleaved ? at_most(2 * tiles, 4) : tiles;
    AX_UNROLL
    for (int start = 0; start < chunks * tiles; start += words) {
      const auto loaded =
          load_words<words, 4 * words>(first + lane_index() * 4 * words + start * 4 * warp_lanes);
      AX_UNROLL
      for (int word = 0; word < words; ++word) {
        const int index = start + word;
        weights.at[interleaved ? index % 2 : index / tiles]
            .at[interleaved ? index / 2 : index % tiles] = loaded.at[word];
      }
    }
    return weights;
  }

  template <int chunks>
  static AX_INLINE void add(Sum (&sums)[tiles][4], const Pixels<chunks>& pixels,
                            const Weights<chunks>& weights) {
    multiply_matrices<T, chunks>(sums, pixels, weights);
  }
};

/// Tensor cores would round f32 to 11 bits, so this uses FMA.
template <int tiles, bool interleaved>
struct Product<f32, tiles, interleaved> {
  using Sum = f32;
  using Channels = Array<f32, 4>;
  static constexpr int depth = 1;

  template <int chunks>
  using Pixels = Array<Channels, 2>;
  template <int chunks>
  using Weights = Array<Channels, 2 * tiles>;

  template <int chunks, class Address>
  static AX_INLINE Pixels<chunks> load_pixels(const Address& address) {
    return {{load_element<Channels>(address(lane_index() / 4, 0)),
             load_element<Channels>(address(lane_index() / 4 + 8, 0))}};
  }

  template <int chunks>
  static AX_INLINE Weights<chunks> load_weights(const char* first) {
    Weights<chunks> weights;
    AX_UNROLL
    for (int filter = 0; filter < 2 * tiles; ++filter) {
      weights.at[filter] =
          load_element<Channels>(first + lane_index() % 4 * chunk_bytes + filter * 4 * chunk_bytes);
    }
    return weights;
  }

  template <int chunks>
  static AX_INLINE void add(Sum (&sums)[tiles][4], const Pixels<chunks>& pixels,
                            const Weights<chunks>& weights) {
    AX_UNROLL
    for (int channel = 0; channel < 4; ++channel) {
      AX_UNROLL
      for (int index = 0; index < 4 * tiles; ++index) {
        f32& sum = sums[index / 4][index % 4];
        sum = math::fma(pixels.at[index % 4 / 2].at[channel],
                        weights.at[index / 4 * 2 + index % 2].at[channel], sum);
      }
    }
  }
};

/// What both kernels derive from the filter. `Config` gives:
///   Input, groups, channels, filters (both of one group), tiles
///   filter_rows, filter_columns, row_stride, column_stride, row_dilation, column_dilation
template <class Config>
struct Filter {
  using T = typename Config::Input::Element;
  static constexpr int pixel_chunks = whole_parts(Config::channels * sizeof(T), chunk_bytes);
  using Multiply = Product<T, Config::tiles, pixel_chunks % 2 == 0>;
  using Sum = typename Multiply::Sum;
  using Sums = Sum[Config::tiles][4];

  static constexpr int bank_filters = tile_filters * Config::tiles;
  static constexpr int banks = whole_parts(Config::filters, bank_filters);
  static constexpr int row_chunks = Config::filter_columns * pixel_chunks;
  static constexpr int chunks = Config::filter_rows * row_chunks;
  static constexpr int bank_chunk_bytes = bank_filters * chunk_bytes;

  /// The packed weights are [group, bank, filter row, filter column, chunk].
  static AX_INLINE const char* weights(const ConvParameters& arguments, int group, int bank) {
    return arguments.weights + i64{group * banks + bank} * chunks * bank_chunk_bytes;
  }

  /// This thread's first, within its group.
  static AX_INLINE int first_filter(int bank) {
    return bank * bank_filters + lane_index() % 4 * 2 * Config::tiles;
  }

  template <int count>
  static AX_INLINE void start_from_bias(const ConvParameters& arguments, Sums (&sums)[count],
                                        int group, int bank) {
    constexpr int words = 2 * Config::tiles;
    const int first = group * banks * bank_filters + first_filter(bank);
    const auto bias = unpack<Sum>(
        load_words<words, access_size(4 * words)>(arguments.bias + first * sizeof(Sum)));
    AX_UNROLL
    for (int index = 0; index < count * 4 * Config::tiles; ++index) {
      const int tile = index / 4 % Config::tiles;
      sums[index / 4 / Config::tiles][tile][index % 4] = bias.at[2 * tile + index % 2];
    }
  }
};

}  // namespace anystride::kernels
