#include "conv/gpu_plan.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <numeric>

#include "layout/text.h"
#include "plan/operand.h"

namespace anystride::conv {
namespace {

using namespace kernels;

constexpr std::int64_t int_limit = std::numeric_limits<std::int32_t>::max();
constexpr int max_direct_chunks = 8;
constexpr int max_usual_tile_bytes = 56 << 10;

/// Two blocks at least share a multiprocessor.
int usual_tile_bytes(const GpuDescription& gpu) {
  return std::min(max_usual_tile_bytes, gpu.shared_bytes_per_multiprocessor / 2);
}

/// Tensor cores would round f32 to 11 bits, and WMMA takes no f32. On 8 filters, half of WMMA's
/// work would be zeros, which leaves it no faster than dot products.
bool uses_matrices(const Filter& filter, const Packing& packing) {
  if (packing.is_diagonal()) return false;
  if (packing.unit == MatrixUnit::mfma) return true;
  if (packing.unit == MatrixUnit::dot || filter.dtype == DType::float32) return false;
  return packing.unit == MatrixUnit::mma || packing.bank_filters >= 16;
}

/// On RDNA each lane holds whole chunks. Given an unrolled loop, the compiler loads so many of them
/// ahead that it spills.
bool has_large_factors(const GpuPlan& plan) { return plan.packing.filter_lanes() == 2; }

/// As many as leave each thread `registers`. Factors that pass through registers need 256.
int resident_blocks(const GpuPlan& plan, const GpuDescription& gpu, int registers) {
  const bool uses_dot_products = !plan.uses_matrices && !plan.packing.is_diagonal();
  if (uses_dot_products || !gpu.has_async_copy) registers = 256;
  return std::max(gpu.registers_per_multiprocessor / (plan.threads * registers), 1);
}

/// The widest aligned pieces, of at most `most` channels, that start at multiples of their length
/// within each group. They divide `whole`, so that none reaches past so many channels.
ChannelAccess access_to(const Image& image, std::int64_t groups, std::int64_t most,
                        std::int64_t whole) {
  const int size = size_of(image.dtype);
  const Dims& strides = image.layout.strides;
  std::int64_t bytes = image.misalignment + image.layout.offset;
  for (const std::int64_t stride : {strides[0], strides[2], strides[3], image.block_stride}) {
    bytes |= stride;
  }
  if ((bytes | strides[channel_axis]) % size != 0) {
    refuse("conv2d: an array of ", image.dtype, " is not aligned to its elements");
  }
  if (strides[channel_axis] != size) return {};
  const std::int64_t counts = (bytes | vector_bytes) / size | std::bit_floor<std::uint64_t>(most) |
                              image.block | whole | (groups > 1 ? image.channels() / groups : 0);
  return {true, static_cast<int>(counts & -counts)};
}

void choose_accesses(const Problem& problem, const GpuDescription& gpu, GpuPlan& plan) {
  const std::int64_t groups = plan.packing.groups;
  const std::int64_t lanes = plan.packing.thread_filters();
  const auto note_strides = [&](const Image& image) {
    for (const std::int64_t stride : image.layout.strides) {
      plan.wide_strides |= std::max(std::abs(stride), std::abs(image.block_stride)) > int_limit;
    }
  };
  note_strides(problem.input);
  // An asynchronous copy can stop within a piece.
  plan.input = access_to(problem.input, groups, chunk_bytes,
                         gpu.has_async_copy ? 0 : problem.input.stored_channels());
  if (const Span span = problem.input.span(); gpu.has_buffer_loads && span.size() < buffer_limit) {
    plan.input_buffer = span;
  }
  if (plan.input.piece * size_of(problem.input.dtype) < 4) plan.input.piece = 1;
  for (const Image& output : problem.outputs) {
    note_strides(output);
    plan.outputs.push_back(access_to(output, groups, lanes, problem.written_channels(output)));
  }
  for (const std::optional<Image>& load : problem.epilogue.loads) {
    if (load) note_strides(*load);
    plan.loads.push_back(load ? access_to(*load, groups, lanes, load->stored_channels())
                              : ChannelAccess{});
  }
}

/// Chunks of a pixel that are adjacent in the input stay so in shared memory: copies that split a
/// 32-byte sector are slow. The swizzle takes 2, 4 or 8, and an odd count needs none.
std::int64_t chunks_together(const Image& input, const GpuPlan& plan) {
  if (!plan.input.adjacent) return 1;
  const std::int64_t chunks = std::gcd(plan.packing.pixel_chunks,
                                       ceil_div(input.block * size_of(input.dtype), chunk_bytes));
  return chunks % 2 == 1 ? chunks : std::gcd(chunks, 8);
}

/// Lays out the tile that `direct`'s warps need in shared memory, and gives its bytes.
std::int64_t lay_out_tile(const Filter& filter, const GpuPlan& plan, DirectPlan& direct) {
  const auto [row_stride, column_stride] = filter.options.stride;
  const std::int64_t rows = (plan.rows * direct.warps_down - 1) * row_stride + filter.reach(0);
  const std::int64_t columns =
      (plan.warp_pixels * direct.warps_across - 1) * column_stride + filter.reach(1);
  const std::int64_t phases = column_stride * (plan.pairs_columns ? 2 : 1);
  // Eight threads write to shared memory at once, and what they write should lie in 8 banks.
  const std::int64_t run = 8 / std::gcd(direct.together, 8);
  direct.phase_columns = ceil_div(columns, phases);
  if (phases > 1)
    direct.phase_columns += floor_mod(ceil_div(run, phases) - direct.phase_columns, run);
  direct.plane_chunks = element_count({rows, phases, direct.phase_columns, direct.together});
  return checked_mul(direct.plane_chunks,
                     plan.packing.pixel_chunks / direct.together * chunk_bytes);
}

/// Whether the stores of each thread's own channels would fill only parts of sectors.
bool leaves_gaps(const Problem& problem, const GpuPlan& plan, std::size_t index) {
  constexpr int sector_bytes = 32;
  const Image& output = problem.outputs[index];
  const std::int64_t written = problem.written_channels(output) / plan.packing.groups;
  const std::int64_t run =
      std::min({written, plan.packing.bank_filters, output.block == 0 ? written : output.block});
  const bool skips_pixels = index == 0 && problem.variant != ConvVariant::plain;
  return plan.outputs[index].piece < std::min(run, plan.packing.thread_filters()) ||
         (skips_pixels && run * size_of(output.dtype) < sector_bytes);
}

/// See kernels/conv/store.h. On an H100, 1x1 to 18 filters took 40% less time so. It has not been
/// timed on AMD's GPUs, which go without.
void plan_exchanges(const Problem& problem, const GpuDescription& gpu, GpuPlan& plan,
                    DirectPlan& direct) {
  const Packing& packing = plan.packing;
  const int pixels = plan.warp_pixels * (problem.variant == ConvVariant::resize_add ? 2 : 1);
  const std::int64_t bytes = pixels * packing.bank_filters * size_of(problem.epilogue.dtype());
  const std::int64_t total = plan.shared_bytes + bytes * (plan.threads / gpu.wave_size);
  if (packing.unit != MatrixUnit::mma || total > gpu.most_shared_bytes_per_block) return;
  direct.exchange_start = plan.shared_bytes;
  for (std::size_t index = 0; index < plan.outputs.size(); ++index) {
    if (!plan.outputs[index].adjacent || !leaves_gaps(problem, plan, index)) continue;
    const Image& output = problem.outputs[index];
    plan.outputs[index] =
        access_to(output, packing.groups, packing.bank_filters, problem.written_channels(output));
    plan.outputs[index].exchanges = true;
    direct.exchange_bytes = bytes;
    plan.shared_bytes = total;
  }
}

/// False if no tile fits in `most_bytes`.
bool plan_direct(const Problem& problem, const GpuDescription& gpu, int most_bytes, GpuPlan& plan) {
  const Filter& filter = problem.filter;
  const Packing& packing = plan.packing;
  plan.pairs_columns = problem.variant == ConvVariant::maxpool ||
                       (problem.variant == ConvVariant::plain && !plan.outputs[0].adjacent);
  // 64 sums a thread, in 128 registers. On an H200, 3x3 from 32 to 32 channels at 1080p took 92 µs
  // so, and 114 µs with 128 sums in 168 registers. Other shapes of tile were within a tenth.
  plan.rows = packing.bank_filters * plan.warp_pixels <= 256 && plan.uses_matrices ? 8 : 4;
  // The target's values need registers too. On an H100, 18 filters took 15% less time so.
  if (problem.variant == ConvVariant::resize_add && plan.uses_matrices) plan.rows /= 2;
  // Three banks do not share out between two warps: a warp for each took 10-30% less time.
  DirectPlan direct{.warps_across = packing.banks > 1 ? 1 : 2,
                    .warps_down = packing.banks == 3 ? 1 : 2,
                    .together = chunks_together(problem.input, plan)};
  while ((plan.shared_bytes = lay_out_tile(filter, plan, direct)) > usual_tile_bytes(gpu)) {
    if (direct.warps_across > 1) {
      direct.warps_across /= 2;
    } else if (direct.warps_down > 1) {
      direct.warps_down /= 2;
    } else if (plan.rows > 2) {
      plan.rows /= 2;
    } else {
      break;
    }
  }
  if (plan.shared_bytes > most_bytes) return false;

  const int pixel_warps = direct.warps_across * direct.warps_down;
  const auto bank_warps = std::clamp<std::int64_t>(4 / pixel_warps, 1, packing.banks);
  plan.threads = static_cast<int>(gpu.wave_size * pixel_warps * bank_warps);
  plan.resident_blocks = resident_blocks(plan, gpu, 128);
  plan_exchanges(problem, gpu, plan, direct);
  // Compile time follows code size.
  const std::int64_t step_size =
      filter.rows * plan.rows * packing.thread_filters() * (plan.uses_matrices ? 1 : 8) / 2;
  const std::int64_t tap_chunks = packing.is_diagonal() ? 1 : packing.pixel_chunks;
  const std::int64_t steps = filter.columns * tap_chunks / (plan.uses_matrices ? 2 : 1);
  plan.unrolled_steps =
      steps * step_size <= 600 && !has_large_factors(plan) ? std::max<int>(steps, 1) : 1;
  plan.sites_across = ceil_div(problem.shape[column_axis], plan.warp_pixels * direct.warps_across);
  plan.sites_down = ceil_div(problem.shape[row_axis], plan.rows * direct.warps_down);
  plan.blocks = element_count(
      {problem.shape[batch_axis], plan.sites_down, plan.sites_across, packing.groups});
  plan.walk = direct;
  return true;
}

void plan_gemm(const Problem& problem, const GpuDescription& gpu, GpuPlan& plan) {
  const Filter& filter = problem.filter;
  const Packing& packing = plan.packing;
  const std::int64_t images = problem.shape[batch_axis];
  const ConvKernel wanted = filter.options.kernel;
  // On an H200, 128x192x71x71 to 256 at stride 2 took 344 µs split, and 375 µs whole.
  const bool splits = wanted == ConvKernel::gemm_split_batch ||
                      (wanted == ConvKernel::automatic && images % 4 == 0);
  const Site site = problem.variant == ConvVariant::maxpool ? Site::window
                    : splits                                ? Site::images
                                                            : Site::pixel;
  // Two warps share out the pixels, and the others the banks. With one bank, four warps may. A
  // stage that waits in registers is spread over more threads.
  const bool fills_more_warps = packing.banks * 2 * gpu.wave_size > gemm_pixels;
  plan.threads = !gpu.has_async_copy && fills_more_warps ? 2 * gemm_pixels : gemm_pixels;
  const int warps = plan.threads / gpu.wave_size;
  const int most_pixel_warps = std::min(gemm_pixels / plan.warp_pixels / 2, warps);
  const int pixel_warps = packing.banks > 1 ? 2 : most_pixel_warps;
  const int bank_warps = warps / pixel_warps;
  // A warp takes two banks if few go to waste. The factors of dot products leave no registers.
  const bool is_wide = plan.uses_matrices && packing.banks > 1 &&
                       (packing.banks % (2 * bank_warps) == 0 || packing.banks > 3 * bank_warps);
  const GemmPlan gemm{site, is_wide ? 2 : 1, gpu.has_async_copy ? 3 : 2};
  const int block_banks = bank_warps * gemm.warp_banks;
  plan.rows = gemm_pixels / plan.warp_pixels / pixel_warps;
  plan.pairs_columns = false;
  plan.resident_blocks = resident_blocks(plan, gpu, is_wide ? 256 : 168);
  plan.shared_bytes =
      gemm.stages * gemm_chunks * chunk_bytes * (gemm_pixels + block_banks * packing.bank_filters);
  plan.unrolled_steps = has_large_factors(plan) ? 1 : gemm_chunks;
  plan.walk = gemm;

  const int window = site == Site::window ? 2 : 1;
  plan.sites_across = ceil_div(problem.shape[column_axis], window);
  plan.sites_down = ceil_div(problem.shape[row_axis], window);
  const std::int64_t pixels =
      element_count({ceil_div(images, site == Site::images ? 4 : 1), plan.sites_down,
                     plan.sites_across, site == Site::pixel ? 1 : 4});
  if (pixels > int_limit - gemm_pixels) {
    refuse("conv2d: shape ", problem.shape, " is past the limit of one launch");
  }
  plan.blocks =
      ceil_div(pixels, gemm_pixels) * packing.groups * ceil_div(packing.banks, block_banks);
}

std::string product_in_words(const GpuPlan& plan) {
  if (plan.packing.is_diagonal()) return "a product for each channel";
  return plan.uses_matrices ? "matrix instructions" : "dot products";
}

std::string in_words(const Image& image, ChannelAccess access) {
  return text(image.dtype, image.block != 0 ? text(" in blocks of ", image.block) : "", ", ",
              access.piece * size_of(image.dtype), " bytes an access",
              access.exchanges ? ", through shared memory\n" : "\n");
}

}  // namespace

GpuPlan plan_gpu(const Problem& problem, const GpuDescription& gpu) {
  if (gpu.matrix_unit == MatrixUnit::none) {
    refuse("conv2d: needs sm_80 or later, CDNA, or RDNA 2 to 4, not ", gpu.arch);
  }
  const Epilogue& epilogue = problem.epilogue;
  if (epilogue.loads.size() > max_epilogue_arrays ||
      epilogue.scalars.size() > max_epilogue_scalars) {
    refuse("conv2d: the epilogue reads ", epilogue.loads.size(), " arrays and ",
           epilogue.scalars.size(), " scalars, past the limit of ", max_epilogue_arrays, " and ",
           max_epilogue_scalars);
  }
  const Filter& filter = problem.filter;
  GpuPlan plan{.packing = Packing(filter, gpu.matrix_unit)};
  plan.warp_pixels = 2 * gpu.wave_size / plan.packing.filter_lanes();
  plan.uses_matrices = uses_matrices(filter, plan.packing);
  choose_accesses(problem, gpu, plan);

  const ConvKernel wanted = filter.options.kernel;
  if (wanted == ConvKernel::direct || plan.packing.is_diagonal()) {
    if (!plan_direct(problem, gpu, gpu.most_shared_bytes_per_block, plan)) {
      refuse("conv2d: the direct kernel's smallest tile takes ", plan.shared_bytes,
             " bytes, more than the GPU's shared memory");
    }
  } else if (wanted != ConvKernel::automatic || plan.packing.pixel_chunks > max_direct_chunks ||
             !plan_direct(problem, gpu, usual_tile_bytes(gpu), plan)) {
    plan_gemm(problem, gpu, plan);
  }
  if (plan.blocks > int_limit) {
    refuse("conv2d: shape ", problem.shape, " is past the limit of one launch");
  }
  return plan;
}

std::string family_of(const GpuPlan& plan) {
  return std::holds_alternative<DirectPlan>(plan.walk) ? "direct" : "gemm";
}

std::string describe(const Problem& problem, const GpuPlan& plan) {
  std::string words = text(family_of(plan), " kernel over ", problem.shape, ": ");
  if (const auto* direct = std::get_if<DirectPlan>(&plan.walk)) {
    words += text("tiles of ", plan.rows * direct->warps_down, "x",
                  plan.warp_pixels * direct->warps_across);
  } else {
    const Site site = std::get<GemmPlan>(plan.walk).site;
    words += text("an im2col view of ", im2col(problem).shape(),
                  site == Site::images ? ", with the batch split in fours" : "");
  }
  words += text(", ", plan.blocks, " blocks of ", plan.threads, " threads, ", plan.shared_bytes,
                " bytes of shared memory, ", product_in_words(plan), "\n  load  input",
                plan.input_buffer ? ", as a buffer: " : ": ", in_words(problem.input, plan.input));
  for (std::size_t index = 0; index < plan.loads.size(); ++index) {
    if (const std::optional<Image>& load = problem.epilogue.loads[index]) {
      words += text("  load  for the epilogue: ", in_words(*load, plan.loads[index]));
    }
  }
  for (std::size_t index = 0; index < plan.outputs.size(); ++index) {
    words +=
        text("  store result ", index, ": ", in_words(problem.outputs[index], plan.outputs[index]));
  }
  return words;
}

}  // namespace anystride::conv
