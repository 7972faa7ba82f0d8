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
constexpr int reserved_shared_bytes = 1024;  // Of each block, by the driver.
constexpr int max_direct_chunks = 8;
constexpr std::int64_t usual_tile_bytes = 56 << 10;

/// The widest aligned pieces, of at most `most` channels, that start at multiples of their length
/// within each group. With `whole`, none may reach past the last of `channels`.
ChannelAccess access_to(const Image& image, std::int64_t groups, std::int64_t most,
                        std::optional<std::int64_t> whole) {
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
                              image.block | whole.value_or(0) |
                              (groups > 1 ? image.channels() / groups : 0);
  return {true, static_cast<int>(counts & -counts)};
}

void choose_accesses(const Problem& problem, GpuPlan& plan) {
  const std::int64_t groups = problem.filter.options.groups;
  const std::int64_t lanes = plan.packing.bank_filters / 4;
  const auto note_strides = [&](const Image& image) {
    for (const std::int64_t stride : image.layout.strides) {
      plan.wide_strides |= std::max(std::abs(stride), std::abs(image.block_stride)) > int_limit;
    }
  };
  note_strides(problem.input);
  plan.input = access_to(problem.input, groups, chunk_bytes, std::nullopt);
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
      (warp_pixels * direct.warps_across - 1) * column_stride + filter.reach(1);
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

/// False if no tile fits in `most_bytes`.
bool plan_direct(const Problem& problem, std::int64_t most_bytes, GpuPlan& plan) {
  const Filter& filter = problem.filter;
  const Packing& packing = plan.packing;
  const bool is_f32 = filter.dtype == DType::float32;
  plan.pairs_columns = problem.variant == ConvVariant::maxpool ||
                       (problem.variant == ConvVariant::plain && !plan.outputs[0].adjacent);
  // 64 sums a thread, in 128 registers. On an H200, 3x3 from 32 to 32 channels at 1080p took 92 µs
  // so, and 114 µs with 128 sums in 168 registers. Other shapes of tile were within a tenth.
  plan.rows = packing.bank_filters == 32 || is_f32 ? 4 : 8;
  DirectPlan direct{.warps_across = packing.banks > 1 ? 1 : 2,
                    .warps_down = 2,
                    .together = chunks_together(problem.input, plan)};
  while ((plan.shared_bytes = lay_out_tile(filter, plan, direct)) > usual_tile_bytes) {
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
  plan.threads = static_cast<int>(warp_lanes * pixel_warps * bank_warps);
  plan.resident_blocks = (is_f32 ? 256 : 512) / plan.threads;
  // Compile time follows code size.
  const std::int64_t step_size = filter.rows * plan.rows * packing.bank_filters / (is_f32 ? 1 : 8);
  const std::int64_t steps = filter.columns * packing.pixel_chunks / (is_f32 ? 1 : 2);
  direct.unrolled_steps = steps * step_size <= 600 ? std::max<int>(steps, 1) : 1;
  plan.sites_across = ceil_div(problem.shape[column_axis], warp_pixels * direct.warps_across);
  plan.sites_down = ceil_div(problem.shape[row_axis], plan.rows * direct.warps_down);
  plan.blocks = element_count(
      {problem.shape[batch_axis], plan.sites_down, plan.sites_across, filter.options.groups});
  plan.walk = direct;
  return true;
}

void plan_gemm(const Problem& problem, GpuPlan& plan) {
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
  // Four warps take 128 pixels by 1, 2 or 4 banks. FMA's factors leave registers for only 2.
  const bool is_wide =
      filter.dtype != DType::float32 && (packing.banks % 4 == 0 || packing.banks > 6);
  const int block_banks = is_wide ? 4 : packing.banks > 1 ? 2 : 1;
  plan.threads = gemm_pixels;
  plan.rows = block_banks > 1 ? 4 : 2;
  plan.pairs_columns = false;
  plan.resident_blocks = block_banks == 4 || filter.dtype == DType::float32 ? 2 : 3;
  plan.shared_bytes =
      gemm_stages * gemm_chunks * chunk_bytes * (gemm_pixels + block_banks * packing.bank_filters);
  plan.walk = GemmPlan{site, block_banks == 4 ? 2 : 1};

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
      ceil_div(pixels, gemm_pixels) * filter.options.groups * ceil_div(packing.banks, block_banks);
}

std::string in_words(const Image& image, ChannelAccess access) {
  return text(image.dtype, image.block != 0 ? text(" in blocks of ", image.block) : "", ", ",
              access.piece * size_of(image.dtype), " bytes an access\n");
}

}  // namespace

GpuPlan plan_gpu(const Problem& problem, const GpuDescription& gpu) {
  if (std::stoi(gpu.arch.substr(3)) < 80) {
    refuse("conv2d: needs a GPU of sm_80 or later, not ", gpu.arch);
  }
  const Epilogue& epilogue = problem.epilogue;
  if (epilogue.loads.size() > max_epilogue_arrays ||
      epilogue.scalars.size() > max_epilogue_scalars) {
    refuse("conv2d: the epilogue reads ", epilogue.loads.size(), " arrays and ",
           epilogue.scalars.size(), " scalars, past the limit of ", max_epilogue_arrays, " and ",
           max_epilogue_scalars);
  }
  const Filter& filter = problem.filter;
  GpuPlan plan{.packing = Packing(filter, true)};
  choose_accesses(problem, plan);

  const ConvKernel wanted = filter.options.kernel;
  if (wanted == ConvKernel::direct) {
    if (!plan_direct(problem, gpu.shared_bytes_per_multiprocessor - reserved_shared_bytes, plan)) {
      refuse("conv2d: the direct kernel's smallest tile takes ", plan.shared_bytes,
             " bytes, more than the GPU's shared memory");
    }
  } else if (wanted != ConvKernel::automatic || plan.packing.pixel_chunks > max_direct_chunks ||
             !plan_direct(problem, usual_tile_bytes, plan)) {
    plan_gemm(problem, plan);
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
    words +=
        text("tiles of ", plan.rows * direct->warps_down, "x", warp_pixels * direct->warps_across);
  } else {
    const Site site = std::get<GemmPlan>(plan.walk).site;
    words += text("an im2col view of ", im2col(problem).shape(),
                  site == Site::images ? ", with the batch split in fours" : "");
  }
  words += text(", ", plan.blocks, " blocks of ", plan.threads, " threads, ", plan.shared_bytes,
                " bytes of shared memory\n  load  input: ", in_words(problem.input, plan.input));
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
