#include "plan/tile_shape.h"

#include <algorithm>
#include <numeric>
#include <optional>

namespace anystride {
namespace {

constexpr int max_rows = 384;
constexpr int min_run_vectors = 4;  // With two, an H100 takes 15% longer on 24 columns of halves.

/// The axes on which `operand` moves, fastest first.
Dims fastest_axes(const Operand& operand) {
  Dims axes;
  for (const std::int64_t axis : axes_by_stride(operand.layout.strides)) {
    if (operand.layout.strides[axis] != 0) axes.insert(0, axis);
  }
  return axes;
}

/// The extents of a tile that covers about `bytes` of `operand`'s fastest axes.
Dims covering(const Operand& operand, std::int64_t bytes, bool in_sectors) {
  const Dims& shape = operand.layout.shape;
  Dims extents = Dims::filled(shape.size(), 1);
  std::int64_t covered = operand.size();
  for (const std::int64_t axis : fastest_axes(operand)) {
    const std::int64_t wanted = ceil_div(bytes, covered);
    if (wanted >= shape[axis]) {
      extents[axis] = shape[axis];
      covered *= shape[axis];
      continue;
    }
    // Tiles of equal extent overlap least. Whole sectors keep them aligned if the operand is, and
    // a long extent needs factors, so that runs can be cut from it.
    const std::int64_t even = ceil_div(shape[axis], ceil_div(shape[axis], wanted));
    std::int64_t unit =
        in_sectors ? sector_bytes / std::gcd<std::int64_t>(sector_bytes, covered) : 1;
    if (unit > even) unit = std::max<std::int64_t>(unit / 2, 1);
    if (unit > even) unit = 1;
    if (even > 32) unit = std::max<std::int64_t>(unit, even > 512 ? 128 : 8);
    extents[axis] = std::min(ceil_div(even, unit) * unit, shape[axis]);
    break;
  }
  return extents;
}

/// The covering extents for each length of run worth trying, without repeats.
std::vector<Dims> options_for(std::span<const Operand> operands) {
  std::vector<Dims> options;
  for (std::int64_t power = sector_bytes; power <= max_tile_bytes; power *= 2) {
    // The last leaves room for a halo.
    for (const std::int64_t bytes :
         {power, power * 3 / 2, power * 2 - (power >= 128 && power <= 512 ? sector_bytes : 0)}) {
      for (const bool in_sectors : {false, true}) {
        Dims extents = covering(operands.front(), bytes, in_sectors);
        for (const Operand& other : operands.subspan(1)) {
          std::ranges::transform(extents, covering(other, bytes, in_sectors), extents.begin(),
                                 std::ranges::max);
        }
        if (!std::ranges::contains(options, extents)) options.push_back(extents);
      }
    }
  }
  return options;
}

/// The longest start of `operand`'s adjacent axes that has at most `most` elements, or a few more
/// if there is no good place to cut. It may split an axis of the tile in two.
std::vector<int> cut_run(TilePlan& tile, const Operand& operand, std::int64_t most, int lanes) {
  std::vector<int> run;
  std::int64_t length = 1;
  for (const int index : adjacent_axes(tile, operand)) {
    const TileAxis axis = tile.axes[index];
    std::int64_t part = std::min(axis.extent, most / length);
    while (part > 0 && axis.extent % part != 0) --part;
    if (part * length * 4 <= most || part * length < lanes) part = axis.extent;
    if (part == 1) break;
    length *= part;
    if (part < axis.extent) {
      for (int& other : run) other += other > index ? 1 : 0;
      tile.axes[index].extent = part;
      tile.axes.insert(tile.axes.begin() + index + 1,
                       {axis.axis, axis.extent / part, axis.scale * part});
      tile.row_rank += index < tile.row_rank ? 1 : 0;
    }
    run.push_back(index);
    if (part < axis.extent || length >= most) break;
  }
  return run;
}

/// How `operand` moves: in runs of a line if they are aligned, which avoids bank conflicts, and
/// otherwise in long ones, which share fewer lines.
StagePlan stage_for(TilePlan& tile, const Operand& operand, int max_run_bytes) {
  const std::vector<int> whole = adjacent_axes(tile, operand);
  StagePlan stage;
  const int lanes = vector_bytes / operand.size();
  const bool aligned = runs_are_aligned(tile, operand, whole, vector_bytes);
  // Misaligned elements of 4 bytes and more are copied singly, which takes no registers.
  const bool is_wide = !whole.empty() && tile.volume_of(whole) >= lanes &&
                       operand.layout.strides[tile.axes[whole[0]].axis] == operand.size() &&
                       (aligned || (!operand.is_store && operand.size() < 4));
  stage.lanes = is_wide ? lanes : 1;
  const bool on_lines = is_wide && runs_are_aligned(tile, operand, whole, kernels::line_bytes) &&
                        tile.axes[whole[0]].extent * operand.size() % kernels::line_bytes == 0;
  const int most = stage.lanes > 1 ? lanes * (on_lines ? 8 : 64) : 256;
  const int allowed = std::max(max_run_bytes / operand.size(), min_run_vectors * stage.lanes);
  stage.run = cut_run(tile, operand, std::min(most, allowed), stage.lanes);
  stage.mode =
      runs_are_aligned(tile, operand, stage.run, vector_bytes) ? Mode::vector : Mode::shifted;
  if (operand.is_store && stage.mode == Mode::shifted) stage.lanes = 1;
  if (stage.lanes == 1) stage.mode = Mode::scalar;
  for (const std::vector<int>& axes : {tile.across_rows(), tile.row()}) {
    for (const int index : axes) {
      if (!std::ranges::contains(stage.run, index)) stage.across.push_back(index);
    }
  }
  return stage;
}

/// Finds the runs that hold the first `tile.halo` elements past the end of the rows.
void add_halo(StagePlan& stage, const TilePlan& tile) {
  std::int64_t runs_per_step = tile.volume_of(stage.across);
  std::int64_t step = tile.row_length();
  std::int64_t wanted = tile.halo - 2;  // The last element that a row may need.
  stage.halo_runs = 0;
  stage.halo_reach = 1;
  bool needs_all = false;  // Of the inner axes.
  for (int index = tile.row_rank - 1; index >= 0; --index) {
    const std::int64_t extent = tile.axes[index].extent;
    step /= extent;
    if (std::ranges::contains(stage.run, index)) {
      stage.halo_reach += (extent - 1) * step;
      needs_all = needs_all || wanted >= step;
      continue;
    }
    runs_per_step /= extent;
    const std::int64_t last = needs_all ? extent - 1 : wanted / step;
    stage.halo_runs += last * runs_per_step;
    stage.halo_reach += last * step;

    wanted %= step;
  }
  stage.halo_runs += runs_per_step;
}

/// The tile's axes and rows, unless it overlaps its neighbours in more ways than can be skipped.
std::optional<TilePlan> rows_of(const Dims& extents, const Dims& shape, int row_axes) {
  TilePlan tile;
  tile.extents = extents;
  int overlapping_axes = 0;
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    const bool in_row = tile.row_axis < 0 && axis >= shape.size() - row_axes;
    if (in_row || extents[axis] > 1) tile.axes.push_back({axis, extents[axis]});
    if (in_row) {
      ++tile.row_rank;
      if (extents[axis] < shape[axis]) tile.row_axis = axis;
    } else if (shape[axis] % extents[axis] != 0) {
      if (extents[axis] > 1 << (kernels::coordinate_bits - 1)) return std::nullopt;
      ++overlapping_axes;
    }
  }
  if (tile.row_count() > max_rows || overlapping_axes > kernels::coordinate_fields) return {};
  return tile;
}

bool fits_kernel(const TilePlan& tile, int threads) {
  const auto fits = [](const std::vector<int>& axes) { return axes.size() <= kernels::tile_axes; };
  return tile.row_rank <= kernels::tile_axes &&
         std::ssize(tile.axes) - tile.row_rank <= kernels::tile_axes &&
         std::ranges::all_of(tile.stages, [&](const StagePlan& stage) {
           return fits(stage.run) && fits(stage.across) &&
                  tile.volume_of(stage.run) <= std::int64_t{stage.lanes} * threads;
         });
}

std::span<const Operand> staged_operands(const GpuPlan& plan) {
  return std::span(plan.operands)
      .first(std::ranges::count(plan.operands, Mode::staged, &Operand::mode));
}

std::optional<TilePlan> tile_of(const Dims& extents, const GpuPlan& plan, int row_axes,
                                int max_run_bytes) {
  const auto staged = staged_operands(plan);
  std::optional<TilePlan> tile = rows_of(extents, plan.loop.shape(), row_axes);
  if (!tile) return tile;
  // Cutting one run can split an axis of another, so the runs are final only on a second round.
  for (std::size_t axes = 0; axes != tile->axes.size();) {
    axes = tile->axes.size();
    tile->stages.clear();
    for (const Operand& operand : staged) {
      StagePlan stage = stage_for(*tile, operand, max_run_bytes);
      tile->stages.push_back(std::move(stage));
    }
  }
  if (!fits_kernel(*tile, plan.threads)) return std::nullopt;

  const Operand& anchor = first_store(plan.operands);
  tile->skips_overlap = std::ranges::none_of(staged, &Operand::is_store);
  tile->ragged =
      plan.lanes > 1 && !runs_are_aligned(*tile, anchor, tile->row(), plan.lanes * anchor.size());
  return tile;
}

/// Whether the rows end within sectors, and the elements that follow them lie in runs of their own.
bool can_have_halo(const TilePlan& tile, const GpuPlan& plan) {
  const auto follows_rows = [&](int index) { return tile.axes[index].axis == tile.row_axis; };
  return plan.lanes > 1 &&
         !runs_are_aligned(tile, first_store(plan.operands), tile.row(), sector_bytes) &&
         tile.skips_overlap && tile.row_axis >= 0 && !tile.stages.empty() &&
         std::ranges::none_of(tile.stages, [&](const StagePlan& stage) {
           return std::ranges::any_of(stage.run, follows_rows);
         });
}

std::optional<TilePlan> with_halo(const TilePlan& plain, const GpuPlan& plan) {
  if (!can_have_halo(plain, plan)) return std::nullopt;
  TilePlan tile = plain;
  tile.ragged = true;
  tile.halo = std::max(sector_bytes / first_store(plan.operands).size(), plan.lanes);
  for (StagePlan& stage : tile.stages) add_halo(stage, tile);
  return tile;
}

}  // namespace

std::int64_t TilePlan::volume_of(std::span<const int> some) const {
  std::int64_t volume = 1;
  for (const int index : some) volume *= axes[index].extent;
  return volume;
}

std::vector<int> TilePlan::row() const {
  std::vector<int> indices(row_rank);
  std::ranges::iota(indices, 0);
  return indices;
}

std::vector<int> TilePlan::across_rows() const {
  std::vector<int> indices(axes.size() - row_rank);
  std::ranges::iota(indices, row_rank);
  return indices;
}

std::int64_t TilePlan::row_length() const {
  std::int64_t length = 1;
  for (int index = 0; index < row_rank; ++index) length *= axes[index].extent;
  return length;
}

std::int64_t TilePlan::vectors_per_row(int lanes) const {
  const std::int64_t most = halo > 0 ? ceil_div(row_length(), halo) * halo : row_length();
  return std::max<std::int64_t>(most / lanes, 1);
}

std::vector<int> adjacent_axes(const TilePlan& tile, const Operand& operand) {
  std::vector<int> run;
  const Dims fastest = fastest_axes(operand);
  std::int64_t next = fastest.empty() ? 0 : operand.layout.strides[fastest[0]];
  while (true) {
    const auto found = std::ranges::find(tile.axes, next, [&](const TileAxis& axis) {
      return axis.extent > 1 ? stride_along(operand, axis) : 0;
    });
    if (found == tile.axes.end() || next == 0) return run;
    run.push_back(static_cast<int>(found - tile.axes.begin()));
    next *= found->extent;
  }
}

bool runs_are_aligned(const TilePlan& tile, const Operand& operand, std::span<const int> run,
                      int bytes) {
  const auto& [shape, strides, offset] = operand.layout;
  std::int64_t bits = offset | (tile.volume_of(run) * operand.size());
  for (int index = 0; index < std::ssize(tile.axes); ++index) {
    const TileAxis& axis = tile.axes[index];
    if (axis.extent > 1 && !std::ranges::contains(run, index)) bits |= stride_along(operand, axis);
  }
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (tile.extents[axis] == shape[axis]) continue;
    bits |= (strides[axis] * tile.extents[axis]) | (strides[axis] * shape[axis]);
  }
  return bits % bytes == 0;
}

std::vector<TilePlan> candidate_tiles(const GpuPlan& plan, int row_axes, int max_buffer_bytes) {
  const auto staged = staged_operands(plan);
  int staged_bytes = 0;
  for (const Operand& operand : staged) staged_bytes += operand.size();

  const std::vector<Dims> for_anchor = options_for({&first_store(plan.operands), 1});
  const std::vector<Dims> for_staged =
      staged.empty() ? std::vector{for_anchor.front()} : options_for(staged);
  std::vector<TilePlan> tiles;
  for (const Dims& own : for_anchor) {
    for (Dims extents : for_staged) {
      std::ranges::transform(extents, own, extents.begin(), std::ranges::max);
      const std::int64_t volume = element_count(extents);
      if (volume * staged_bytes > max_buffer_bytes) continue;
      // Smaller than this, a tile has no vector for some threads.
      const bool is_tiny =
          volume < std::int64_t{plan.threads} * plan.lanes && extents != plan.loop.shape();
      if (is_tiny || std::ranges::contains(tiles, extents, &TilePlan::extents)) continue;
      std::optional<TilePlan> tile = tile_of(extents, plan, row_axes, max_tile_bytes);
      if (!tile) continue;
      tiles.push_back(*tile);
      if (auto wider = with_halo(*tile, plan)) tiles.push_back(std::move(*wider));
    }
  }
  return tiles;
}

std::optional<TilePlan> with_short_runs(const TilePlan& tile, const GpuPlan& plan, int row_axes,
                                        int max_run_bytes) {
  const std::optional<TilePlan> cut = tile_of(tile.extents, plan, row_axes, max_run_bytes);
  return cut && tile.halo > 0 ? with_halo(*cut, plan) : cut;
}

}  // namespace anystride
