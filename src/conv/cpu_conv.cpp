#include "conv/cpu_conv.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "anystride/fuse.h"
#include "cpu/float_mode.h"
#include "expr/loop_builder.h"
#include "layout/text.h"

namespace anystride::conv {
namespace {

constexpr std::int64_t sum_size = 4;
constexpr std::int64_t tile_bytes = 320 << 10;  // Input and sums together.
constexpr std::int64_t max_tile_columns = 160;
constexpr std::int64_t max_tile_rows = 32;
constexpr double min_threaded_products = 1 << 20;

/// Equal, even parts of at most about `most`. Even, so that no pooling window is cut.
std::int64_t even_part(std::int64_t extent, std::int64_t most) {
  return 2 * ceil_div(extent, 2 * ceil_div(extent, std::max<std::int64_t>(most, 2)));
}

/// An odd number of cache lines, so that planes do not compete for the same cache sets.
std::int64_t plane_bytes(std::int64_t bytes) {
  return (ceil_div(bytes + cpu::correlated_positions * sum_size, cpu::cache_line) | 1) *
         cpu::cache_line;
}

View view_of(std::byte* data, DType dtype, const Dims& shape, const Dims& byte_strides) {
  View view;
  view.data = data;
  view.dtype = dtype;
  view.shape = shape;
  view.byte_strides = byte_strides;
  return view;
}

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
      correlate_(routines.correlate(problem.filter.sum_dtype(), packing_.bank_filters)) {
  choose_tiles();
  const Filter& filter = problem.filter;
  const auto locate = [&](int axis, std::int64_t tap) {
    const auto [steps, phase] =
        std::div(tap * filter.options.dilation[axis], filter.options.stride[axis]);
    const std::vector<std::int64_t>& phases = tilings_[axis].phases;
    return std::pair(steps, std::ranges::find(phases, phase) - phases.begin());
  };
  for (std::int64_t tap = 0; tap < filter.channels * filter.rows * filter.columns; ++tap) {
    const auto [down, row_phase] = locate(0, tap / filter.columns % filter.rows);
    const auto [across, column_phase] = locate(1, tap % filter.columns);
    tap_offsets_.push_back(tap / filter.columns / filter.rows * channel_bytes_ +
                           (row_phase * std::ssize(tilings_[1].phases) + column_phase) *
                               input_plane_bytes_ +
                           down * row_bytes_ + across * sum_size);
  }

  // Sums have gaps between the groups, unless those are whole banks.
  if (filter.options.groups > 1 && filter.filters % packing_.bank_filters != 0) {
    channel_run_ = filter.filters;
  }
  for (const Image& output : problem.outputs) channel_run_ = std::gcd(channel_run_, output.block);
  for (const auto& load : problem.epilogue.loads) {
    if (load) channel_run_ = std::gcd(channel_run_, load->block);
  }
  if (channel_run_ == 0) channel_run_ = filter.all_filters();

  const auto extents = [&](Axis axis, std::int64_t part) {
    return std::array{std::min(part, problem.shape[axis]), (problem.shape[axis] - 1) % part + 1};
  };
  for (const std::int64_t channels : extents(channel_axis, channel_run_)) {
    for (const std::int64_t rows : extents(row_axis, tilings_[0].tile)) {
      for (const std::int64_t columns : extents(column_axis, tilings_[1].tile)) {
        const std::array key{channels, rows, columns};
        if (epilogues_.contains(key)) continue;
        epilogues_.emplace(key, cpu::Kernel(epilogue_over({1, channels, rows, columns}), routines));
      }
    }
  }
}

void CpuConv::choose_tiles() {
  const Filter& filter = problem_.filter;
  for (int axis = 0; axis < 2; ++axis) {
    Tiling& tiling = tilings_[axis];
    const std::int64_t stride = filter.options.stride[axis];
    tiling.halo = (filter.reach(axis) - 1) / stride;
    for (std::int64_t at = 0; at < filter.reach(axis); at += filter.options.dilation[axis]) {
      if (std::ranges::count(tiling.phases, at % stride) == 0) tiling.phases.push_back(at % stride);
    }
  }
  auto& [down, across] = tilings_;
  const auto phases = static_cast<std::int64_t>(down.phases.size() * across.phases.size());
  const std::int64_t pixels =
      tile_bytes / sum_size / (phases * filter.all_channels() + filter.all_filters());
  across.tile = even_part(problem_.shape[column_axis],
                          std::clamp<std::int64_t>(pixels / 8, 32, max_tile_columns));
  down.tile = even_part(problem_.shape[row_axis],
                        std::clamp<std::int64_t>(pixels / across.tile, 4, max_tile_rows));
  row_bytes_ = (across.tile + across.halo) * sum_size;
  input_plane_bytes_ = plane_bytes(checked_mul(down.tile + down.halo, row_bytes_));
  channel_bytes_ = checked_mul(phases, input_plane_bytes_);
  sum_plane_bytes_ = plane_bytes(down.tile * row_bytes_);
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
    place(loop.loads[memory],
          load ? load->layout.strides : Dims{0, sum_plane_bytes_, row_bytes_, sum_size},
          load && problem_.is_target(*load));
  }
  place(loop.stores.front(), problem_.outputs.front().layout.strides, true);
  coalesce(layouts_of(loop));
  return loop;
}

void CpuConv::stage_input(const Box& box, std::byte* input, std::byte* planes) const {
  const Filter& filter = problem_.filter;
  const Image& image = problem_.input;
  const auto padding = static_cast<std::int32_t>(filter.options.padding_value);
  const std::int64_t run = image.block != 0 ? image.block : image.channels();
  for (std::int64_t phase = 0; phase * input_plane_bytes_ < channel_bytes_; ++phase) {
    const auto [row_phase, column_phase] = std::div(phase, std::ssize(tilings_[1].phases));
    Dims start = box.start;
    Dims shape = box.shape;
    Dims strides = image.layout.strides;
    const Dims plane_strides{0, channel_bytes_, row_bytes_, sum_size};
    std::byte* const plane = planes + phase * input_plane_bytes_;
    std::byte* target = plane;
    bool has_padding = false;
    for (int axis = 0; axis < 2; ++axis) {
      const int at = row_axis + axis;
      const std::int64_t stride = filter.options.stride[axis];
      const std::int64_t origin = box.start[at] * stride - filter.padding_before(axis) +
                                  tilings_[axis].phases[axis == 0 ? row_phase : column_phase];
      const std::int64_t wanted = box.shape[at] + tilings_[axis].halo;
      const std::int64_t first = std::clamp<std::int64_t>(ceil_div(-origin, stride), 0, wanted);
      shape[at] =
          std::clamp(ceil_div(image.layout.shape[at] - origin, stride), first, wanted) - first;
      start[at] = origin + first * stride;
      strides[at] *= stride;
      target += first * plane_strides[at];
      has_padding |= shape[at] < wanted;
    }
    for (std::int64_t channel = 0; has_padding && channel < image.channels(); ++channel) {
      std::fill_n(reinterpret_cast<std::int32_t*>(plane + channel * channel_bytes_),
                  input_plane_bytes_ / sum_size, padding);
    }
    if (shape[row_axis] == 0 || shape[column_axis] == 0) continue;
    for (std::int64_t channel = 0; channel < image.channels(); channel += run) {
      start[channel_axis] = channel;
      shape[channel_axis] = std::min(run, image.channels() - channel);
      copy(view_of(input + image.offset(start), image.dtype, shape, strides),
           view_of(target + channel * channel_bytes_, filter.sum_dtype(), shape, plane_strides));
    }
  }
}

void CpuConv::finish(const Box& box, std::byte* sums, std::span<std::byte* const> memory,
                     std::span<const ScalarBits> scalars) const {
  const Filter& filter = problem_.filter;
  const Image& output = problem_.outputs.front();
  const Image& pooled = problem_.outputs.back();
  const auto corner = [&](const Image& image, Dims start) {
    if (problem_.variant == ConvVariant::resize_add && problem_.is_target(image)) {
      start = {start[0], start[1], 2 * start[2], 2 * start[3]};
    }
    return memory[image.memory] + image.offset(start);
  };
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
    const std::int64_t plane = channel / filter.filters * packing_.banks * packing_.bank_filters +
                               channel % filter.filters;
    corners.clear();
    for (const std::optional<Image>& load : problem_.epilogue.loads) {
      corners.push_back(load ? corner(*load, start) : sums + plane * sum_plane_bytes_);
    }
    corners.push_back(corner(output, start));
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
  const Filter& filter = problem_.filter;
  const Dims& shape = problem_.shape;
  const std::int64_t group_filters = packing_.banks * packing_.bank_filters;
  const std::int64_t input_bytes = checked_mul(filter.all_channels(), channel_bytes_);
  const std::int64_t down = ceil_div(shape[row_axis], tilings_[0].tile);
  const std::int64_t across = ceil_div(shape[column_axis], tilings_[1].tile);
  const std::int64_t taps = std::ssize(tap_offsets_);
  const auto address = [](const std::byte* pointer) {
    return std::bit_cast<cpu::Address>(pointer);
  };

  const auto run_tile = [&](std::int64_t tile) {
    thread_local std::vector<std::byte> scratch;
    const std::size_t needed =
        input_bytes + filter.options.groups * group_filters * sum_plane_bytes_ + cpu::cache_line;
    if (scratch.size() < needed) scratch = std::vector<std::byte>(needed);
    std::byte* const planes = scratch.data() + floor_mod(-address(scratch.data()), cpu::cache_line);
    std::byte* const sums = planes + input_bytes;

    const std::int64_t top = tile / across % down * tilings_[0].tile;
    const std::int64_t left = tile % across * tilings_[1].tile;
    const std::int64_t rows = std::min(tilings_[0].tile, shape[row_axis] - top);
    const std::int64_t columns = std::min(tilings_[1].tile, shape[column_axis] - left);
    const Box box{{tile / across / down, 0, top, left}, {1, 1, rows, columns}};
    stage_input(box, memory[0], planes);
    // One run wastes the halo between rows, and a run a row wastes the end of its last vectors.
    const bool by_rows = row_bytes_ / sum_size - columns > cpu::correlated_positions;
    const cpu::IeeeMode ieee;
    for (std::int64_t part = 0; part < filter.options.groups * (by_rows ? rows : 1); ++part) {
      const auto [row, group] = std::div(part, filter.options.groups);
      const std::int64_t first = group * group_filters;
      correlate_(
          {.sums = address(sums + first * sum_plane_bytes_ + row * row_bytes_),
           .plane_bytes = sum_plane_bytes_,
           .input = address(planes + group * filter.channels * channel_bytes_ + row * row_bytes_),
           .offsets = tap_offsets_.data(),
           .taps = taps,
           .weights = address(packed + first * taps * sum_size),
           .bias = address(packed + packing_.bias + first * sum_size),
           .banks = packing_.banks,
           .positions = columns + (by_rows ? 0 : (rows - 1) * row_bytes_ / sum_size)});
    }
    finish(box, sums, memory, scalars);
  };

  const std::int64_t tiles = shape[batch_axis] * down * across;
  const bool is_small = static_cast<double>(element_count(shape)) * taps < min_threaded_products;
  const int threads = tiles == 1 || is_small ? 1 : cpu::thread_count();
  if (threads > 1) {
    cpu::run_in_parallel(tiles, threads, std::cref(run_tile));
    return;
  }
  for (std::int64_t tile = 0; tile < tiles; ++tile) run_tile(tile);
}

std::string CpuConv::describe() const {
  return text("cpu kernel over ", problem_.shape, ": tiles of ", tilings_[0].tile, "x",
              tilings_[1].tile, ", ", packing_.bank_filters, " filters at a time\n");
}

}  // namespace anystride::conv
