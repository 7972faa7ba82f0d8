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

template <Op op, class T>
void map(Address out, Address a, Address b, Address c, Address d, std::int64_t granules) {
  using F = Function<op>;
  constexpr int arity = info(op).arity;
  using First = Conditional<op == Op::where, bool, T>;
  AX_EACH_ELEMENT(i, granules) {
    const auto first = read<First>(a, i);
    if constexpr (arity == 1) {
      write(out, i, F::apply(first));
    } else if constexpr (arity == 2) {
      write(out, i, F::apply(first, read<T>(b, i)));
    } else if constexpr (arity == 3) {
      write(out, i, F::apply(first, read<T>(b, i), read<T>(c, i)));
    } else {
      write(out, i, F::apply(first, read<T>(b, i), read<T>(c, i), read<T>(d, i)));
    }
  }
}

/// fmod(a, b) if the quotient is small enough to be a whole number exactly, and otherwise NaN.
template <class T>
AX_INLINE T short_fmod(T a, T b) {
  constexpr T limit = is_same<T, f32> ? 0x1p23 : 0x1p52;
  const T divisor = math::fabs(b);
  const T quotient = math::trunc(math::fabs(a) / divisor);
  const T rest = math::fma(-quotient, divisor, math::fabs(a));
  // The quotient may have rounded up.
  const T corrected = math::copysign(rest + (rest < 0 ? divisor : 0), a);
  return quotient < limit ? corrected : static_cast<T>(__builtin_nanf(""));
}

/// The C library's fmod takes a step for each bit of the quotient, so it gets only the long ones.
template <Op op, class T>
void map_from_fmod(Address out, Address a, Address b, Address, Address, std::int64_t granules) {
  constexpr std::int64_t step = granule * bytes_of<T>;
  for (; granules > 0; --granules, out += step, a += step, b += step) {
    T rests[granule];
    int long_ones = 0;
    for (int i = 0; i < granule; ++i) {
      rests[i] = short_fmod(read<T>(a, i), read<T>(b, i));
      long_ones += ops::isnan(rests[i]) ? 1 : 0;
    }
    for (int i = 0; long_ones > 0 && i < granule; ++i) {
      if (ops::isnan(rests[i])) rests[i] = ops::fmod(read<T>(a, i), read<T>(b, i));
    }
    AX_INDEPENDENT
    for (int i = 0; i < granule; ++i) {
      T result = rests[i];
      if constexpr (op == Op::remainder) result = ops::remainder_from(result, read<T>(b, i));
      if constexpr (op == Op::floor_divide)
        result = ops::floor_divide_from(result, read<T>(a, i), read<T>(b, i));
      write(out, i, result);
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
    } else if constexpr (is_float<T> &&
                         (op == Op::fmod || op == Op::remainder || op == Op::floor_divide)) {
      return map_from_fmod<op, T>;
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
