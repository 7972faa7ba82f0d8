#pragma once

#include "kernels/conv/store.h"
#include "kernels/ops.h"

// From a thread's sums, through the expression, to memory.

namespace anystride::kernels {

/// An array that the expression reads. `is_target` marks the output that `resize_add` adds to.
template <int number_, class Layout_, bool is_target_>
struct Load {
  using Layout = Layout_;
  static constexpr int number = number_;
  static constexpr bool is_target = is_target_;
};

/// `Config` gives, beyond what `Filter` takes:
///   Expression, Output, Pooled, finish
///   output_channels, pooled_channels   to be written, which includes the zeros that end a block
///   output_exchanges, pooled_exchanges see `Store`
///   pairs_columns                      a thread's two pixels of a row are neighbours
template <class Config, class... Loads>
struct Epilogue {
  using Bank = Filter<Config>;
  using Output = typename Config::Output;
  using Result = typename Output::Element;
  static constexpr int lanes = 2 * Config::tiles;
  static constexpr bool is_ragged = Config::filters % Bank::bank_filters != 0;
  static constexpr int copies = Config::finish == Finish::resize_add ? 4 : 1;
  using Results = Array<Result, lanes>;

  const ConvParameters& arguments;
  int group;
  int bank;

  /// `locate(row, half)` is the pixel of sums[row][...][2 * half], which may lie past the output's
  /// edge. To pool, rows 2 * i and 2 * i + 1 must make a window.
  template <int rows, class Locate>
  AX_INLINE void run(const typename Bank::Sums (&sums)[rows], const Locate& locate) const {
    // All of a batch's loads come before its stores, so that they are in flight together.
    constexpr int batch = copies == 1 ? rows : lanes * sizeof(Result) > 8 ? 1 : 2;
    AX_UNROLL
    for (int first = 0; first < rows; first += batch) {
      Results results[batch][2 * copies];
      AX_UNROLL
      for (int index = 0; index < batch * 2 * copies; ++index) {
        const int row = index / (2 * copies);
        const int half = index / copies % 2;
        const Pixel pixel = clamped(locate(first + row, half));
        results[row][index % (2 * copies)] =
            evaluate(sums[first + row], half,
                     load<Loads>(Loads::is_target ? copy_of(pixel, index) : pixel)...);
      }
      AX_UNROLL
      for (int row = 0; row < batch; ++row) {
        store_row(results[row], locate(first + row, 0), locate(first + row, 1));
        if constexpr (Config::finish == Finish::maxpool) {
          if (row % 2 == 1) pool(results[row - 1], results[row], locate(row, 1));
        }
      }
    }
  }

 private:
  /// Of the convolution's result, scaled.
  AX_INLINE Pixel extent(int times, u32 over) const {
    return {arguments.images, static_cast<int>(arguments.output_rows * times / over),
            static_cast<int>(arguments.output_columns * times / over)};
  }

  /// Loads past the edge read a pixel that exists, and so need no branch.
  AX_INLINE Pixel clamped(Pixel pixel) const {
    return {at_most(pixel.image, arguments.images - 1),
            at_most(pixel.row, arguments.output_rows - 1),
            at_most(pixel.column, arguments.output_columns - 1)};
  }

  static AX_INLINE Pixel copy_of(Pixel pixel, int copy) {
    if constexpr (copies == 1) return pixel;
    return {pixel.image, 2 * pixel.row + copy / 2 % 2, 2 * pixel.column + copy % 2};
  }

  template <class Each>
  AX_INLINE auto load(Pixel pixel) const {
    using Layout = typename Each::Layout;
    const ImageArgument& array = arguments.loads[Each::number];
    const char* address = Layout::pixel_address(array, pixel);
    Array<typename Layout::Element, lanes> values;
    AX_UNROLL
    for (int lane = 0; lane < lanes; lane += Layout::piece) {
      int filter = Bank::first_filter(bank) + lane;
      if (is_ragged && filter >= Config::filters) filter = 0;
      const auto piece =
          Layout::load(address + Layout::channel_offset(array, group * Config::filters + filter));
      AX_UNROLL
      for (int each = 0; each < Layout::piece; ++each) values.at[lane + each] = piece.at[each];
    }
    return values;
  }

  template <class T>
  static AX_INLINE Array<Pair<T>, 1> pair_of(const Array<T, lanes>& values, int tile) {
    return {{{values.at[2 * tile], values.at[2 * tile + 1]}}};
  }

  template <class... Values>
  AX_INLINE Results evaluate(const typename Bank::Sums& sums, int half,
                             const Values&... values) const {
    Results results;
    AX_UNROLL
    for (int tile = 0; tile < Config::tiles; ++tile) {
      const Pair<typename Bank::Sum> sum{sums[tile][2 * half], sums[tile][2 * half + 1]};
      Pair<Result> result;
      Config::Expression::compute(arguments.scalars, &sum, pair_of(values, tile).at..., &result);
      results.at[2 * tile] = result.a;
      results.at[2 * tile + 1] = result.b;
    }
    return results;
  }

  /// In planes, it is a thread's two pixels that are adjacent, rather than its channels.
  AX_INLINE void store_pairs(Pixel left, const Results& a, const Results& b) const {
    using Pairs = Image<Result, i64, 0, false, 2, true>;
    char* const address = Output::pixel_address(arguments.output, left);
    AX_UNROLL
    for (int lane = 0; lane < lanes; ++lane) {
      const int filter = Bank::first_filter(bank) + lane;
      char* const place =
          address + Output::channel_offset(arguments.output, group * Config::filters + filter);
      if (is_within(left, extent(1, 1)) && (!is_ragged || filter < Config::filters))
        Pairs::store(place, {{a.at[lane], b.at[lane]}});
    }
  }

  AX_INLINE void store_row(const Results (&results)[2 * copies], Pixel left, Pixel right) const {
    if constexpr (Config::pairs_columns && !Output::adjacent && copies == 1) {
      if (arguments.pairs_are_words != 0) {
        store_pairs(left, results[0], results[1]);
        return;
      }
    }
    constexpr int scale = copies == 1 ? 1 : 2;
    const Store<Config, Output, Config::output_channels, Config::output_exchanges> store{
        arguments.output, group, bank, extent(scale, 1)};
    AX_UNROLL
    for (int line = 0; line < scale; ++line) {
      Placed<Results> placed[2 * scale];
      AX_UNROLL
      for (int index = 0; index < 2 * scale; ++index) {
        const int copy = line * scale + index % scale;
        placed[index] = {copy_of(index < scale ? left : right, copy),
                         results[index / scale * copies + copy]};
      }
      store.run(placed);
    }
  }

  AX_INLINE void pool(const Results (&upper)[2], const Results (&lower)[2], Pixel last) const {
    using Wide = Conditional<is_narrow<Result>, f32, Result>;
    const auto larger = [](const Results(&row)[2], int lane) {
      return ops::maximum(cast<Wide>(row[0].at[lane]), cast<Wide>(row[1].at[lane]));
    };
    Results largest;
    AX_UNROLL
    for (int lane = 0; lane < lanes; lane += 2) {
      cast_pair<Result>(ops::maximum(larger(upper, lane), larger(lower, lane)),
                        ops::maximum(larger(upper, lane + 1), larger(lower, lane + 1)),
                        largest.at[lane], largest.at[lane + 1]);
    }
    const Placed<Results> placed[]{{{last.image, last.row / 2, last.column / 2}, largest}};
    Store<Config, typename Config::Pooled, Config::pooled_channels, Config::pooled_exchanges>{
        arguments.pooled, group, bank, extent(1, 2)}
        .run(placed);
  }
};

}  // namespace anystride::kernels
