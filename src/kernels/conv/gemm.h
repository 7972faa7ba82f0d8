#pragma once

#include "kernels/conv/epilogue.h"

// For many channels: output pixels by filters, summed over the filter's taps and channels. The left
// matrix is the im2col view of conv/problem.h, and exists only a stage at a time, in shared memory.
// `pixel_of` and `request_pixels` undo its merges, embed the two halves, and test its padding.

namespace anystride::kernels {

/// `Config` gives, beyond what `Epilogue` takes:
///   threads, site, rows, warp_banks   a warp takes 16 * rows pixels by so many banks of filters
template <class Config, class... Loads>
struct Gemm {
  using Arguments = ConvParameters;
  using Bank = Filter<Config>;
  using Multiply = typename Bank::Multiply;
  using Input = typename Config::Input;

  static constexpr int depth = Multiply::depth;
  static constexpr int pixel_warps = gemm_pixels / warp_pixels / Config::rows;
  static constexpr int block_banks =
      Config::threads / warp_lanes / pixel_warps * Config::warp_banks;
  static constexpr int line_bytes = gemm_chunks * chunk_bytes;
  static constexpr int pixel_bytes = gemm_pixels * line_bytes;
  static constexpr int bank_bytes = gemm_chunks * Bank::bank_chunk_bytes;
  static constexpr int stage_bytes = pixel_bytes + block_banks * bank_bytes;
  static constexpr int stage_count = whole_parts(Bank::chunks, gemm_chunks);
  static constexpr int passes = gemm_pixels * gemm_chunks / Config::threads;
  static_assert(Config::threads == gemm_pixels);

  /// The pixel of matrix row `32 * band + 8 * member + lane`. The four members of a lane belong to
  /// one thread, both when they are loaded and when they are stored, and may share a site.
  static AX_INLINE Pixel pixel_of(const Arguments& arguments, u32 band, int member, u32 lane) {
    u32 rest = Config::site == Site::pixel ? 32 * band + 8 * member + lane : 8 * band + lane;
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

    AX_INLINE int destination() const { return place(32 * band + 8 * member + lane, chunk); }
  };

  static AX_INLINE Share share_of(int pass) {
    const u32 thread = thread_index() % Config::threads;
    if constexpr (Input::adjacent) {
      return {thread / 64 * 2 + pass / 4, pass % 4, thread / 8 % 8, thread % 8};
    }
    return {thread / 32, static_cast<int>(thread / 8 % 4), thread % 8, static_cast<u32>(pass)};
  }

  /// The corner of a pixel's window in the input.
  struct Corner {
    const char* address;
    int row;
    int column;
  };

  struct Source {
    Corner corners[passes];
    int group;
    int first_bank;
  };

  static AX_INLINE Corner corner_of(const Arguments& arguments, Pixel pixel) {
    const int row = pixel.row * Config::row_stride - arguments.top;
    const int column = pixel.column * Config::column_stride - arguments.left;
    const int image = at_most(pixel.image, arguments.images - 1);
    return {Input::pixel_address(arguments.input, {image, row, column}), row, column};
  }

  static AX_INLINE void request_pixels(const Arguments& arguments, const Source& source, int stage,
                                       char* buffer) {
    Transfer<Config> transfers[passes];
    AX_UNROLL
    for (int pass = 0; pass < passes; ++pass) {
      const Share share = share_of(pass);
      const Corner& corner = source.corners[pass];
      const u32 index = stage * gemm_chunks + share.chunk;
      const int down = index / Bank::row_chunks * Config::row_dilation;
      const int across = index % Bank::row_chunks / Bank::pixel_chunks * Config::column_dilation;
      const bool inside = (index < Bank::chunks) &
                          is_in_input(arguments, corner.row + down, corner.column + across);
      const i64 tap =
          Input::along(down, arguments.input.row) + Input::along(across, arguments.input.column);
      transfers[pass].request(arguments, buffer + share.destination(), corner.address + tap, inside,
                              source.group, index % Bank::pixel_chunks);
    }
    AX_UNROLL
    for (int pass = 0; pass < passes; ++pass) {
      transfers[pass].finish(buffer + share_of(pass).destination());
    }
  }

  /// Closes the stage's batch of copies.
  static AX_INLINE void request_weights(const Arguments& arguments, const Source& source, int stage,
                                        char* buffer) {
    constexpr bool is_whole = Bank::chunks % gemm_chunks == 0;
    constexpr int step = Config::threads * chunk_bytes;
    const int own = thread_index() % Config::threads * chunk_bytes;
    AX_UNROLL
    for (int bank = 0; bank < block_banks; ++bank) {
      const bool exists = Bank::banks % block_banks == 0 || source.first_bank + bank < Bank::banks;
      const char* from = Bank::weights(arguments, source.group, source.first_bank + bank) + own +
                         i64{stage} * bank_bytes;
      AX_UNROLL
      for (int first = 0; first < bank_bytes; first += step) {
        const int chunk = stage * gemm_chunks + (first + own) / Bank::bank_chunk_bytes;
        if (bank_bytes % step != 0 && first + own >= bank_bytes) continue;
        copy_async<chunk_bytes>(
            buffer + pixel_bytes + bank * bank_bytes + first + own, from + first,
            exists && (is_whole ? stage < stage_count : chunk < Bank::chunks) ? chunk_bytes : 0);
      }
    }
    commit_copies();
  }

  /// What a warp multiplies in one step.
  struct Factors {
    typename Multiply::template Pixels<depth> pixels[Config::rows];
    typename Multiply::template Weights<depth> weights[Config::warp_banks];

    AX_INLINE void load(const char* buffer, int first_line, int first_bank, int first_chunk) {
      AX_UNROLL
      for (int row = 0; row < Config::rows; ++row) {
        pixels[row] = Multiply::template load_pixels<depth>([&](int pixel, int chunk) {
          return buffer + (first_line * line_bytes + place(pixel, first_chunk + chunk)) +
                 row * warp_pixels * line_bytes;
        });
      }
      AX_UNROLL
      for (int bank = 0; bank < Config::warp_banks; ++bank) {
        weights[bank] = Multiply::template load_weights<depth>(
            buffer + pixel_bytes + (first_bank + bank) * bank_bytes +
            first_chunk * Bank::bank_chunk_bytes);
      }
    }
  };

  static AX_INLINE void run(const Arguments& arguments) {
    constexpr int bank_tiles = whole_parts(Bank::banks, block_banks);
    const u32 first_band = block_index() / bank_tiles / Config::groups * (gemm_pixels / 32);
    Source source;
    source.group = block_index() / bank_tiles % Config::groups;
    source.first_bank = block_index() % bank_tiles * block_banks;
    AX_UNROLL
    for (int pass = 0; pass < passes; ++pass) {
      const Share share = share_of(pass);
      source.corners[pass] = corner_of(
          arguments, pixel_of(arguments, first_band + share.band, share.member, share.lane));
    }
    const auto buffer = [](int slot) { return shared_memory() + slot * stage_bytes; };
    wait_for_previous_kernel();
    AX_ROLLED
    for (int stage = 0; stage < gemm_stages - 1; ++stage) {
      request_pixels(arguments, source, stage, buffer(stage));
      request_weights(arguments, source, stage, buffer(stage));
    }

    const u32 warp = thread_index() % Config::threads / warp_lanes;
    const int first_line = warp % pixel_warps * Config::rows * warp_pixels;
    const int own_bank = warp / pixel_warps * Config::warp_banks;
    typename Bank::Sums sums[Config::warp_banks][Config::rows];
    AX_UNROLL
    for (int bank = 0; bank < Config::warp_banks; ++bank) {
      Bank::start_from_bias(arguments, sums[bank], source.group,
                            at_most(source.first_bank + own_bank + bank, Bank::banks - 1));
    }

    // Each step loads the next one's factors before it multiplies its own, across stages too.
    constexpr int steps = gemm_chunks / depth;
    Factors factors[2];
    await_copies<gemm_stages - 2>();
    synchronize_block();
    factors[0].load(shared_memory(), first_line, own_bank, 0);
    int slot = 0;
    int free_slot = gemm_stages - 1;
    AX_ROLLED
    for (int stage = 0; stage < stage_count; ++stage) {
      AX_UNROLL
      for (int step = 0; step < steps; ++step) {
        if (step == steps - 1) {
          await_copies<gemm_stages - 2>();
          synchronize_block();
          free_slot = slot;
          if (stage + 1 < stage_count) slot = slot + 1 == gemm_stages ? 0 : slot + 1;
        }
        factors[(step + 1) % 2].load(buffer(slot), first_line, own_bank,
                                     (step + 1) % steps * depth);
        AX_UNROLL
        for (int index = 0; index < Config::warp_banks * Config::rows; ++index) {
          const int bank = index / Config::rows;
          const int row = index % Config::rows;
          Multiply::template add<depth>(sums[bank][row], factors[step % 2].pixels[row],
                                        factors[step % 2].weights[bank]);
        }
        // Stages past the last are zeros, which keeps this loop one basic block.
        const int ahead = stage + gemm_stages - 1;
        if (step == 0) request_pixels(arguments, source, ahead, buffer(free_slot));
        if (step == 1) request_weights(arguments, source, ahead, buffer(free_slot));
      }
    }
    await_copies<0>();

    const auto locate = [&](int row, int half) {
      return pixel_of(arguments, first_band + first_line / 32 + row / 2, row % 2 * 2 + half,
                      lane_index() / 4);
    };
    AX_UNROLL
    for (int each = 0; each < Config::warp_banks; ++each) {
      const int bank = source.first_bank + own_bank + each;
      if (Bank::banks % block_banks == 0 || bank < Bank::banks) {
        Epilogue<Config, Loads...>{arguments, source.group, bank}.run(sums[each], locate);
      }
    }
  }
};

}  // namespace anystride::kernels
