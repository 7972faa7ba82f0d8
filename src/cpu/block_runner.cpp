#include "cpu/block_runner.h"

#include <algorithm>
#include <utility>

namespace anystride::cpu {
namespace {

/// A vector that straddles cache lines is slow and cannot stream. So the ragged ends of a row of
/// more bytes than this become blocks of their own.
constexpr std::int64_t long_row = 16 << 10;
constexpr std::int64_t long_streamed_row = max_block_bytes;
/// No load starts while a register is streamed out. Twice this many bytes took 30% longer.
constexpr std::int64_t max_burst = 1024;

Address address_of(const Cursor& cursor, std::int64_t row, std::int64_t column) {
  return cursor.plane + row * cursor.pitch + column * cursor.size;
}

bool rows_start_lines(Address first, std::int64_t pitch, std::int64_t rows) {
  return (first | (rows > 1 ? pitch : 0)) % cache_line == 0;
}

}  // namespace

BlockRunner::BlockRunner(const Schedule& schedule, Address scratch, std::span<Cursor> cursors,
                         std::span<Place> places, std::span<const ScalarBits> scalars)
    : schedule_(schedule),
      program_(schedule.program),
      scratch_(scratch),
      loads_(cursors.first(schedule.load_count)),
      stores_(cursors.subspan(schedule.load_count)),
      places_(places) {
  for (std::size_t value = 0; value < places.size(); ++value) {
    places[value] = program_.values[value].home;
    places[value].first += scratch;
  }
  for (const Call& call : program_.calls) {
    if (call.table) places[call.values[2]] = {reinterpret_cast<Address>(call.table->data())};
  }
  for (std::size_t k = 0; k < schedule.scalars.size(); ++k) {
    places[loads_.size() + k] = {reinterpret_cast<Address>(&scalars[schedule.scalars[k]])};
  }
}

void BlockRunner::run(Extent plane) {
  const Cursor& store = stores_[0];
  const std::int64_t row_bytes = plane.columns * store.size;
  const bool aligns = store.streams ? row_bytes > long_streamed_row
                                    : row_bytes > long_row &&
                                          !rows_start_lines(store.plane, store.pitch, plane.rows);
  // In place, an overlapping piece would read what had been written.
  const bool trims = aligns || (store.in_place && stores_.size() == 1);
  Extent block = program_.block;
  if (program_.is_single_pass && !schedule_.streams) block = {program_.pass_rows, plane.columns};
  if (aligns) block.rows = 1;
  if (aligns && store.streams && !program_.values[program_.results[0]].may_stream) {
    block.columns = std::min(block.columns, max_burst / store.size);
  }

  for (std::int64_t row = 0; row < plane.rows; row += block.rows) {
    const std::int64_t rows = std::min(block.rows, plane.rows - row);
    // A part of a cache line cannot stream, and waiting for it would hold up the stores behind it.
    const Address last = address_of(store, row + rows - 1, plane.columns);
    if (store.streams && last % cache_line != 0)
      __builtin_prefetch(reinterpret_cast<void*>(last), 1);
    refresh_uniforms(row, rows);
    std::int64_t at = aligns ? (-address_of(store, row, 0) & (cache_line - 1)) / store.size : 0;
    const std::int64_t end =
        plane.columns - (trims ? (plane.columns - at) & (program_.piece - 1) : 0);
    if (at > 0) run_block(row, 0, {rows, at});
    for (; at < end; at += block.columns)
      run_block(row, at, {rows, std::min(block.columns, end - at)});
    if (end < plane.columns) run_block(row, end, {rows, plane.columns - end});
  }
}

void BlockRunner::refresh_uniforms(std::int64_t row, std::int64_t rows) {
  UniformMask changed = rows > fresh_rows_ ? ~UniformMask{0} : 0;
  for (std::size_t k = 0; k < loads_.size(); ++k) {
    if (!loads_[k].uniform) continue;
    const Address first = address_of(loads_[k], row, 0);
    if (std::exchange(places_[k].first, first) != first) changed |= uniform_bit(k);
    places_[k].pitch = loads_[k].pitch;
  }
  if (changed == 0) return;
  fresh_rows_ = rows;
  for (const Call& call : program_.uniform_calls) {
    if ((call.depends_on & changed) == 0) continue;
    const Place& to = places_[call.values[0]];
    const Place& from = places_[call.values[1]];
    const Value& result = program_.values[call.values[0]];
    const BoxAxis down{to.pitch == 0 ? 1 : rows, from.pitch, to.pitch};
    if (call.move == nullptr) {
      run_call(call, {1, (rows + call.map.piece - 1) & -call.map.piece});
    } else if (result.form == Form::column) {
      call.move(to.first, from.first, {{}, {}, down});
    } else {
      call.move(to.first, from.first, {{}, down, {program_.piece, 0, result.size}});
    }
  }
}

void BlockRunner::run_block(std::int64_t row, std::int64_t column, Extent extent) {
  const bool is_padded = extent.columns < program_.piece;
  for (std::size_t k = 0; k < loads_.size(); ++k) {
    Cursor& load = loads_[k];
    if (load.uniform) continue;
    load.prefetcher.step();
    Place& place = places_[k];
    place.first = address_of(load, row, column);
    place.pitch = load.pitch;
    place.ahead = load.ahead;
    if (!is_padded) continue;
    const Address highest = place.first + std::max<std::int64_t>((extent.rows - 1) * load.pitch, 0);
    if (highest + program_.piece * load.size <= load.end) continue;
    const Place source{std::exchange(place.first, home(k)),
                       std::exchange(place.pitch, program_.piece * load.size), load.size};
    copy(place, source, extent, false);
  }
  for (std::size_t k = 0; k < stores_.size(); ++k) {
    place_result(k, address_of(stores_[k], row, column), extent);
  }
  for (const Call& call : program_.calls) {
    run_call(call, {extent.rows, is_padded ? program_.piece : extent.columns});
  }
  for (std::size_t k = 0; k < stores_.size(); ++k) {
    const Cursor& store = stores_[k];
    const Place& result = places_[program_.results[k]];
    const Address target = address_of(store, row, column);
    if (result.first != target) copy({target, store.pitch}, result, extent, store.streams);
  }
}

/// A result goes straight to its target if it can, and otherwise to its register.
void BlockRunner::place_result(std::size_t store, Address target, Extent extent) {
  const Cursor& cursor = stores_[store];
  const int value = program_.results[store];
  const bool streams = cursor.streams && program_.values[value].may_stream &&
                       (extent.columns & (program_.piece - 1)) == 0 &&
                       rows_start_lines(target, cursor.pitch, extent.rows);
  const bool streams_later = cursor.streams && !streams;
  // Among several stores, one in place may come before the last read of its load.
  const bool waits = cursor.in_place && stores_.size() > 1;
  Place& place = places_[value];
  const bool is_direct = extent.columns >= program_.piece && !streams_later && !waits;
  place.first = is_direct ? target : home(value);
  place.pitch = is_direct ? cursor.pitch : std::max(extent.columns, program_.piece) * cursor.size;
  place.streams = is_direct && streams;
}

void BlockRunner::run_call(const Call& call, Extent extent) const {
  if (call.is_chain()) {
    call.chain->run(places_.data(), call.links.data(), extent);
  } else {
    call.map.run(places_.data(), call.values.data(), extent);
  }
}

void BlockRunner::copy(const Place& to, const Place& from, Extent extent, bool streams) const {
  std::int64_t bytes = extent.columns * from.stride;
  if (to.pitch == bytes && from.pitch == bytes) bytes *= std::exchange(extent.rows, 1);
  const Move move = streams && bytes > cache_line ? schedule_.stream_rows : schedule_.copy_rows;
  move(to.first, from.first, {{}, {extent.rows, from.pitch, to.pitch}, {bytes, 1, 1}});
}

}  // namespace anystride::cpu
