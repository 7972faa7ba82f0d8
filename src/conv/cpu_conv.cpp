#include "conv/cpu_conv.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "anystride/fuse.h"
#include "cpu/float_mode.h"
#include "cpu/prefetch.h"
#include "expr/loop_builder.h"
#include "layout/text.h"

namespace anystride::conv {
namespace {

/// Input and sums together. As much again is being prefetched.
constexpr std::int64_t tile_bytes = 192 << 10;
constexpr std::int64_t max_tile_columns = 160;
constexpr std::int64_t max_tile_rows = 32;
constexpr std::int64_t tasks_per_thread = 16;
constexpr double min_threaded_products = 1 << 20;

/// Equal, even parts of at most about `most`. Even, so that no pooling window is cut.
std::int64_t even_part(std::int64_t extent, std::int64_t most) {
  return 2 * ceil_div(extent, 2 * ceil_div(extent, std::max<std::int64_t>(most, 2)));
}

std::int64_t rounded_up(std::int64_t count, std::int64_t step) {
  return ceil_div(count, step) * step;
}

bool interleaves_channels(const Image& image) {
  const Dims& strides = image.layout.strides;
  return std::abs(strides[channel_axis]) < std::abs(strides[column_axis]);
}

/// Weighs idle lanes against transposing the sums. A transposition takes as long as two taps for
/// each lane, and a tap takes an eighth longer in planes, where most loads are misaligned.
bool should_interleave(const Problem& problem, const Packing& packing, std::int64_t lanes) {
  const Filter& filter = problem.filter;
  const bool wanted = interleaves_channels(problem.outputs.front());
  if (filter.is_depthwise()) return wanted && filter.options.groups >= lanes;
  const bool spills = filter.options.groups > 1 && filter.filters % cpu::interleaved_filters != 0;
  if (packing.bank_filters == 1 || spills) return false;
  const std::int64_t transposition = 2 * lanes;
  const std::int64_t taps = filter.channels * filter.rows * filter.columns;
  const std::int64_t interleaved =
      rounded_up(filter.filters, std::max<std::int64_t>(cpu::interleaved_filters, lanes));
  const std::int64_t planar = rounded_up(filter.filters, cpu::planar_filters);
  return interleaved * (taps + (wanted ? 0 : transposition)) <
         planar * (taps + taps / 8 + (wanted ? transposition : 0));
}

std::vector<std::int64_t> lines_of(const Image& image, std::int64_t rows, std::int64_t columns) {
  Layout layout = image.layout;
  Dims tile{1, image.channels(), std::min(rows, layout.shape[row_axis]),
            std::min(columns, layout.shape[column_axis])};
  if (image.block != 0) {
    tile[batch_axis] = ceil_div(image.channels(), image.block);
    tile[channel_axis] = image.block;
    layout.strides[batch_axis] = image.block_stride;
  }
  return cpu::footprint(layout, tile, size_of(image.dtype));
}

cpu::Address address(const std::byte* pointer) { return std::bit_cast<cpu::Address>(pointer); }

/// The channels must lie in one block.
View part_of(const Image& image, std::byte* base, const Dims& start, const Dims& shape) {
  return view_of(base + image.offset(start), image.dtype, shape, image.layout.strides);
}

void pool(const View& values, const View& pooled) {
  static const Function function = fuse([](const Expr& x) {
    const Expr rows = maximum(slice(x, 2, 0, open_end, 2), slice(x, 2, 1, open_end, 2));
    return maximum(slice(rows, 3, 0, open_end, 2), slice(rows, 3, 1, open_end, 2));
  });
  function({values}, {pooled});
}

}  // namespace

CpuConv::CpuConv(const Problem& problem, const cpu::Routines& routines)
    : problem_(problem),
      packing_(problem.filter, MatrixUnit::none),
      interleaves_(should_interleave(problem, packing_, routines.vector_bytes / sum_size)),
      correlate_(
          routines.correlate(problem.filter.sum_dtype(), packing_.bank_filters, interleaves_)),
      input_(problem) {
  const Filter& filter = problem.filter;
  const bool is_exact = interleaves_ || packing_.bank_filters == 1;
  group_sums_ = rounded_up(filter.filters, is_exact ? 1 : cpu::planar_filters);
  choose_tiles();
  tap_offsets_ = input_.tap_offsets();

  if (filter.options.groups > 1 && group_sums_ != filter.filters) channel_run_ = filter.filters;
  for (const Image& output : problem.outputs) channel_run_ = std::gcd(channel_run_, output.block);
  for (const auto& load : problem.epilogue.loads) {
    if (load) channel_run_ = std::gcd(channel_run_, load->block);
  }
  if (channel_run_ == 0) channel_run_ = filter.all_filters();

  const auto extents = [&](Axis axis, std::int64_t part) {
    return std::array{std::min(part, problem.shape[axis]), (problem.shape[axis] - 1) % part + 1};
  };
  for (const std::int64_t channels : extents(channel_axis, channel_run_)) {
    for (const std::int64_t rows : extents(row_axis, tile_rows_)) {
      for (const std::int64_t columns : extents(column_axis, tile_columns_)) {
        const std::array key{channels, rows, columns};
        if (epilogues_.contains(key)) continue;
        epilogues_.emplace(key, cpu::Kernel(epilogue_over({1, channels, rows, columns}), routines));
      }
    }
  }
}

void CpuConv::choose_tiles() {
  const Filter& filter = problem_.filter;
  const std::int64_t pixels =
      tile_bytes / sum_size / (input_.parts() * filter.all_channels() + filter.all_filters());
  tile_columns_ = even_part(problem_.shape[column_axis],
                            std::clamp<std::int64_t>(pixels / 8, 32, max_tile_columns));
  tile_rows_ = even_part(problem_.shape[row_axis],
                         std::clamp<std::int64_t>(pixels / tile_columns_, 4, max_tile_rows));
  input_.lay_out(tile_rows_, tile_columns_,
                 interleaves_ && (filter.is_depthwise() || interleaves_channels(problem_.input)));
  sum_strides_ = scratch_strides(filter.options.groups * group_sums_, tile_rows_,
                                 tile_columns_ + input_.halo(1), interleaves_);

  const auto [down, across] = filter.options.stride;
  input_lines_ = lines_of(problem_.input, (tile_rows_ - 1) * down + filter.reach(0),
                          (tile_columns_ - 1) * across + filter.reach(1));
  const std::int64_t scale = problem_.variant == ConvVariant::resize_add ? 2 : 1;
  output_lines_ = lines_of(problem_.outputs.front(), scale * tile_rows_, scale * tile_columns_);
}

/// Its memory is each load's corner, and then the store's.
Loop CpuConv::epilogue_over(const Dims& shape) const {
  Loop loop = problem_.epilogue.loop;
  int memory = 0;
  const auto place = [&](Access& access, Dims strides, bool is_output) {
    access.memory = memory++;
    access.layout = {shape, strides};
    if (problem_.variant != ConvVariant::resize_add) return;
    for (const Axis axis : {row_axis, column_axis}) {
      access.layout.shape.push_back(2);
      access.layout.strides.push_back(is_output ? strides[axis] : 0);
      if (is_output) access.layout.strides[axis] *= 2;
    }
  };
  for (const std::optional<Image>& load : problem_.epilogue.loads) {
    place(loop.loads[memory], load ? load->layout.strides : sum_strides_,
          load && problem_.is_target(*load));
  }
  place(loop.stores.front(), problem_.outputs.front().layout.strides, true);
  coalesce(layouts_of(loop));
  return loop;
}

/// Past the last tile, the images go on.
OutputBox CpuConv::box_of(std::int64_t tile) const {
  const Dims& shape = problem_.shape;
  const auto [band, across] = std::div(tile, ceil_div(shape[column_axis], tile_columns_));
  const auto [image, down] = std::div(band, ceil_div(shape[row_axis], tile_rows_));
  const std::int64_t top = down * tile_rows_;
  const std::int64_t left = across * tile_columns_;
  return {{image, 0, top, left},
          {1, 1, std::min(tile_rows_, shape[row_axis] - top),
           std::min(tile_columns_, shape[column_axis] - left)}};
}

void CpuConv::correlate(std::int64_t tile, const std::byte* packed, const std::byte* staged,
                        std::byte* sums, std::span<std::byte* const> memory) const {
  const Filter& filter = problem_.filter;
  const auto [start, shape] = box_of(tile);
  const Dims& strides = input_.strides();
  const std::int64_t taps = std::ssize(tap_offsets_);
  const std::int64_t pitch = strides[row_axis] / strides[column_axis];
  // One run wastes the halo between rows, and a run a row wastes the end of its last vectors.
  const bool by_rows =
      pitch - shape[column_axis] > (interleaves_ ? 6 : cpu::correlated_positions / 2);
  const bool joins_groups = interleaves_ && filter.is_depthwise();
  const std::int64_t groups = joins_groups ? 1 : filter.options.groups;
  const std::int64_t runs = groups * (by_rows ? shape[row_axis] : 1);

  const Image& output = problem_.outputs.front();
  const cpu::Address next_input = address(memory[0]) + input_.origin(box_of(tile + 1));
  const cpu::Address target = address(memory[output.memory]) + corner(output, start);
  const cpu::IeeeMode ieee;
  for (std::int64_t run = 0; run < runs; ++run) {
    const auto share = [&](cpu::Address base, const std::vector<std::int64_t>& lines) {
      const std::int64_t from = std::ssize(lines) * run / runs;
      return cpu::Upcoming{base, lines.data() + from, std::ssize(lines) * (run + 1) / runs - from};
    };
    const auto [row, group] = std::div(run, groups);
    const std::int64_t first = group * packing_.banks * packing_.bank_filters;
    correlate_(
        {.sums = address(sums) + group * group_sums_ * sum_strides_[channel_axis] +
                 row * sum_strides_[row_axis],
         .sum_pitch = sum_strides_[interleaves_ ? column_axis : channel_axis],
         .input = address(staged) + group * filter.channels * strides[channel_axis] +
                  row * strides[row_axis],
         .input_pitch = strides[column_axis],
         .offsets = tap_offsets_.data(),
         .taps = taps,
         .weights = address(packed + (joins_groups ? packing_.by_taps : first * taps * sum_size)),
         .bias = address(packed + packing_.bias + first * sum_size),
         .bank_filters = packing_.bank_filters,
         .filters = filter.all_filters() / groups,
         .positions = shape[column_axis] + (by_rows ? 0 : (shape[row_axis] - 1) * pitch),
         .upcoming = {share(next_input, input_lines_), share(target, output_lines_)}});
  }
}

/// The offset in one of the epilogue's arrays of the element for the sum at `index`.
std::int64_t CpuConv::corner(const Image& image, const Dims& index) const {
  const bool doubles = problem_.variant == ConvVariant::resize_add && problem_.is_target(image);
  return image.offset(doubles ? Dims{index[0], index[1], 2 * index[2], 2 * index[3]} : index);
}

void CpuConv::finish(const OutputBox& box, std::byte* sums, std::span<std::byte* const> memory,
                     std::span<const ScalarBits> scalars) const {
  const Filter& filter = problem_.filter;
  const Image& output = problem_.outputs.front();
  const Image& pooled = problem_.outputs.back();
  const auto halved = [](const Dims& dims) {
    return Dims{dims[0], dims[1], dims[2] / 2, dims[3] / 2};
  };
  const bool pools =
      problem_.variant == ConvVariant::maxpool && element_count(halved(box.shape)) > 0;

  thread_local std::vector<std::byte*> corners;
  for (std::int64_t channel = 0; channel < filter.all_filters(); channel += channel_run_) {
    auto [start, shape] = box;
    start[channel_axis] = channel;
    shape[channel_axis] = std::min(channel_run_, filter.all_filters() - channel);
    const std::int64_t slot = channel / filter.filters * group_sums_ + channel % filter.filters;
    corners.clear();
    for (const std::optional<Image>& load : problem_.epilogue.loads) {
      corners.push_back(load ? memory[load->memory] + corner(*load, start)
                             : sums + slot * sum_strides_[channel_axis]);
    }
    corners.push_back(memory[output.memory] + corner(output, start));
    epilogues_.at({shape[1], shape[2], shape[3]}).run(corners, scalars);
    if (pools) {
      const Dims windows{1, shape[1], shape[2] / 2 * 2, shape[3] / 2 * 2};
      pool(part_of(output, memory[output.memory], start, windows),
           part_of(pooled, memory[pooled.memory], halved(start), halved(shape)));
    }
  }

  const auto clear_padding = [&](const Image& image, Dims start, Dims shape) {
    start[channel_axis] = image.channels();
    shape[channel_axis] = problem_.written_channels(image) - image.channels();
    if (shape[channel_axis] > 0) copy(false, part_of(image, memory[image.memory], start, shape));
  };
  clear_padding(output, box.start, box.shape);
  if (pools) clear_padding(pooled, halved(box.start), halved(box.shape));
}

void CpuConv::run(const std::byte* packed, std::span<std::byte* const> memory,
                  std::span<const ScalarBits> scalars) const {
  const auto run_tile = [&](std::int64_t tile) {
    thread_local std::vector<std::byte> scratch;
    const std::size_t needed = input_.bytes() + sum_strides_[batch_axis] + cpu::cache_line;
    if (scratch.size() < needed) scratch = std::vector<std::byte>(needed);
    std::byte* const staged = scratch.data() + floor_mod(-address(scratch.data()), cpu::cache_line);
    std::byte* const sums = staged + input_.bytes();
    const OutputBox box = box_of(tile);
    input_.stage(box, memory[0], staged);
    correlate(tile, packed, staged, sums, memory);
    finish(box, sums, memory, scalars);
  };

  const Dims& shape = problem_.shape;
  const std::int64_t tiles = shape[batch_axis] * ceil_div(shape[row_axis], tile_rows_) *
                             ceil_div(shape[column_axis], tile_columns_);
  const double products = static_cast<double>(element_count(shape)) * std::ssize(tap_offsets_);
  const int threads = tiles == 1 || products < min_threaded_products ? 1 : cpu::thread_count();
  // A task is a run of tiles, since each prefetches the next.
  const std::int64_t tasks =
      std::min<std::int64_t>(tiles, threads == 1 ? 1 : tasks_per_thread * threads);
  const auto run_task = [&](std::int64_t task) {
    for (std::int64_t tile = tiles * task / tasks; tile < tiles * (task + 1) / tasks; ++tile)
      run_tile(tile);
  };
  if (threads == 1) {
    run_task(0);
  } else {
    cpu::run_in_parallel(tasks, threads, std::cref(run_task));
  }
}

std::string CpuConv::describe() const {
  return text("cpu kernel over ", problem_.shape, ": tiles of ", tile_rows_, "x", tile_columns_,
              ", vectors of ", interleaves_ ? "filters" : "positions", "\n");
}

}  // namespace anystride::conv
