#pragma once

#include <cstdint>
#include <span>

#include "anystride/op.h"
#include "anystride/options.h"

namespace anystride {

/// A value's say in promotion. A lower tier decides only if it is of a higher category.
enum class Tier : std::uint8_t { scalar, zero_d, array };

struct TieredType {
  DType dtype;
  Tier tier;
};

struct OpTypes {
  DType common;  ///< What the operands are converted to.
  DType result;
};

/// The dtype for two arrays of one tier.
DType promote(DType a, DType b, Library library);

/// The dtype that a scalar held as `dtype` takes when nothing else decides.
DType default_dtype(DType dtype, const Options& options);

/// Throws std::invalid_argument if `op` is not defined for the common dtype.
OpTypes types_of(Op op, std::span<const TieredType> operands, const Options& options);

/// Whether PyTorch reads a 0-d tensor there as it does a Python number, without rounding it to
/// the common dtype: a parameter such as `alpha`, or a factor or divisor in the host's memory.
bool is_read_as_number(Op op, std::size_t operand, bool on_gpu);

/// Whether every value of `from` is one of `to`, a narrow float.
bool fits_narrow_float(DType from, DType to);

/// The dtype in which arithmetic on `dtype` is done.
constexpr DType compute_dtype(DType dtype) {
  return is_narrow_float(dtype) ? DType::float32 : dtype;
}

}  // namespace anystride
