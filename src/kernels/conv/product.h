#pragma once

#include "kernels/conv/image.h"
#include "kernels/convert.h"

// A warp's product of pixels and filters, `depth` chunks of channels at a time or just one.
// kernels/conv/matrix.h says which thread gets which sums. Each kind of product has:
//
//   load_pixels<chunks>(address)   from `address(pixel, chunk)`, in shared memory
//   load_weights<chunks>(first)
//   add<chunks>(sums, pixels, weights)

namespace anystride::kernels {

/// Each thread computes its own sums. A chunk's weights are [filter of a thread, `lane_filters()`].
template <class T, int tiles>
struct DotProduct {
  using Channels = Array<u32, 4>;
  static constexpr int depth = 1;

  template <int chunks>
  using Pixels = Array<Channels, 2>;
  template <int chunks>
  using Weights = Array<Channels, 2 * tiles>;

  template <int chunks, class Address>
  static AX_INLINE Pixels<chunks> load_pixels(const Address& address) {
    return {{load_element<Channels>(address(lane_pixel(), 0)),
             load_element<Channels>(address(lane_pixel() + pixel_lanes, 0))}};
  }

  template <int chunks>
  static AX_INLINE Weights<chunks> load_weights(const char* first) {
    Weights<chunks> weights;
    AX_UNROLL
    for (int filter = 0; filter < 2 * tiles; ++filter) {
      weights.at[filter] = load_element<Channels>(first + lane_filters() * chunk_bytes +
                                                  filter * filter_lanes * chunk_bytes);
    }
    return weights;
  }

  template <int chunks, class Sum>
  static AX_INLINE void add(Sum (&sums)[tiles][4], const Pixels<chunks>& pixels,
                            const Weights<chunks>& weights) {
    AX_UNROLL
    for (int word = 0; word < 4; ++word) {
      AX_UNROLL
      for (int index = 0; index < 4 * tiles; ++index) {
        Sum& sum = sums[index / 4][index % 4];
        sum = add_dot<T>(pixels.at[index % 4 / 2].at[word],
                         weights.at[index / 4 * 2 + index % 2].at[word], sum);
      }
    }
  }
};

/// For a depthwise layer: each filter reads only the channel of its own number, so a step takes a
/// whole pixel. Its weights are `Sum`s, in the filters' order.
template <class T, class Sum, int tiles, int pixel_chunks>
struct DiagonalProduct {
  static constexpr int lanes = 2 * tiles;
  static constexpr int depth = pixel_chunks;

  template <int chunks>
  using Pixels = Array<Array<Sum, lanes>, 2>;
  template <int chunks>
  using Weights = Array<Sum, lanes>;

  template <int chunks, class Address>
  static AX_INLINE Pixels<chunks> load_pixels(const Address& address) {
    constexpr int piece = at_most(lanes, chunk_bytes / sizeof(T));
    Pixels<chunks> pixels;
    AX_UNROLL
    for (int first = 0; first < 2 * lanes; first += piece) {
      const u32 byte = (lane_filters() * lanes + first % lanes) * sizeof(T);
      const char* const chunk =
          address(lane_pixel() + first / lanes * pixel_lanes, byte / chunk_bytes);
      const auto values = load_elements<T, piece>(chunk + byte % chunk_bytes);
      AX_UNROLL
      for (int each = 0; each < piece; ++each) {
        T value = values.at[each];
        if constexpr (is_offset<T>) value ^= static_cast<T>(offset_bytes);
        pixels.at[first / lanes].at[first % lanes + each] = cast<Sum>(value);
      }
    }
    return pixels;
  }

  template <int chunks>
  static AX_INLINE Weights<chunks> load_weights(const char* first) {
    return load_elements<Sum, lanes>(first + lane_filters() * lanes * sizeof(Sum));
  }

  template <int chunks>
  static AX_INLINE void add(Sum (&sums)[tiles][4], const Pixels<chunks>& pixels,
                            const Weights<chunks>& weights) {
    AX_UNROLL
    for (int index = 0; index < 4 * tiles; ++index) {
      const int filter = index / 4 * 2 + index % 2;
      const Sum value = pixels.at[index % 4 / 2].at[filter];
      Sum& sum = sums[index / 4][index % 4];
      if constexpr (is_integer<Sum>) {
        sum = static_cast<u32>(sum) + static_cast<u32>(value * weights.at[filter]);
      } else {
        sum = math::fma(value, weights.at[filter], sum);
      }
    }
  }
};

/// What both kernels derive from the filter. `Config` gives:
///   Input, groups, channels, filters (both of one group), tiles, uses_matrices, is_diagonal
///   filter_rows, filter_columns, row_stride, column_stride, row_dilation, column_dilation
template <class Config>
struct Filter {
  using T = typename Config::Input::Element;
  static constexpr int pixel_chunks = whole_parts(Config::channels * sizeof(T), chunk_bytes);
  using Factor = Conditional<is_offset<T>, i8, T>;
  using Sum = Conditional<is_integer<T>, i32, f32>;
  using Multiply = Conditional<
      Config::uses_matrices, MatrixProduct<Factor, Config::tiles, pixel_chunks % 2 == 0>,
      Conditional<Config::is_diagonal, DiagonalProduct<T, Sum, Config::tiles, pixel_chunks>,
                  DotProduct<Factor, Config::tiles>>>;
  using Sums = Sum[Config::tiles][4];

  static constexpr int bank_filters = 2 * Config::tiles * filter_lanes;
  static constexpr int banks = whole_parts(Config::filters, bank_filters);
  static constexpr int row_chunks = Config::filter_columns * pixel_chunks;
  static constexpr int chunks = Config::filter_rows * row_chunks;
  static constexpr int bank_chunk_bytes =
      Config::is_diagonal ? bank_filters * sizeof(Sum) / pixel_chunks : bank_filters * chunk_bytes;

  /// The packed weights are [group, bank, filter row, filter column, chunk].
  static AX_INLINE const char* weights(const ConvParameters& arguments, int group, int bank) {
    return arguments.weights + i64{group * banks + bank} * chunks * bank_chunk_bytes;
  }

  /// This thread's first, within its group.
  static AX_INLINE int first_filter(int bank) {
    return bank * bank_filters + lane_filters() * 2 * Config::tiles;
  }

  template <int count>
  static AX_INLINE void start_from_bias(const ConvParameters& arguments, Sums (&sums)[count],
                                        int group, int bank) {
    constexpr int words = 2 * Config::tiles;
    const int first = group * banks * bank_filters + first_filter(bank);
    auto bias = load_words<words, access_size(4 * words)>(arguments.bias + first * sizeof(Sum));
    if constexpr (is_offset<T> && !Config::is_diagonal)
      undo_offset(bias, weights(arguments, group, bank));
    AX_UNROLL
    for (int index = 0; index < count * 4 * Config::tiles; ++index) {
      const int tile = index / 4 % Config::tiles;
      sums[index / 4 / Config::tiles][tile][index % 4] =
          bit_cast<Sum>(bias.at[2 * tile + index % 2]);
    }
  }

  /// sum(x w) = sum((x - 128) w) - sum(-128 w)
  static AX_INLINE void undo_offset(Array<u32, 2 * Config::tiles>& bias, const char* first) {
    using Pixels = typename Multiply::template Pixels<1>;
    Array<u32, sizeof(Pixels) / 4> offsets;
    AX_UNROLL
    for (u32& word : offsets.at) word = offset_bytes;
    Sums sums{};
    AX_UNROLL_BY(4)
    for (int chunk = 0; chunk < chunks; ++chunk) {
      Multiply::template add<1>(
          sums, bit_cast<Pixels>(offsets),
          Multiply::template load_weights<1>(first + i64{chunk} * bank_chunk_bytes));
    }
    AX_UNROLL
    for (int filter = 0; filter < 2 * Config::tiles; ++filter) {
      bias.at[filter] -= sums[filter / 2][filter % 2];
    }
  }
};

}  // namespace anystride::kernels
