#include "plan/tile_shape.h"

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <numeric>

namespace anystride {
namespace {

double knob(const char* name, double fallback) {  // TEMPORARY
  const char* value = std::getenv(name);
  return value != nullptr ? std::atof(value) : fallback;
}

constexpr int max_buffer_bytes = 36 * 1024;
constexpr int preferred_run_vectors = 32;

std::span<const Operand> staged_of(const TileRequest& request) {
  return request.operands.first(std::ranges::count(request.operands, Mode::staged, &Operand::mode));
}

/// The axes on which `operand` moves, fastest first.
Dims fastest_axes(const Operand& operand) {
  Dims axes;
  for (const std::int64_t axis : axes_by_stride(operand.layout.strides)) {
    if (operand.layout.strides[axis] != 0) axes.insert(0, axis);
  }
  return axes;
}

/// The extents of a tile that covers about `bytes` of `operand`'s fastest axes.
Dims covering(const Operand& operand, std::int64_t bytes) {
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
    std::int64_t unit = 32 / std::gcd<std::int64_t>(32, covered);
    if (unit > even) unit = std::max<std::int64_t>(unit / 2, 1);
    if (unit > even) unit = 1;
    if (even > 64) unit = std::max<std::int64_t>(unit, even > 512 ? 128 : 8);
    extents[axis] = std::min(ceil_div(even, unit) * unit, shape[axis]);
    break;
  }
  return extents;
}

/// The covering extents for each length of run worth trying, without repeats.
std::vector<Dims> options_for(std::span<const Operand> operands) {
  std::vector<Dims> options;
  for (std::int64_t power = 16; power <= max_buffer_bytes; power *= 2) {
    for (const std::int64_t bytes : {power, power * 3 / 2}) {
      Dims extents = covering(operands.front(), bytes);
      for (const Operand& other : operands.subspan(1)) {
        std::ranges::transform(extents, covering(other, bytes), extents.begin(), std::ranges::max);
      }
      if (options.empty() || options.back() != extents) options.push_back(extents);
    }
  }
  return options;
}

/// The tile's axes that continue one another in `operand`'s memory, innermost first.
std::vector<int> adjacent_axes(const TilePlan& tile, const Operand& operand) {
  std::vector<int> run;
  const Dims fastest = fastest_axes(operand);
  std::int64_t next = fastest.empty() ? 0 : operand.layout.strides[fastest[0]];
  while (true) {
    const auto found = std::ranges::find(tile.axes, next, [&](const TileAxis& axis) {
      return operand.layout.strides[axis.axis] * axis.scale;
    });
    if (found == tile.axes.end() || next == 0) return run;
    run.push_back(static_cast<int>(found - tile.axes.begin()));
    next *= found->extent;
  }
}

int stage_lanes(const TilePlan& tile, const Operand& operand) {
  const std::vector<int> run = adjacent_axes(tile, operand);
  const int lanes = vector_bytes / operand.size();
  if (run.empty() || volume_of(tile, run) < lanes) return 1;
  if (operand.layout.strides[tile.axes[run[0]].axis] != operand.size()) return 1;
  return operand.is_store && !runs_are_aligned(tile, operand, run, vector_bytes) ? 1 : lanes;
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
      const auto renumber = [&](int& other) { other += other > index ? 1 : 0; };
      std::ranges::for_each(run, renumber);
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

std::optional<TilePlan> tile_of(const Dims& extents, const TileRequest& request) {
  const Dims& shape = request.operands.front().layout.shape;
  TilePlan tile;
  tile.extents = extents;
  bool in_row = true;
  int overlapping_axes = 0;
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    in_row = in_row && axis >= shape.size() - request.row_axes && extents[axis] > 1;
    if (extents[axis] == 1) continue;
    tile.axes.push_back({axis, extents[axis]});
    if (in_row) {
      ++tile.row_rank;
    } else if (shape[axis] % extents[axis] != 0) {
      if (extents[axis] > 1 << (kernels::coordinate_bits - 1)) return std::nullopt;
      ++overlapping_axes;
    }
    in_row = in_row && extents[axis] == shape[axis];
  }
  if (tile.row_rank == 0 || overlapping_axes > kernels::coordinate_fields) return std::nullopt;

  // Cutting one run can split an axis of another, so the runs are final only on a second round.
  for (std::size_t axes = 0; axes != tile.axes.size();) {
    axes = tile.axes.size();
    tile.stages.clear();
    for (const Operand& operand : staged_of(request)) {
      StagePlan stage;
      stage.lanes = stage_lanes(tile, operand);
      stage.run =
          cut_run(tile, operand, std::int64_t{stage.lanes} * preferred_run_vectors, stage.lanes);
      tile.stages.push_back(stage);
    }
  }
  const auto too_many = [](std::ptrdiff_t axes) { return axes > kernels::tile_axes; };
  if (too_many(tile.row_rank) || too_many(std::ssize(tile.axes) - tile.row_rank)) return {};
  for (const StagePlan& stage : tile.stages) {
    if (too_many(std::ssize(stage.run)) ||
        too_many(std::ssize(tile.axes) - std::ssize(stage.run)) ||
        volume_of(tile, stage.run) > std::int64_t{stage.lanes} * request.threads) {
      return std::nullopt;
    }
  }
  return tile;
}

/// Time, as a multiple of the time to stream the operands' bytes.
double cost_of(const TilePlan& tile, const TileRequest& request) {
  static const double run_cost = knob("AX_RUN", 12);
  static const double ragged_cost = knob("AX_RAGGED", 32);
  static const double tile_cost = knob("AX_TILE", 1500);
  static const double idle_cost = knob("AX_IDLE", 0.08);
  static const double size_cost = knob("AX_SIZE", 1.5e-6);
  const Operand& anchor = first_store(request.operands);
  const Dims& shape = anchor.layout.shape;
  const auto volume = static_cast<double>(element_count(tile.extents));
  double tiles = 1;
  for (int axis = 0; axis < shape.size(); ++axis) {
    tiles *= static_cast<double>(ceil_div(shape[axis], tile.extents[axis]));
  }

  // Each run costs some bytes more than its own: a DRAM page, and shared sectors if it is ragged.
  double bytes = 0;
  double extra = knob("AX_TILE", tile_cost);
  for (const Operand& operand : request.operands) {
    if (!operand.is_large() && !operand.is_store) continue;
    bytes += volume * operand.size();
    const std::vector<int> run = adjacent_axes(tile, operand);
    const double penalty =
        runs_are_aligned(tile, operand, run, 32)
            ? knob("AX_RUN", run_cost)
            : knob("AX_RAGGED", ragged_cost) * (operand.is_store ? knob("AX_STORE", 1.5) : 1);
    extra += volume / static_cast<double>(volume_of(tile, run)) * penalty;
  }

  // Threads that idle in a pass cost issue slots and loads in flight.
  const auto idle = [&](std::int64_t length, std::int64_t lanes, std::int64_t passes) {
    return static_cast<double>(passes * request.threads * lanes) / static_cast<double>(length) - 1;
  };
  const std::int64_t count = element_count(tile.extents);
  const std::int64_t row = row_length(tile);
  const std::int64_t slots = count / row * ceil_div(row, request.lanes);
  double idling = idle(count, request.lanes, ceil_div(slots, request.threads));
  for (const StagePlan& stage : tile.stages) {
    const std::int64_t length = volume_of(tile, stage.run);
    const std::int64_t runs_per_pass = request.threads / ceil_div(length, stage.lanes);
    idling += idle(count, stage.lanes, ceil_div(count / length, runs_per_pass));
  }

  const double overlap = tiles * volume / static_cast<double>(element_count(shape));
  // The last blocks run on a GPU that is part empty.
  const double drain = 2.0 * request.multiprocessors / tiles;
  return (1 + extra / bytes + knob("AX_IDLE", idle_cost) * idling +
          knob("AX_SIZE", size_cost) * bytes) *
             (1 + (overlap - 1) / 2) +
         drain;
}

}  // namespace

std::int64_t volume_of(const TilePlan& tile, std::span<const int> axes) {
  std::int64_t volume = 1;
  for (const int index : axes) volume *= tile.axes[index].extent;
  return volume;
}

std::int64_t row_length(const TilePlan& tile) {
  std::int64_t length = 1;
  for (int index = 0; index < tile.row_rank; ++index) length *= tile.axes[index].extent;
  return length;
}

bool runs_are_aligned(const TilePlan& tile, const Operand& operand, std::span<const int> run,
                      int bytes) {
  const auto& [shape, strides, offset] = operand.layout;
  std::int64_t bits = offset | (volume_of(tile, run) * operand.size());
  for (int index = 0; index < std::ssize(tile.axes); ++index) {
    const TileAxis& axis = tile.axes[index];
    if (std::ranges::count(run, index) == 0) bits |= strides[axis.axis] * axis.scale;
  }
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (tile.extents[axis] == shape[axis]) continue;
    bits |= (strides[axis] * tile.extents[axis]) | (strides[axis] * shape[axis]);
  }
  return bits % bytes == 0;
}

std::optional<TilePlan> choose_tile(const TileRequest& request) {
  const std::span<const Operand> staged = staged_of(request);
  const Operand& anchor = first_store(request.operands);
  int staged_bytes = 0;
  for (const Operand& operand : staged) staged_bytes += operand.size();

  const std::vector<Dims> for_anchor = options_for({&anchor, 1});
  const std::vector<Dims> for_staged =
      staged.empty() ? std::vector{for_anchor.front()} : options_for(staged);
  std::optional<TilePlan> best;
  double least = std::numeric_limits<double>::infinity();
  for (const Dims& own : for_anchor) {
    for (Dims extents : for_staged) {
      std::ranges::transform(extents, own, extents.begin(), std::ranges::max);
      if (element_count(extents) * staged_bytes > knob("AX_BUFFER", max_buffer_bytes)) break;
      std::optional<TilePlan> tile = tile_of(extents, request);
      const double cost = tile ? cost_of(*tile, request) : least;
      if (cost < least) {
        least = cost;
        best = std::move(tile);
      }
    }
  }
  return best;
}

}  // namespace anystride
