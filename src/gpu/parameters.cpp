#include "gpu/parameters.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "layout/divisor.h"

// Each function here writes one struct of src/kernels, field by field.

namespace anystride::gpu {
namespace {

using Strides = std::vector<std::int64_t>;

class Writer {
 public:
  Writer(std::size_t start, bool wide) : bytes_(start), word_size_(wide ? 8 : 4) {}

  void word(std::int64_t value) {
    bytes_.resize(bytes_.size() + word_size_);
    std::memcpy(&bytes_[bytes_.size() - word_size_], &value, word_size_);
  }
  void words(std::span<const std::int64_t> values) {
    for (const std::int64_t value : values) word(value);
  }
  void divisor(std::int64_t value) {
    const MagicDivisor magic = magic_divisor(value, 8 * word_size_);
    word(value);
    word(static_cast<std::int64_t>(magic.multiplier));
    word(magic.shift);
  }
  std::vector<std::byte> finish() {
    bytes_.resize(ceil_div(std::ssize(bytes_), sizeof(ScalarBits)) * sizeof(ScalarBits));
    return std::move(bytes_);
  }

 private:
  std::vector<std::byte> bytes_;
  int word_size_;
};

void write_stream(Writer& out, const GpuPlan& plan, const StreamPlan& stream) {
  const Dims& shape = plan.loop.shape();
  out.word(stream.head);
  out.word(stream.tiles);
  out.word(element_count(shape));
  const auto from_inside = [&](const Dims& dims, int place, std::int64_t beyond) {
    return place < dims.size() ? dims[dims.size() - 1 - place] : beyond;
  };
  for (int place = 0; place < stream.rank; ++place) out.divisor(from_inside(shape, place, 1));
  for (const Operand& operand : plan.operands) {
    for (int place = 0; place < stream.rank; ++place) {
      out.word(from_inside(operand.layout.strides, place, 0));
    }
  }
}

/// `strides_of(index)` gives the `count` functions' strides along the tile's axis `index`.
template <class StridesOf>
void write_walk(Writer& out, const TilePlan& tile, std::span<const int> axes, std::size_t count,
                const StridesOf& strides_of) {
  const Strides zeros(count);
  const auto inner = axes.first(axes.empty() ? 0 : axes.size() - 1);
  out.word(std::ssize(inner));
  out.words(axes.empty() ? zeros : strides_of(axes.back()));
  for (std::size_t place = 0; place + 1 < kernels::tile_axes; ++place) {
    out.divisor(place < inner.size() ? tile.axes[inner[place]].extent : 1);
    out.words(place < inner.size() ? strides_of(inner[place]) : zeros);
  }
}

void write_stage(Writer& out, const GpuPlan& plan, const TilePlan& tile, const StagePlan& stage,
                 const Operand& operand) {
  const std::int64_t length = tile.volume_of(stage.run);
  const std::int64_t vectors = ceil_div(length, stage.lanes);

  out.word(stage.buffer);
  out.word(stage.place_table);
  out.word(stage.run_table);
  out.word(length);
  out.word(tile.volume_of(stage.across));
  out.word(tile.halo > 0 ? tile.volume_of(stage.across) / tile.extents[tile.row_axis] : 0);
  out.word(stage.halo_runs);

  out.word(stage.run.empty() ? 0 : stride_along(operand, tile.axes[stage.run.front()]));
  out.divisor(vectors);
  out.word(plan.threads / vectors);
  write_walk(out, tile, stage.run, 2,
             [&](int index) { return Strides{stage.places[index], stage.lines[index]}; });
  write_walk(out, tile, stage.across, 2, [&](int index) {
    return Strides{stride_along(operand, tile.axes[index]), stage.places[index]};
  });
}

/// For each of the loop's axes, what a step adds to a row's packed coordinates. Only the axes along
/// which tiles overlap have a field.
Dims packed_weights(const TilePlan& tile, const Dims& shape) {
  Dims weights = Dims::filled(shape.size(), 0);
  int fields = 0;
  for (int axis = 0; tile.skips_overlap && axis < shape.size(); ++axis) {
    if (axis == tile.row_axis || shape[axis] % tile.extents[axis] == 0) continue;
    weights[axis] = std::int64_t{1} << (kernels::coordinate_bits * fields++);
  }
  return weights;
}

void write_rows(Writer& out, const GpuPlan& plan, const TilePlan& tile) {
  const std::int64_t length = tile.row_length();
  const std::int64_t step = tile.row_axis < 0 ? 0 : length / tile.extents[tile.row_axis];
  const std::int64_t granule = std::max<std::int64_t>(tile.halo, plan.lanes);
  // A head and a tail make up one vector if a row, or what is left of it, is whole vectors.
  const std::int64_t left = tile.row_axis < 0 ? 0 : plan.loop.shape()[tile.row_axis] * step;
  const bool is_whole = tile.halo == 0 && (length | left) % plan.lanes == 0;
  out.word(tile.row_table);
  out.word(length);
  out.word(tile.row_count());
  out.word(step);
  out.word(granule);
  out.word(tile.halo > 0 ? 1 : 0);
  out.word(std::countr_zero(static_cast<std::uint64_t>(granule)) + (is_whole ? 0 : 1));
  out.divisor(tile.vectors_per_row(plan.lanes));
}

void write_tile(Writer& out, const GpuPlan& plan, const TilePlan& tile) {
  const Dims& shape = plan.loop.shape();
  const Dims weights = packed_weights(tile, shape);
  write_rows(out, plan, tile);
  for (const Operand& operand : plan.operands) {
    out.word(operand.mode == Mode::staged ? operand.size() : operand.step());
  }

  const auto offsets = [&](int index) {
    Strides strides;
    for (const StagePlan& stage : tile.stages) strides.push_back(stage.places[index]);
    for (const Operand& operand : std::span(plan.operands).subspan(tile.stages.size())) {
      strides.push_back(stride_along(operand, tile.axes[index]));
    }
    return strides;
  };
  write_walk(out, tile, tile.across_rows(), plan.operands.size() + tile.stages.size() + 1,
             [&](int index) {
               Strides strides = offsets(index);
               for (const StagePlan& stage : tile.stages) strides.push_back(stage.lines[index]);
               strides.push_back(weights[tile.axes[index].axis] * tile.axes[index].scale);
               return strides;
             });
  write_walk(out, tile, tile.row(), plan.operands.size(), offsets);

  for (std::size_t index = 0; index < tile.stages.size(); ++index) {
    write_stage(out, plan, tile, tile.stages[index], plan.operands[index]);
  }
  // C++ has no empty arrays.
  if (tile.stages.empty()) write_stage(out, plan, {}, {}, plan.operands.front());

  out.divisor(tile.group);
  out.word(std::ssize(tile.grid));
  for (std::size_t place = 0; place < kernels::grid_axes; ++place) {
    const int axis = place < tile.grid.size() ? tile.grid[place] : 0;
    const bool grouped = axis == tile.grouped_axis;
    out.divisor(tile.grid_count(shape, axis));
    out.word(tile.extents[axis] * (grouped ? tile.group : 1));
    out.word(grouped ? tile.extents[axis] : 0);
    out.word(shape[axis]);
    out.word(shape[axis] - tile.extents[axis]);
    out.word(axis == tile.row_axis && tile.skips_overlap ? 1 : 0);
    out.word(weights[axis]);
    for (const Operand& operand : plan.operands) out.word(operand.layout.strides[axis]);
  }
}

}  // namespace

std::size_t bases_offset(std::size_t scalar_count) {
  return std::max<std::size_t>(scalar_count, 1) * sizeof(ScalarBits);
}

std::vector<std::byte> parameters_of(const GpuPlan& plan) {
  Writer out(bases_offset(plan.loop.scalars.size()) + plan.operands.size() * sizeof(void*),
             plan.wide_index);
  out.word(0);  // `mirror`, which a launch may fill in.
  for (const Operand& operand : plan.operands) {
    out.word(operand.layout.offset);
    out.word(operand.bounds().begin);
    out.word(operand.bounds().end);
  }
  if (const auto* stream = std::get_if<StreamPlan>(&plan.walk)) {
    write_stream(out, plan, *stream);
  } else {
    write_tile(out, plan, std::get<TilePlan>(plan.walk));
  }
  return out.finish();
}

}  // namespace anystride::gpu
