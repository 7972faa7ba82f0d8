#pragma once

#include "kernels/conv/epilogue.h"
#include "kernels/conv/transfer.h"

// For few channels. A block brings a tile of the input, with its halo and its padding, into shared
// memory once. A warp takes `warp_pixels` columns by `rows` rows of it, and each row that it loads
// feeds every output row that it touches. The weights are small, and come from L1.

namespace anystride::kernels {

/// `Config` gives, beyond what `Epilogue` takes:
///   threads, rows, warps_across, warps_down   the remaining warps take other banks of filters
///   unrolled_steps, phase_columns, plane_chunks
///   together                                  chunks of a pixel that stay adjacent
template <class Config, class... Loads>
struct Direct {
  using Arguments = ConvParameters;
  using Bank = Filter<Config>;
  using Multiply = typename Bank::Multiply;
  using Sums = typename Bank::Sums[Config::rows];

  static constexpr int tile_columns = warp_pixels * Config::warps_across;
  static constexpr int tile_rows = Config::rows * Config::warps_down;
  static constexpr int pixel_warps = Config::warps_across * Config::warps_down;
  static constexpr int row_reach = (Config::filter_rows - 1) * Config::row_dilation + 1;
  static constexpr int input_rows = (tile_rows - 1) * Config::row_stride + row_reach;
  static constexpr int input_columns = (tile_columns - 1) * Config::column_stride +
                                       (Config::filter_columns - 1) * Config::column_dilation + 1;

  /// Shared memory is [chunk / together, row, column % phases, column / phases, chunk % together].
  /// The phases make the pixels of a matrix neighbours at any stride, and the swizzle puts them
  /// in different banks, as an odd `together` does by itself.
  static constexpr int together = Config::together;
  static constexpr int phases = Config::column_stride * (Config::pairs_columns ? 2 : 1);
  static constexpr int row_bytes = phases * Config::phase_columns * together * chunk_bytes;

  static AX_INLINE int place(u32 chunk, u32 column) {
    const u32 step = column / phases;
    const u32 swizzle = together % 2 == 0 ? step * together / 8 % together : 0;
    const u32 slot = column % phases * Config::phase_columns + step;
    return (chunk / together * Config::plane_chunks + slot * together +
            (chunk % together ^ swizzle)) *
           chunk_bytes;
  }

  /// The column, among a warp's, of a product's pixel.
  static AX_INLINE int column_of(u32 pixel) {
    return Config::pairs_columns ? pixel % pixel_lanes * 2 + pixel / pixel_lanes : pixel;
  }

  /// An item is one chunk of one column, in `depth` rows, which share its index arithmetic.
  static AX_INLINE void load_tile(const Arguments& arguments, Pixel corner, int group) {
    using Input = typename Config::Input;
    constexpr bool is_async = Transfer<Config>::is_async;
    constexpr u32 row_items = input_columns * Bank::pixel_chunks;
    constexpr int bands = whole_parts(Config::threads, row_items + 1) + (is_async ? 0 : 1);
    constexpr int depth = at_most(whole_parts(input_rows, bands), is_async ? 20 : 6);
    constexpr u32 count = row_items * whole_parts(input_rows, depth);
    const int top = corner.row * Config::row_stride - arguments.top;
    const int left = corner.column * Config::column_stride - arguments.left;
    AX_ROLLED
    for (u32 item = thread_index(); item < count; item += Config::threads) {
      const u32 chunk = item % row_items / (input_columns * together) * together + item % together;
      const int column = item / together % input_columns;
      const int first = depth < input_rows ? item / row_items * depth : 0;
      char* const to = shared_memory() + first * row_bytes + place(chunk, column);
      const char* from =
          Input::pixel_address(arguments.input, {corner.image, top + first, left + column});
      const auto is_in_tile = [&](int row) {
        return input_rows % depth == 0 || first + row < input_rows;
      };
      Transfer<Config> transfers[depth];
      AX_UNROLL
      for (int row = 0; row < depth; ++row, from += arguments.input.row) {
        const bool inside =
            is_in_tile(row) & is_in_input(arguments, top + first + row, left + column);
        if (!is_async || is_in_tile(row))
          transfers[row].request(arguments, to + row * row_bytes, from, inside, group, chunk);
      }
      AX_UNROLL
      for (int row = 0; row < depth; ++row) {
        if (is_in_tile(row)) transfers[row].finish(to + row * row_bytes);
      }
    }
    commit_copies();
  }

  /// Whether an earlier filter row meets the same input row as this one does for output `row`.
  static AX_INLINE constexpr bool is_loaded(int filter_row, int row) {
    bool found = false;
    AX_UNROLL
    for (int back = 1; back < Config::filter_rows; ++back) {
      const int distance = back * Config::row_dilation;
      found |= back <= filter_row && distance % Config::row_stride == 0 &&
               row + distance / Config::row_stride < Config::rows;
    }
    return found;
  }

  /// Adds the products of `chunks` chunks of each filter row, from number `first` on.
  template <int chunks>
  static AX_INLINE void add_step(Sums& sums, const char* corner, const char* weights, u32 first) {
    const auto tap_place = [&](u32 pixel, int second) {
      const u32 index = first + second;
      const u32 tap = (Bank::pixel_chunks % 2 == 0 ? first : index) / Bank::pixel_chunks;
      return place(index - tap * Bank::pixel_chunks,
                   column_of(pixel) * Config::column_stride + tap * Config::column_dilation);
    };
    typename Multiply::template Pixels<chunks>
        loaded[(Config::rows - 1) * Config::row_stride + row_reach];
    AX_UNROLL
    for (int y = 0; y < Config::filter_rows; ++y) {
      const auto factors = Multiply::template load_weights<chunks>(
          weights + (y * Bank::row_chunks + first) * Bank::bank_chunk_bytes);
      AX_UNROLL
      for (int row = 0; row < Config::rows; ++row) {
        const int source = row * Config::row_stride + y * Config::row_dilation;
        if (!is_loaded(y, row)) {
          loaded[source] = Multiply::template load_pixels<chunks>([&](u32 pixel, int second) {
            return corner + tap_place(pixel, second) + source * row_bytes;
          });
        }
        Multiply::template add<chunks>(sums[row], loaded[source], factors);
      }
    }
  }

  static AX_INLINE void run(const Arguments& arguments) {
    const int group = block_index() % Config::groups;
    u32 rest = block_index() / Config::groups;
    Pixel corner;
    corner.column = arguments.columns.divide(rest) * tile_columns;
    corner.row = arguments.rows.divide(rest) * tile_rows;
    corner.image = rest;
    wait_for_previous_kernel();
    load_tile(arguments, corner, group);

    const u32 warp = thread_index() % Config::threads / warp_lanes;
    const int left = warp % Config::warps_across * warp_pixels;
    const int top = warp / Config::warps_across % Config::warps_down * Config::rows;
    const char* const own = shared_memory() + top * Config::row_stride * row_bytes +
                            place(0, left * Config::column_stride);
    const auto locate = [&](int row, int half) {
      return Pixel{corner.image, corner.row + top + row,
                   corner.column + left + column_of(lane_pixel() + pixel_lanes * half)};
    };
    await_copies<0>();
    synchronize_block();
    if (corner.row + top >= arguments.output_rows) return;
    if (corner.column + left >= arguments.output_columns) return;

    constexpr int bank_warps = Config::threads / warp_lanes / pixel_warps;
    constexpr int depth = Multiply::depth;
    AX_ROLLED
    for (int bank = warp / pixel_warps; bank < Bank::banks; bank += bank_warps) {
      keep_loads_below();
      const char* const weights = Bank::weights(arguments, group, bank);
      Sums sums;
      Bank::start_from_bias(arguments, sums, group, bank);
      AX_UNROLL_BY(Config::unrolled_steps)
      for (int step = 0; step < Bank::row_chunks / depth; ++step) {
        add_step<depth>(sums, own, weights, step * depth);
      }
      // Padding this with zero weights would let an infinity reach outputs that it is no part of.
      if constexpr (Bank::row_chunks % depth != 0) {
        add_step<1>(sums, own, weights, Bank::row_chunks - 1);
      }
      Epilogue<Config, Loads...>{arguments, group, bank}.run(sums, locate);
      if constexpr (Bank::banks <= bank_warps) break;
    }
  }
};

}  // namespace anystride::kernels
