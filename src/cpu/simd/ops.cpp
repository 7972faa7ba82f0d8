#include "cpu/simd/libmvec.h"

#include "anystride/op_table.h"
#include "cpu/simd/simd.h"
#include "kernels/ops.h"

namespace anystride::kernels::ops {

/// The table's one row that is no function of its own: programs hold `where` in its place.
template <class T>
void masked_fill(T x, T mask, T value);

}  // namespace anystride::kernels::ops

namespace anystride::cpu::ANYSTRIDE_ISA {
namespace {

template <Op op>
struct Function;

#define AX_FUNCTION(name, operands, ...)          \
  template <>                                     \
  struct Function<Op::name> {                     \
    static constexpr int arity = operands;        \
    template <class... T>                         \
    static AX_INLINE auto apply(T... arguments) { \
      return ops::name(arguments...);             \
    }                                             \
  };
ANYSTRIDE_OPS(AX_FUNCTION)
#undef AX_FUNCTION

template <Op op, class T>
void map(Address out, Address a, Address b, Address c, Address d, std::int64_t granules) {
  using F = Function<op>;
  using First = Conditional<op == Op::where, bool, T>;
  AX_EACH_ELEMENT(i, granules) {
    const auto first = read<First>(a, i);
    if constexpr (F::arity == 1) {
      write(out, i, F::apply(first));
    } else if constexpr (F::arity == 2) {
      write(out, i, F::apply(first, read<T>(b, i)));
    } else if constexpr (F::arity == 3) {
      write(out, i, F::apply(first, read<T>(b, i), read<T>(c, i)));
    } else {
      write(out, i, F::apply(first, read<T>(b, i), read<T>(c, i), read<T>(d, i)));
    }
  }
}

template <class T>
inline constexpr Category category_of = is_bool<T>      ? Category::boolean
                                        : is_integer<T> ? Category::integer
                                        : is_complex<T> ? Category::complex
                                                        : Category::floating;

template <Op op>
Map find(DType dtype) {
  return with_type(dtype, []<class T>(T) -> Map {
    if constexpr (op == Op::where) {
      return map<op, Word<sizeof(T)>>;
    } else if constexpr (op != Op::masked_fill && !is_narrow<T> &&
                         info(op).accepts(category_of<T>)) {
      return map<op, T>;
    } else {
      return nullptr;
    }
  });
}

}  // namespace

Map find_op(Op op, DType dtype) {
  switch (op) {
#define AX_CASE(name, ...) \
  case Op::name:           \
    return find<Op::name>(dtype);
    ANYSTRIDE_OPS(AX_CASE)
#undef AX_CASE
  }
  return nullptr;
}

}  // namespace anystride::cpu::ANYSTRIDE_ISA
