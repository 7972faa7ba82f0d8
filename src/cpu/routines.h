#pragma once

#include <cstddef>
#include <cstdint>

#include "anystride/dtype.h"
#include "anystride/op.h"

// The inner loops. Their source, in simd/, is built once for each instruction set.

namespace anystride::cpu {

/// An integer, so that stepping past either end of an array is defined. Need not be aligned.
using Address = std::intptr_t;

inline constexpr int cache_line = 64;

/// Arithmetic runs over multiples of this many elements: a whole number of vectors of any type. No
/// element is left to a scalar loop, whose math functions would give other bits.
inline constexpr int granule = 64;

/// out[i] = f(a[i], b[i], c[i], d[i]). `out` may be an operand of its own element size. A bool
/// operand is true if its byte is not zero.
using Map = void (*)(Address out, Address a, Address b, Address c, Address d,
                     std::int64_t granules);

/// A chain takes one granule at a time through several steps of float32 arithmetic, holding it in
/// an accumulator made of vector registers. It converts as it reads and writes, so common
/// expressions take one pass, in which loads, arithmetic and stores overlap.
enum class Action : std::uint8_t { load, add, sub, sub_from, mul, div, neg, relu, store, stream };

struct Link {
  int code;   ///< An action, and the dtype of its value.
  int value;  ///< Unused by `neg` and `relu`. To `stream`, it must start a cache line.
};

constexpr int link_code(Action action, DType dtype) {
  return static_cast<int>(action) * dtype_count + static_cast<int>(dtype);
}
constexpr Action action_of(Link link) { return static_cast<Action>(link.code / dtype_count); }

constexpr bool chain_writes(DType dtype) {
  return dtype == DType::float32 || dtype == DType::bfloat16 || dtype == DType::float16;
}
constexpr bool chain_reads(DType dtype) {
  return chain_writes(dtype) || dtype == DType::uint8 || dtype == DType::int8 ||
         dtype == DType::boolean;
}

using Chain = void (*)(const Link* first, const Link* last, const Address* values,
                       std::int64_t granules);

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
  streamed_rows,  ///< The same, written as by `Routines::stream`.
  fill,           ///< The source is constant along a row.
  reverse,        ///< The source's columns are adjacent and descend.
  pick,           ///< The source's columns are `group` elements apart.
  transpose,      ///< The source's rows are adjacent.
  split,          ///< The same, with `group` rows and no gaps in the source: HWC to CHW.
  weave,  ///< There are `group` columns, no gaps in the destination, and adjacent source rows.
};

inline constexpr int max_group = 4;

/// A correlation takes one filter or this many at a time,
inline constexpr int correlated_filters = 4;
/// and may run fewer than this many positions past the last.
inline constexpr int correlated_positions = 48;

/// sums[filter][position] = bias[filter] + the sum over the taps of
/// weights[bank][tap][filter] * (input + offsets[tap])[position], all in float32 or int32.
struct Correlation {
  Address sums;
  std::int64_t plane_bytes;  ///< From one filter's sums to the next.
  Address input;
  const std::int64_t* offsets;
  std::int64_t taps;
  Address weights;
  Address bias;
  std::int64_t banks;
  std::int64_t positions;
};

using Correlate = void (*)(const Correlation& work);

struct Routines {
  const char* name;
  /// On operands of `dtype`, as `Step::op` describes.
  Map (*op)(Op op, DType dtype);
  /// Null if the cast loses nothing by passing through float32, and must.
  Map (*cast)(DType from, DType to);
  /// out[i] = b[a[i]], where `b` is a table. Indices are 1 or 2 bytes, and entries at most 8.
  Map (*lookup)(int index_size, int entry_size);
  /// Null if the instruction set has too few registers.
  Chain (*chain)();
  Move (*move)(Pattern pattern, int element_size, int group);
  /// Both copy bytes. `stream` writes past the caches, and needs a `fence` before another thread
  /// reads them.
  void (*copy)(Address to, Address from, std::int64_t bytes);
  void (*stream)(Address to, Address from, std::int64_t bytes);
  void (*fence)();
  Correlate (*correlate)(DType dtype, int filters);
};

}  // namespace anystride::cpu
