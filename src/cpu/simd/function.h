#pragma once

#include "anystride/op_table.h"
#include "cpu/simd/simd.h"
#include "kernels/ops.h"

namespace anystride::kernels::ops {

/// The table's one row that is no function of its own: programs hold `where` in its place.
template <class T>
void masked_fill(T x, T mask, T value);

}  // namespace anystride::kernels::ops

namespace anystride::cpu::ANYSTRIDE_ISA {

/// `Function<op>::apply` is the op's scalar definition.
template <Op op>
struct Function;

#define AX_FUNCTION(name, ...)                    \
  template <>                                     \
  struct Function<Op::name> {                     \
    template <class... T>                         \
    static AX_INLINE auto apply(T... arguments) { \
      return ops::name(arguments...);             \
    }                                             \
  };
ANYSTRIDE_OPS(AX_FUNCTION)
#undef AX_FUNCTION

/// visit(Function<op>{})
template <class Visit>
AX_INLINE auto with_function(Op op, Visit visit) {
  switch (op) {
#define AX_CASE(name, ...) \
  case Op::name:           \
    return visit(Function<Op::name>{});
    ANYSTRIDE_OPS(AX_CASE)
#undef AX_CASE
  }
  std::unreachable();
}

}  // namespace anystride::cpu::ANYSTRIDE_ISA
