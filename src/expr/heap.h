#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "anystride/op.h"
#include "anystride/view.h"
#include "expr/promotion.h"
#include "layout/layout.h"

// A record of the memory that an eager run of a graph would use, and of every write to it. Views
// are strides over a buffer, just as they would be then. Nothing is allocated or computed.

namespace anystride {

/// A kernel of this many ops takes seconds to compile.
inline constexpr int max_writes = 2048;

struct Array {
  int buffer = 0;
  DType dtype{};
  Layout layout;
  std::optional<int> argument{};  ///< The argument that this is, or is a view of.
  bool is_scalar = false;
  bool on_gpu = false;   ///< It is, or is made from, an argument in a GPU's memory.
  bool rounded = false;  ///< Reads give values of exactly `dtype`, however they were computed.

  const Dims& shape() const { return layout.shape; }
  int rank() const { return layout.rank(); }
  TieredType type() const {
    if (is_scalar) return {dtype, Tier::scalar};
    return {dtype, rank() == 0 ? Tier::zero_d : Tier::array};
  }
  Array with(const Layout& other) const {
    Array view = *this;
    view.layout = other;
    return view;
  }
};

struct Buffer {
  enum class Kind : std::uint8_t {
    intermediate,  ///< Never exists: reads are replaced by what was written.
    memory,        ///< An argument or a result: base address number `index`.
    host_value,    ///< Argument `index`, passed to kernels by value.
    constant,      ///< `value`
    position,      ///< Each element is its own offset.
  };

  Kind kind = Kind::intermediate;
  int index = 0;
  Scalar value{};
  std::vector<int> writes{};
};

/// target = op(operands), or with no op, the one operand converted. All have one coalesced shape.
struct Write {
  Array target;
  std::optional<Op> op;
  DType common{};
  std::vector<Array> operands;
  int visible = 0;  ///< The operands are read as they were before the write with this number.
};

struct Heap {
  std::vector<Buffer> buffers;
  std::vector<Write> writes;

  int add(Buffer buffer);

  /// A dense intermediate array, whose axes lie in `order`.
  Array allocate(DType dtype, const Dims& shape, const Dims& order);

  /// The operands must broadcast to the target.
  void compute(const Array& target, std::optional<Op> op, DType common,
               std::span<const Array> operands);
  void copy(const Array& target, const Array& source) {
    compute(target, std::nullopt, target.dtype, {&source, 1});
  }

  /// A dense intermediate copy of `source`.
  Array clone(const Array& source, DType dtype, const Dims& order);
};

}  // namespace anystride
