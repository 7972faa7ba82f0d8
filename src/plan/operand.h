#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "anystride/options.h"
#include "expr/program.h"
#include "kernels/modes.h"

namespace anystride {

using kernels::Mode;

/// The widest access that a kernel makes. Addresses modulo this belong to a plan's key.
inline constexpr int vector_bytes = 16;

/// What a GPU kernel moves as one: an access, or several whose elements interleave.
struct Operand {
  int memory = 0;
  DType dtype{};
  bool is_store = false;
  /// For each of the adjacent elements at an index, its load or store in the loop, or -1.
  std::vector<int> slots;
  std::int64_t base = 0;  ///< From the memory's address to an aligned one, below every element.
  Layout layout;          ///< From `base`.
  Mode mode = Mode::scalar;
  bool is_flat = false;         ///< Its offset is a multiple of the index that the kernel walks.
  bool is_nontemporal = false;  ///< Its vectors are not worth keeping in a cache.

  int size() const { return size_of(dtype); }
  int width() const { return static_cast<int>(slots.size()); }
  std::int64_t step() const { return layout.strides.back(); }
  bool is_adjacent() const;
  Span bounds() const;
  std::int64_t bytes() const { return distinct_bytes(layout, size() * width()); }

  /// Too large to live in L1, where any order of access is cheap.
  bool is_large() const;

  /// Whether the innermost `axes` axes are one evenly spaced run.
  bool is_flat_over(int axes) const;

  /// Whether the loop leaves runs of under `run_bytes` for far ones, and comes back later.
  bool is_out_of_order(std::int64_t run_bytes) const;

  /// The mode for vectors of `lanes` within a run, whose starts are aligned or not.
  Mode mode_in_run(int lanes, bool aligned) const;

  /// Bytes that each access of such a vector moves.
  int access_bytes(int lanes) const { return kernels::access_size(lanes * width() * size()); }
};

/// The loads and then the stores. `misalignments` is indexed by memory.
std::vector<Operand> make_operands(const Loop& loop, std::span<const int> misalignments,
                                   bool interleave);

/// The one whose order the loop follows.
const Operand& first_store(std::span<const Operand> operands);

/// Whether indices or offsets need 64 bits.
bool needs_wide_index(std::span<const Operand> operands);

/// Elements a vector.
int choose_lanes(const Loop& loop, std::span<const Operand> operands, const Tuning& tuning);

/// Vectors a thread, once the operands have their modes.
int choose_steps(const Loop& loop, std::span<const Operand> operands, int lanes,
                 const Tuning& tuning);

}  // namespace anystride
