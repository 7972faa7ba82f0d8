#include "cpu/tiling.h"

#include <algorithm>
#include <bit>
#include <span>

#include "cpu/routines.h"

namespace anystride::cpu {
namespace {

/// Fewer elements than this do not repay a call.
constexpr std::int64_t min_line = 256;

/// A tile of operands that agree on the order of the axes stays in L1 while it is staged.
constexpr std::int64_t small_stage_bytes = 16 << 10;
/// One with no stage has up to twice this work, which hides its overhead and is shared out evenly.
constexpr std::int64_t plain_tile_work = 128 << 10;

/// Where they disagree, a tile gives each a run of this many bytes, if its stages then leave most
/// of L2 to the next tile. With 512 KiB of L2, transposes were 8% slower from stages of 288 KiB.
constexpr std::int64_t run_bytes = 1024;
constexpr std::int64_t max_stage_bytes = 144 << 10;

Mode choose_mode(const Access& access, int line_axis, bool is_load) {
  if (access.memory == no_memory) return Mode::staged;
  const Layout& layout = access.layout;
  bool adjacent = true;
  bool constant = is_load;
  std::int64_t dense_stride = size_of(access.dtype);
  for (int axis = layout.rank() - 1; axis >= line_axis; --axis) {
    if (layout.shape[axis] == 1) continue;
    adjacent = adjacent && layout.strides[axis] == dense_stride;
    constant = constant && layout.strides[axis] == 0;
    dense_stride *= layout.shape[axis];
  }
  if (constant) return Mode::uniform;
  return adjacent ? Mode::direct : Mode::staged;
}

/// As `Tiling::element_work`, with lines from `line_axis`.
std::int64_t element_work(const Loop& loop, int line_axis) {
  std::int64_t work = 0;
  for (const auto* accesses : {&loop.loads, &loop.stores}) {
    for (const Access& access : *accesses) {
      const Mode mode = choose_mode(access, line_axis, accesses == &loop.loads);
      work += size_of(access.dtype) * (mode == Mode::staged ? 3 : 1);
    }
  }
  for (const Instruction& instruction : loop.code) {
    if (instruction.step == Step::cast) work += 2;
    if (instruction.step == Step::op) work += info(instruction.op).cost;
  }
  return work;
}

/// Short rows are either computed where they lie, in whole pieces, or staged to make one long line.
int choose_line_axis(const Loop& loop) {
  const Dims& shape = loop.shape();
  const int inner = shape.size() - 1;
  int axis = inner;
  for (std::int64_t length = shape[axis]; axis > 0 && length < min_line;) length *= shape[--axis];
  if (axis != inner - 1) return axis;

  int piece = 0;
  for (const Instruction& instruction : loop.code) {
    piece = std::max(piece, piece_for(size_of(instruction.dtype)));
    // Narrow floats are converted by chains.
    if (instruction.step == Step::cast && is_narrow_float(instruction.dtype)) piece = granule;
  }
  const std::int64_t row = shape[inner];
  const std::int64_t computed = ceil_div(row, piece) * piece;
  const bool stays =
      row >= piece && computed * element_work(loop, inner) < row * element_work(loop, axis);
  return stays ? inner : axis;
}

/// The axes along which an operand moves, from its smallest stride to its largest.
Dims fastest_first(const Layout& layout) {
  Dims axes;
  for (const std::int64_t axis : axes_by_stride(layout.strides)) {
    if (layout.strides[axis] != 0) axes.insert(0, axis);
  }
  return axes;
}

/// Whether the loop's own order would leave an operand's run before it is `count` elements long.
bool crosses(const Layout& layout, std::int64_t count) {
  const Dims own_order = fastest_first(layout);
  for (int k = 0; k < own_order.size() && count > 1; ++k) {
    // The loop takes the last axes first.
    if (own_order[k] != std::ranges::max(std::span(own_order).subspan(k))) return true;
    count = ceil_div(count, layout.shape[own_order[k]]);
  }
  return false;
}

/// Extends `tile` until `axes`, taken in order, span `count` elements.
void cover(Dims& tile, const Dims& shape, const Dims& axes, std::int64_t count) {
  for (const std::int64_t axis : axes) {
    // A short remainder would be a tile of its own, with all of a tile's overhead.
    const bool whole = shape[axis] <= count + count / 4;
    const std::int64_t wanted = count > granule ? count / granule * granule : count;
    tile[axis] = std::max(tile[axis], whole ? shape[axis] : wanted);
    if (!whole) return;
    count = ceil_div(count, shape[axis]);
  }
}

/// Extends `smallest` to give runs to the store, whose order is the loop's, and to the operands
/// that cross it. While the stages are too large, the two kinds of run take turns to halve.
Dims crossed_tile(const Dims& smallest, const Access& store,
                  std::span<const Access* const> crossing, std::int64_t staged_size) {
  for (std::int64_t stored_run = run_bytes, crossing_run = run_bytes; stored_run > 0;
       (crossing_run == stored_run ? crossing_run : stored_run) /= 2) {
    Dims tile = smallest;
    const auto give_run = [&](const Access& access, std::int64_t bytes) {
      const std::int64_t count = ceil_div(bytes, size_of(access.dtype));
      cover(tile, access.layout.shape, fastest_first(access.layout), count);
    };
    give_run(store, stored_run);
    for (const Access* access : crossing) give_run(*access, crossing_run);
    if (element_count(tile) * staged_size <= max_stage_bytes) return tile;
  }
  return smallest;
}

/// Extends `tile` in the loop's order, to at most `count` elements.
void enlarge(Dims& tile, const Dims& shape, std::int64_t count) {
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    std::int64_t extent = count / (element_count(tile) / tile[axis]);
    if (extent < shape[axis] && extent > 4 * granule) extent -= extent % granule;
    tile[axis] = std::clamp(extent, tile[axis], shape[axis]);
    if (tile[axis] < shape[axis]) return;
  }
}

/// Equal tiles, as many as some power of two if they are few, so that threads finish together.
void split_evenly(Dims& tile, const Dims& shape, std::int64_t element_work) {
  const auto wanted =
      static_cast<std::uint64_t>(element_count(shape) / ceil_div(plain_tile_work, element_work));
  auto parts = static_cast<std::int64_t>(std::bit_floor(wanted | 1));
  tile = shape;
  for (int axis = 0; axis < shape.size() && parts > 1; ++axis) {
    tile[axis] = ceil_div(shape[axis], parts);
    if (axis == shape.size() - 1)
      tile[axis] = std::min(ceil_div(tile[axis], granule) * granule, shape[axis]);
    parts = tile[axis] == 1 ? ceil_div(parts, shape[axis]) : 1;
  }
}

}  // namespace

std::int64_t Tiling::line_length() const {
  std::int64_t length = 1;
  for (int axis = line_axis; axis < tile.size(); ++axis) length *= tile[axis];
  return length;
}

Layout Tiling::stage(int element_size) const {
  Layout layout = row_major_layout(tile, element_size);
  std::int64_t stride = line_length() * element_size;
  for (int axis = line_axis - 1; axis >= 0; --axis) {
    // An odd number of cache lines apart, lines fall in all of the cache's sets.
    if (stride >= 4 * cache_line) stride = ceil_div(stride, cache_line) * cache_line | cache_line;
    layout.strides[axis] = stride;
    stride *= tile[axis];
  }
  return layout;
}

std::int64_t Tiling::stage_bytes(int element_size) const {
  const std::int64_t end =
      span_of(stage(element_size), element_size).end + max_piece * element_size;
  return ceil_div(end, cache_line) * cache_line;
}

Tiling choose_tiling(const Loop& loop) {
  const Dims& shape = loop.shape();
  Tiling tiling;
  tiling.line_axis = choose_line_axis(loop);
  tiling.element_work = element_work(loop, tiling.line_axis);

  std::vector<const Access*> crossing;
  std::int64_t staged_size = 0;
  const auto classify = [&](const Access& access, bool is_load) {
    const Mode mode = choose_mode(access, tiling.line_axis, is_load);
    const int size = size_of(access.dtype);
    if (mode == Mode::staged) staged_size += size;
    if (access.memory != no_memory && mode != Mode::uniform &&
        crosses(access.layout, run_bytes / size)) {
      crossing.push_back(&access);
    }
    return mode;
  };
  for (const Access& load : loop.loads) tiling.loads.push_back(classify(load, true));
  for (const Access& store : loop.stores) tiling.stores.push_back(classify(store, false));

  tiling.is_crossed = !crossing.empty();
  tiling.tile = shape;
  std::fill_n(tiling.tile.begin(), tiling.line_axis + 1, 1);
  if (!crossing.empty()) {
    tiling.tile = crossed_tile(tiling.tile, loop.stores.front(), crossing, staged_size);
  }
  if (staged_size > 0) {
    enlarge(tiling.tile, shape, std::max(small_stage_bytes / staged_size, min_line));
  } else if (crossing.empty()) {
    split_evenly(tiling.tile, shape, tiling.element_work);
    std::copy(shape.begin() + tiling.line_axis + 1, shape.end(),
              tiling.tile.begin() + tiling.line_axis + 1);
  } else {
    enlarge(tiling.tile, shape, plain_tile_work / tiling.element_work);
  }
  for (int axis = 0; axis < tiling.line_axis; ++axis) {
    if (tiling.tile[axis] > 1) tiling.row_axis = axis;
  }
  return tiling;
}

}  // namespace anystride::cpu
