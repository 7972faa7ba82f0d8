#pragma once

#include "kernels/conv/epilogue.h"
#include "kernels/conv/gemm_stage.h"

// For many channels: output pixels by filters, summed over the filter's taps and channels. The left
// matrix is the im2col view of conv/problem.h, and exists only a stage at a time, in shared memory.

namespace anystride::kernels {

/// `Config` gives, beyond what `Epilogue` and `GemmStage` take:
///   stages, unrolled_steps
///   rows, warp_banks   a warp takes `rows` * `warp_pixels` pixels by so many banks
template <class Config, class... Loads>
struct Gemm {
  using Arguments = ConvParameters;
  using Bank = Filter<Config>;
  using Multiply = typename Bank::Multiply;

  static constexpr int depth = Multiply::depth;
  static constexpr int steps = gemm_chunks / depth;
  static constexpr int stages = Config::stages;
  static constexpr int pixel_warps = gemm_pixels / warp_pixels / Config::rows;
  static constexpr int block_banks =
      Config::threads / warp_lanes / pixel_warps * Config::warp_banks;
  using Stage = GemmStage<Config, block_banks>;

  /// A warp's part of a block's product.
  struct Warp {
    int first_line;
    int first_bank;
    typename Bank::Sums sums[Config::warp_banks][Config::rows];
  };

  /// What a warp multiplies in one step.
  struct Factors {
    typename Multiply::template Pixels<depth> pixels[Config::rows];
    typename Multiply::template Weights<depth> weights[Config::warp_banks];

    AX_INLINE void load(const char* buffer, const Warp& warp, int first_chunk) {
      AX_UNROLL
      for (int row = 0; row < Config::rows; ++row) {
        pixels[row] = Multiply::template load_pixels<depth>([&](int pixel, int chunk) {
          return buffer +
                 (warp.first_line * Stage::line_bytes + Stage::place(pixel, first_chunk + chunk)) +
                 row * warp_pixels * Stage::line_bytes;
        });
      }
      AX_UNROLL
      for (int bank = 0; bank < Config::warp_banks; ++bank) {
        weights[bank] = Multiply::template load_weights<depth>(
            buffer + Stage::pixel_bytes + (warp.first_bank + bank) * Stage::bank_bytes +
            first_chunk * Bank::bank_chunk_bytes);
      }
    }

    AX_INLINE void add_to(Warp& warp) const {
      AX_UNROLL
      for (int index = 0; index < Config::warp_banks * Config::rows; ++index) {
        const int bank = index / Config::rows;
        const int row = index % Config::rows;
        Multiply::template add<depth>(warp.sums[bank][row], pixels[row], weights[bank]);
      }
    }
  };

  static AX_INLINE char* buffer(int slot) { return shared_memory() + slot * Stage::bytes; }

  /// Each step loads the next one's factors before it multiplies its own, across stages too.
  static AX_INLINE void sum_with_async_copies(const Arguments& arguments, Stage& loader,
                                              Warp& warp) {
    Factors factors[2];
    await_copies<stages - 2>();
    synchronize_block();
    factors[0].load(shared_memory(), warp, 0);
    int slot = 0;
    int free_slot = stages - 1;
    AX_ROLLED
    for (int stage = 0; stage < Stage::count; ++stage) {
      AX_UNROLL
      for (int step = 0; step < steps; ++step) {
        if (step == steps - 1) {
          await_copies<stages - 2>();
          synchronize_block();
          free_slot = slot;
          if (stage + 1 < Stage::count) slot = slot + 1 == stages ? 0 : slot + 1;
        }
        factors[(step + 1) % 2].load(buffer(slot), warp, (step + 1) % steps * depth);
        factors[step % 2].add_to(warp);
        // Stages past the last are zeros, which keeps this loop one basic block.
        const int ahead = stage + stages - 1;
        if (step == 0) loader.request_pixels(arguments, ahead, buffer(free_slot));
        if (step == 1) loader.request_weights(arguments, ahead, buffer(free_slot));
      }
    }
    await_copies<0>();
  }

  /// The next stage waits in registers while this one is multiplied, which leaves none to load
  /// factors ahead.
  static AX_INLINE void sum_through_registers(const Arguments& arguments, Stage& loader,
                                              Warp& warp) {
    AX_ROLLED
    for (int stage = 0; stage < Stage::count; ++stage) {
      loader.finish(buffer(stage % stages));
      synchronize_block();
      loader.request_pixels(arguments, stage + 1, buffer((stage + 1) % stages));
      loader.request_weights(arguments, stage + 1, buffer((stage + 1) % stages));
      AX_UNROLL_BY(Config::unrolled_steps)
      for (int step = 0; step < steps; ++step) {
        Factors factors;
        factors.load(buffer(stage % stages), warp, step * depth);
        factors.add_to(warp);
      }
    }
  }

  static AX_INLINE void run(const Arguments& arguments) {
    constexpr int bank_tiles = whole_parts(Bank::banks, block_banks);
    const u32 first_band =
        block_index() / bank_tiles / Config::groups * (gemm_pixels / Stage::band_pixels);
    Stage loader;
    loader.group = block_index() / bank_tiles % Config::groups;
    loader.first_bank = block_index() % bank_tiles * block_banks;
    loader.find_corners(arguments, first_band);
    wait_for_previous_kernel();
    AX_ROLLED
    for (int stage = 0; stage < stages - 1; ++stage) {
      loader.request_pixels(arguments, stage, buffer(stage));
      loader.request_weights(arguments, stage, buffer(stage));
    }

    const u32 number = thread_index() % Config::threads / warp_lanes;
    Warp warp;
    warp.first_line = number % pixel_warps * Config::rows * warp_pixels;
    warp.first_bank = number / pixel_warps * Config::warp_banks;
    AX_UNROLL
    for (int bank = 0; bank < Config::warp_banks; ++bank) {
      Bank::start_from_bias(arguments, warp.sums[bank], loader.group,
                            at_most(loader.first_bank + warp.first_bank + bank, Bank::banks - 1));
    }
    if constexpr (has_async_copy) {
      sum_with_async_copies(arguments, loader, warp);
    } else {
      sum_through_registers(arguments, loader, warp);
    }

    const auto locate = [&](int row, int half) {
      return Stage::pixel_of(arguments, first_band + warp.first_line / Stage::band_pixels + row / 2,
                             row % 2 * 2 + half, lane_pixel());
    };
    AX_UNROLL
    for (int each = 0; each < Config::warp_banks; ++each) {
      const int bank = loader.first_bank + warp.first_bank + each;
      if (Bank::banks % block_banks == 0 || bank < Bank::banks) {
        Epilogue<Config, Loads...>{arguments, loader.group, bank}.run(warp.sums[each], locate);
      }
    }
  }
};

}  // namespace anystride::kernels
