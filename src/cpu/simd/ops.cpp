#include "cpu/simd/libmvec.h"

#include "cpu/simd/detours.h"
#include "cpu/simd/elementwise.h"
#include "cpu/simd/function.h"

namespace anystride::cpu::ANYSTRIDE_ISA {
namespace {

template <class T>
inline constexpr Category category_of = is_bool<T>      ? Category::boolean
                                        : is_integer<T> ? Category::integer
                                        : is_complex<T> ? Category::complex
                                                        : Category::floating;

/// `F` on as many `T` as it takes.
template <class F, int arity, class T, class... In>
constexpr Map map_on() {
  if constexpr (sizeof...(In) == arity) {
    return map_of<Elementwise<F, In...>>;
  } else {
    return map_on<F, arity, T, T, In...>();
  }
}

template <class T>
constexpr bool shifts_by_bits([[maybe_unused]] Op op) {
#ifdef __x86_64__
  return sizeof(T) < 4 || vector_bytes == 16 || (is_same<T, i64> && op == Op::bitwise_right_shift);
#else
  return false;
#endif
}

template <Op op, class T>
constexpr Map choose() {
  using F = Function<op>;
  constexpr int arity = info(op).arity;
  constexpr bool takes_rest = op == Op::fmod || op == Op::remainder || op == Op::floor_divide;
  if constexpr (op == Op::where && vector_bytes == 64 && sizeof(T) <= 8) {
    return map_of<Elementwise<SelectBits, u8, Word<sizeof(T)>, Word<sizeof(T)>>>;
  } else if constexpr (op == Op::where) {
    return map_of<Elementwise<F, bool, Word<sizeof(T)>, Word<sizeof(T)>>>;
  } else if constexpr (is_one_of<T, f16, bf16> && changes_only_sign(op)) {
    return map_on<OnSignBit<op>, arity, u16>();
  } else if constexpr (op == Op::masked_fill || is_narrow<T> || !info(op).accepts(category_of<T>)) {
    return {};
  } else if constexpr (is_float<T> && takes_rest) {
    return map_of<FromFmod<op, T>>;
  } else if constexpr (is_one_of<T, i64, u64> && (takes_rest || op == Op::trunc_divide)) {
    return map_of<WithShortcut<DivideAsInt32<op, T>, F, T, T>>;
  } else if constexpr (is_integer<T> && op == Op::pow) {
    return map_of<IntegerPower<T>>;
  } else if constexpr (info(op).typing == Typing::shift && shifts_by_bits<T>(op)) {
    return map_of<ShiftByBits<op, T>>;
  } else if constexpr (is_bool<T> && arity == 2) {
    return map_on<OnBytes<op>, arity, u8>();
  } else {
    return map_on<F, arity, T>();
  }
}

}  // namespace

Map find_op(Op wanted, DType dtype) {
  return with_function(wanted, [dtype]<Op op>(Function<op>) {
    return with_type(dtype, []<class T>(T) {
      constexpr Map map = choose<op, T>();
      return map;
    });
  });
}

}  // namespace anystride::cpu::ANYSTRIDE_ISA
