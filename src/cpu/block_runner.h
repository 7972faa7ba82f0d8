#pragma once

#include <cstdint>
#include <span>

#include "cpu/prefetch.h"
#include "cpu/schedule.h"

namespace anystride::cpu {

/// Where a thread stands in one operand.
struct Cursor {
  Address base = 0;
  Address tile = 0;
  Address plane = 0;  ///< In the operand or its stage.
  Address end = 0;    ///< A load may be padded up to here.
  Address held = 0;   ///< What its stage was last filled from.
  std::int64_t pitch = 0;
  std::int64_t ahead = 0;  ///< As in `Place`.
  Prefetcher prefetcher{};
  int size = 0;
  bool uniform = false;
  bool in_place = false;  ///< A direct store has the bytes of a load.
  bool streams = false;   ///< A direct store bypasses the caches.
};

/// Runs a schedule's program over the lines at its cursors, a block at a time.
class BlockRunner {
 public:
  /// `cursors` are the loads', then the stores'. `places` has room for each value.
  BlockRunner(const Schedule& schedule, Address scratch, std::span<Cursor> cursors,
              std::span<Place> places, std::span<const ScalarBits> scalars);

  void run(Extent plane);

 private:
  Address home(std::size_t value) const { return scratch_ + program_.values[value].home.first; }
  void refresh_uniforms(std::int64_t row, std::int64_t rows);
  void run_block(std::int64_t row, std::int64_t column, Extent extent);
  void place_result(std::size_t store, Address target, Extent extent);
  void run_call(const Call& call, Extent extent) const;
  void copy(const Place& to, const Place& from, Extent extent, bool streams) const;

  const Schedule& schedule_;
  const BlockProgram& program_;
  Address scratch_;
  std::span<Cursor> loads_;
  std::span<Cursor> stores_;
  std::span<Place> places_;      ///< Of each value, for the block at hand.
  std::int64_t fresh_rows_ = 0;  ///< So many rows of the uniform values are up to date.
};

}  // namespace anystride::cpu
