#pragma once

#include "anystride/dtype.h"
#include "kernels/types.h"

namespace anystride::cpu {

/// visit(T{}), for the T that stores `dtype`.
template <class Visit>
AX_INLINE auto with_type(DType dtype, Visit visit) {
  using namespace kernels;
  // clang-format off
  switch (dtype) {
    case DType::boolean: return visit(bool{});
    case DType::int8: return visit(i8{});
    case DType::int16: return visit(i16{});
    case DType::int32: return visit(i32{});
    case DType::int64: return visit(i64{});
    case DType::uint8: return visit(u8{});
    case DType::uint16: return visit(u16{});
    case DType::uint32: return visit(u32{});
    case DType::uint64: return visit(u64{});
    case DType::float8_e4m3fn: return visit(f8e4m3fn{});
    case DType::float8_e5m2: return visit(f8e5m2{});
    case DType::float8_e4m3fnuz: return visit(f8e4m3fnuz{});
    case DType::float8_e5m2fnuz: return visit(f8e5m2fnuz{});
    case DType::float16: return visit(f16{});
    case DType::bfloat16: return visit(bf16{});
    case DType::float32: return visit(f32{});
    case DType::float64: return visit(f64{});
    case DType::complex64: return visit(c64{});
    case DType::complex128: break;
  }
  // clang-format on
  return visit(c128{});
}

}  // namespace anystride::cpu
