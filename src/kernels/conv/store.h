#pragma once

#include "kernels/conv/product.h"

// From a warp's results, for one bank of filters and one row of pixels, to memory.

namespace anystride::kernels {

/// A thread's channels of one pixel, which may lie past the array's edge.
template <class Results>
struct Placed {
  Pixel pixel;
  Results results;
};

AX_INLINE bool is_within(Pixel pixel, Pixel extent) {
  return (pixel.image < extent.image) & (pixel.row < extent.row) & (pixel.column < extent.column);
}

/// `channels` are to be written, which includes the zeros that end a block.
///
/// A store that fills part of a 32-byte sector costs L2 as much as one that fills it. Where the
/// threads' own channels would leave such gaps, the warp `exchanges` them through shared memory and
/// stores them in the array's order. For that, `Config` gives `exchange_start` and, for each warp,
/// `exchange_bytes`.
template <class Config, class Layout, int channels, bool exchanges>
struct Store {
  using Bank = Filter<Config>;
  using Element = typename Layout::Element;
  static constexpr int lanes = 2 * Config::tiles;
  using Results = Array<Element, lanes>;

  static constexpr int reach = Bank::banks * Bank::bank_filters;
  /// Of a group's channels, those that its banks write.
  static constexpr int limit = Config::groups == 1 ? at_most(channels, reach) : Config::filters;

  const ImageArgument& array;
  int group;
  int bank;
  Pixel extent;

  /// To exchange, the warp's pixels must make a run that starts at a multiple of its length.
  template <int count>
  AX_INLINE void run(const Placed<Results> (&own)[count]) const {
    if constexpr (exchanges) store_exchanged(own);
    AX_UNROLL
    for (const Placed<Results>& each : own) {
      char* const address = Layout::pixel_address(array, each.pixel);
      const bool exists = is_within(each.pixel, extent);
      if constexpr (!exchanges) store_own(address, exists, each.results);
      if (exists) store_zeros_past_banks(address);
    }
  }

 private:
  AX_INLINE i64 offset_of(int filter) const {
    return Layout::channel_offset(array, group * Config::filters + filter);
  }

  /// So many of `results` from `first` on, with zeros in place of those past the last filter.
  template <int length>
  AX_INLINE Array<Element, length> padded(const Results& results, int first) const {
    Array<Element, length> piece;
    AX_UNROLL
    for (int each = 0; each < length; ++each) {
      const bool is_padding =
          limit > Config::filters && Bank::first_filter(bank) + first + each >= Config::filters;
      piece.at[each] = is_padding ? Element{} : results.at[first + each];
    }
    return piece;
  }

  AX_INLINE void store_own(char* address, bool exists, const Results& results) const {
    AX_UNROLL
    for (int lane = 0; lane < lanes; lane += Layout::piece) {
      const int filter = Bank::first_filter(bank) + lane;
      const auto piece = padded<Layout::piece>(results, lane);
      char* const place = address + offset_of(filter);
      if (exists && (limit == reach || filter < limit)) Layout::store(place, piece);
    }
  }

  /// Shared memory holds [pixel, filter]. The stores go by [block, pixel, piece].
  template <int count>
  AX_INLINE void store_exchanged(const Placed<Results> (&own)[count]) const {
    constexpr u32 pixels = count * pixel_lanes;
    constexpr int pixel_bytes = Bank::bank_filters * sizeof(Element);
    static_assert(pixels * pixel_bytes <= Config::exchange_bytes);
    constexpr int width = at_most(limit, Bank::bank_filters);
    constexpr int run = Layout::block == 0 ? width : at_most(Layout::block, width);
    constexpr u32 pieces = run / Layout::piece;
    constexpr u32 items = whole_parts(width, run) * pixels * pieces;

    char* const board = shared_memory() + Config::exchange_start +
                        thread_index() / warp_lanes * Config::exchange_bytes;
    synchronize_warp();
    AX_UNROLL
    for (const Placed<Results>& each : own) {
      store_elements(
          board + each.pixel.column % pixels * pixel_bytes + lane_filters() * sizeof(Results),
          padded<lanes>(each.results, 0));
    }
    synchronize_warp();

    Pixel first = own[0].pixel;
    first.column -= first.column % pixels;
    char* const address = Layout::pixel_address(array, first);
    AX_UNROLL
    for (u32 start = 0; start < items; start += warp_lanes) {
      const u32 item = start + thread_index() % warp_lanes;
      const int pixel = item / pieces % pixels;
      const int in_bank = item / (pieces * pixels) * run + item % pieces * Layout::piece;
      const int filter = bank * Bank::bank_filters + in_bank;
      const bool is_written = (in_bank < width) & (limit % width == 0 || filter < limit);
      const auto piece =
          Layout::load(board + pixel * pixel_bytes + (is_written ? in_bank * sizeof(Element) : 0));
      char* const place = address + (Layout::along(pixel, array.column) + offset_of(filter));
      if (is_written & is_within({first.image, first.row, first.column + pixel}, extent)) {
        Layout::store(place, piece);
      }
    }
  }

  /// This thread's share of them.
  AX_INLINE void store_zeros_past_banks(char* address) const {
    if constexpr (Config::groups * limit < channels) {
      if (group != 0 || bank != 0) return;
      AX_ROLLED
      for (int channel = Config::groups * limit + lane_filters() * Layout::piece;
           channel < channels; channel += filter_lanes * Layout::piece) {
        Layout::store(address + Layout::channel_offset(array, channel), {});
      }
    }
  }
};

}  // namespace anystride::kernels
