#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "anystride/dtype.h"
#include "anystride/op.h"

// The inner loops. Their source, in simd/, is built once for each instruction set.

namespace anystride::cpu {

/// An integer, so that stepping past either end of an array is defined. Need not be aligned.
using Address = std::intptr_t;

inline constexpr int cache_line = 64;

/// Arithmetic takes a piece of a row at a time: a cache line of its narrowest type, and so a whole
/// number of vectors on any instruction set. The last piece of a ragged row overlaps the one
/// before.
constexpr int piece_for(int element_size) {
  return element_size < 8 ? cache_line / element_size : 8;
}

/// The longest piece of a map, in elements. Every other divides it.
inline constexpr int granule = piece_for(1);
/// That of a chain.
inline constexpr int max_piece = 2 * granule;

/// The elements that one call computes. There must be a piece of columns or more.
struct Extent {
  std::int64_t rows;
  std::int64_t columns;
};

/// Where a value's elements are.
struct Place {
  Address first = 0;
  std::int64_t pitch = 0;  ///< From one row to the next.
  /// An element's size, or 0 to read a row's first piece in place of all the others.
  std::int64_t stride = 0;
  /// Whether to write past the caches. Each piece must then start a cache line.
  bool streams = false;
  /// Reading a cache line also prefetches the one so many bytes on.
  std::int64_t ahead = 0;
};

/// result = f(operands...), where `values` numbers the result's place and then the operands'. The
/// result may be an operand of its own size unless rows are ragged. A bool operand is true if its
/// byte is not zero.
struct Map {
  void (*run)(const Place* places, const int* values, Extent extent) = nullptr;
  int piece = 0;
};

/// These ops have maps on float16 and bfloat16 too.
constexpr bool changes_only_sign(Op op) {
  return op == Op::neg || op == Op::abs || op == Op::copysign;
}

/// One step of a chain. Only the chain's own routines know its type.
using Handler = void (*)();

struct Link {
  Handler handler = nullptr;
  std::array<int, max_arity - 1> values{-1, -1, -1};  ///< Those that it reads or writes.
  bool writes = false;
};

/// A value that a link reads. A uniform one is float32, and constant along a row.
struct Other {
  DType dtype = DType::float32;
  bool is_uniform = false;
};

/// A chain takes a piece at a time through several steps of float32 arithmetic, holding it in an
/// accumulator made of vector registers. It converts as it reads and writes, so common expressions
/// take one pass, in which loads, arithmetic and stores overlap. A handler that is lacking is null.
struct Chains {
  Handler (*load)(Other other);
  /// The accumulator is the first operand or, if it `swaps` with `other`, the second. Beyond two
  /// operands, all the others are uniform.
  Handler (*apply)(Op op, Other other, bool swaps);
  /// Empties the accumulator.
  Handler (*store)(DType dtype);
  /// Stores float32, and goes on.
  Handler (*keep)();
  /// Follows `links` up to one with no handler.
  void (*run)(const Place* places, const Link* links, Extent extent);
  int piece;
};

struct BoxAxis {
  std::int64_t extent = 1;
  std::int64_t from = 0;  ///< The source's stride, in bytes.
  std::int64_t to = 0;    ///< The destination's.
};

struct Box {
  BoxAxis planes;
  BoxAxis rows;
  BoxAxis columns;
};

/// Copies a box of elements between arrays that share no byte, and touches no other byte.
using Move = void (*)(Address to, Address from, const Box& box);

/// What a `Move` assumes. All but the first two take the destination's columns to be adjacent.
enum class Pattern : std::uint8_t {
  strided,        ///< Nothing.
  offsets,        ///< Writes each source element's address, as int64, and reads nothing.
  rows,           ///< The source's columns are adjacent too.
  streamed_rows,  ///< The same, written past the caches.
  fill,           ///< The source is constant along a row.
  reverse,        ///< The source's columns are adjacent and descend.
  pick,           ///< The source's columns are `group` elements apart.
  transpose,      ///< The source's rows are adjacent.
  split,          ///< The same, with `group` rows and no gaps in the source: HWC to CHW.
  weave,  ///< There are `group` columns, no gaps in the destination, and adjacent source rows.
};

inline constexpr int max_group = 4;

/// Weights are packed in banks of one filter or of this many.
inline constexpr int correlated_filters = 16;
/// A correlation into planes computes the filters of such a bank in multiples of this,
inline constexpr int planar_filters = 4;
/// and one that interleaves the filters' sums, in multiples of this.
inline constexpr int interleaved_filters = 8;
/// Either may run fewer than this many positions past the last.
inline constexpr int correlated_positions = 48;

/// Cache lines that will be wanted soon.
struct Upcoming {
  Address base = 0;
  const std::int64_t* lines = nullptr;
  std::int64_t count = 0;
};

/// sums[filter][position] = bias[filter] + the sum over the taps of
/// weights[bank][tap][filter] * (input + offsets[tap])[position], all in float32 or int32.
/// Banks of one filter whose sums interleave are depthwise: each filter reads its own one of the
/// input's interleaved channels, the weights are [tap][filter], and the filters fill a vector.
struct Correlation {
  Address sums;
  std::int64_t sum_pitch;  ///< Between filters' planes or, if those interleave, between positions.
  Address input;
  std::int64_t input_pitch;  ///< Between positions, which must be adjacent for sums in planes.
  const std::int64_t* offsets;
  std::int64_t taps;
  Address weights;
  Address bias;
  std::int64_t bank_filters;
  std::int64_t filters;
  std::int64_t positions;
  Upcoming upcoming[2];
};

using Correlate = void (*)(const Correlation& work);

struct Routines {
  const char* name;
  int vector_bytes;
  /// On operands of `dtype`, as `Step::op` describes.
  Map (*op)(Op op, DType dtype);
  /// Empty if the cast loses nothing by passing through float32, and must.
  Map (*cast)(DType from, DType to);
  /// out[i] = b[a[i]], where `b` is a table. Indices are 1 or 2 bytes, and entries at most 8.
  Map (*lookup)(int index_size, int entry_size);
  /// Null if the instruction set has too few registers.
  const Chains* (*chains)(std::int64_t row_length);
  Move (*move)(Pattern pattern, int element_size, int group);
  /// Comes between writing past the caches and another thread's reading.
  void (*fence)();
  Correlate (*correlate)(DType dtype, int bank_filters, bool interleaves);
};

}  // namespace anystride::cpu
