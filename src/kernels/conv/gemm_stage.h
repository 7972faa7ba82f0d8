#pragma once

#include "kernels/conv/product.h"
#include "kernels/conv/transfer.h"

// Brings one stage of an implicit GEMM into shared memory: `gemm_chunks` chunks of each of a
// block's pixels, and then of its banks of filters. `pixel_of` and `request_pixels` undo the im2col
// view's merges, embed its two halves, and test its padding.

namespace anystride::kernels {

/// `Config` gives, beyond what `Filter` takes: threads, site.
template <class Config, int block_banks>
struct GemmStage {
  using Arguments = ConvParameters;
  using Bank = Filter<Config>;
  using Input = typename Config::Input;

  static constexpr int line_bytes = gemm_chunks * chunk_bytes;
  static constexpr int pixel_bytes = gemm_pixels * line_bytes;
  static constexpr int bank_bytes = gemm_chunks * Bank::bank_chunk_bytes;
  static constexpr int bytes = pixel_bytes + block_banks * bank_bytes;
  static constexpr int count = whole_parts(Bank::chunks, gemm_chunks);
  static constexpr int band_pixels = 4 * pixel_lanes;
  static constexpr int passes = gemm_pixels * gemm_chunks / Config::threads;
  static constexpr int pass_bytes = Config::threads * chunk_bytes;
  static constexpr int bank_passes = whole_parts(bank_bytes, pass_bytes);
  static_assert(Config::threads % gemm_pixels == 0 && passes % 4 == 0);

  /// The pixel of matrix row `band_pixels * band + pixel_lanes * member + lane`. The four members
  /// of a lane belong to one thread, both when they are loaded and when they are stored, and may
  /// share a site.
  static AX_INLINE Pixel pixel_of(const Arguments& arguments, u32 band, int member, u32 lane) {
    u32 rest = Config::site == Site::pixel ? band_pixels * band + pixel_lanes * member + lane
                                           : pixel_lanes * band + lane;
    const int column = arguments.columns.divide(rest);
    const int row = arguments.rows.divide(rest);
    const int image = rest;
    if constexpr (Config::site == Site::window) {
      return {image, 2 * row + member / 2, 2 * column + member % 2};
    }
    return {Config::site == Site::images ? 4 * image + member : image, row, column};
  }

  /// A line is one pixel's chunks of a stage. The swizzle spreads 8 lines' chunk over all banks.
  static AX_INLINE int place(u32 line, u32 chunk) {
    return line * line_bytes + (chunk ^ line % 8) * chunk_bytes;
  }

  /// Neighbouring threads take what is adjacent in memory: a pixel's chunks, or else pixels.
  struct Share {
    u32 band;
    int member;
    u32 lane;
    u32 chunk;

    AX_INLINE int destination() const {
      return place(band_pixels * band + pixel_lanes * member + lane, chunk);
    }
  };

  static AX_INLINE Share share_of(int pass) {
    const u32 thread = thread_index() % Config::threads;
    if constexpr (Input::adjacent) {
      return {thread / (gemm_chunks * pixel_lanes) * (passes / 4) + pass / 4, pass % 4,
              thread / gemm_chunks % pixel_lanes, thread % gemm_chunks};
    }
    return {thread % gemm_pixels / band_pixels, static_cast<int>(thread / pixel_lanes % 4),
            thread % pixel_lanes, thread / gemm_pixels * passes + pass};
  }

  /// The corner of a pixel's window in the input.
  struct Corner {
    const char* address;
    int row;
    int column;
  };

  int group;
  int first_bank;
  Corner corners[passes];
  Transfer<Config> pixels[passes];
  WeightTransfer<> weights[block_banks][bank_passes];

  AX_INLINE void find_corners(const Arguments& arguments, u32 first_band) {
    AX_UNROLL
    for (int pass = 0; pass < passes; ++pass) {
      const Share share = share_of(pass);
      const Pixel pixel = pixel_of(arguments, first_band + share.band, share.member, share.lane);
      const int row = pixel.row * Config::row_stride - arguments.top;
      const int column = pixel.column * Config::column_stride - arguments.left;
      const int image = at_most(pixel.image, arguments.images - 1);
      corners[pass] = {Input::pixel_address(arguments.input, {image, row, column}), row, column};
    }
  }

  AX_INLINE void request_pixels(const Arguments& arguments, int stage, char* buffer) {
    AX_UNROLL
    for (int pass = 0; pass < passes; ++pass) {
      const Share share = share_of(pass);
      const Corner& corner = corners[pass];
      const u32 index = stage * gemm_chunks + share.chunk;
      const int down = index / Bank::row_chunks * Config::row_dilation;
      const int across = index % Bank::row_chunks / Bank::pixel_chunks * Config::column_dilation;
      const bool inside = (index < Bank::chunks) &
                          is_in_input(arguments, corner.row + down, corner.column + across);
      const i64 tap =
          Input::along(down, arguments.input.row) + Input::along(across, arguments.input.column);
      pixels[pass].request(arguments, buffer + share.destination(), corner.address + tap, inside,
                           group, index % Bank::pixel_chunks);
    }
    if constexpr (has_async_copy) finish_pixels(buffer);
  }

  /// Closes the stage's batch of copies.
  AX_INLINE void request_weights(const Arguments& arguments, int stage, char* buffer) {
    constexpr bool is_whole = Bank::chunks % gemm_chunks == 0;
    for_weights(buffer, [&](auto& transfer, char* to, int bank, int first, int own) {
      const bool exists = Bank::banks % block_banks == 0 || first_bank + bank < Bank::banks;
      const char* from =
          Bank::weights(arguments, group, first_bank + bank) + own + i64{stage} * bank_bytes;
      const int chunk = stage * gemm_chunks + (first + own) / Bank::bank_chunk_bytes;
      transfer.request(arguments, to, from + first,
                       exists && (is_whole ? stage < count : chunk < Bank::chunks));
    });
    commit_copies();
  }

  /// Only where there are no asynchronous copies.
  AX_INLINE void finish(char* buffer) {
    finish_pixels(buffer);
    for_weights(buffer, [](auto& transfer, char* to, auto...) { transfer.finish(to); });
  }

 private:
  AX_INLINE void finish_pixels(char* buffer) {
    AX_UNROLL
    for (int pass = 0; pass < passes; ++pass) {
      pixels[pass].finish(buffer + share_of(pass).destination());
    }
  }

  /// Calls `visit(transfer, destination, bank, first, own)` on each of this thread's chunks of
  /// weights, which lies `first + own` bytes into its bank's part of the stage.
  template <class Visit>
  AX_INLINE void for_weights(char* buffer, const Visit& visit) {
    const int own = thread_index() % Config::threads * chunk_bytes;
    AX_UNROLL
    for (int bank = 0; bank < block_banks; ++bank) {
      AX_UNROLL
      for (int pass = 0; pass < bank_passes; ++pass) {
        const int first = pass * pass_bytes;
        if (bank_bytes % pass_bytes != 0 && first + own >= bank_bytes) continue;
        visit(weights[bank][pass], buffer + pixel_bytes + bank * bank_bytes + first + own, bank,
              first, own);
      }
    }
  }
};

}  // namespace anystride::kernels
