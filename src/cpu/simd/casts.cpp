#include "cpu/simd/elementwise.h"
#include "cpu/simd/float8.h"
#include "cpu/simd/floats.h"
#include "cpu/simd/pieces.h"
#include "kernels/convert.h"
#include "kernels/ops/arithmetic.h"

namespace anystride::cpu::ANYSTRIDE_ISA {
namespace {

template <class T>
struct Copy : Signature<T, T> {
  static AX_INLINE void compute(Address out, const Address* in, bool streams) {
    Bytes vectors[Copy::piece * sizeof(T) / vector_bytes];
#pragma GCC unroll 8
    for (int i = 0; Bytes& vector : vectors) vector = read<Bytes>(in[0], i++);
    put_vectors(out, vectors, streams);
  }
};

template <class To>
struct Cast {
  template <class From>
  static AX_INLINE To apply(From x) {
    return cast<To>(x);
  }
};

/// g++ vectorises no conversion from bool to a float.
template <class To>
struct CastTruth {
  static AX_INLINE To apply(u8 byte) { return cast<To>(byte < 1 ? byte : u8{1}); }
};

/// AVX2 cannot convert 64-bit integers. But the sum of this float and a small whole number has that
/// number in its lowest bits.
constexpr f64 integer_holder = 0x1.8p52;

template <class To>
struct CastSmall {
  template <class From>
  static AX_INLINE bool fits(From x) {
    if constexpr (is_integer<From>) {
      return (static_cast<u64>(x) + (is_signed<From> ? u64{1} << 50 : 0)) >> 51 == 0;
    } else {
      return (is_signed<To> ? math::fabs(ops::real(x))
                            : (ops::real(x) < 0 ? infinity<f32>() : ops::real(x))) < 0x1p50F;
    }
  }

  template <class From>
  static AX_INLINE To apply(From x) {
    if constexpr (is_integer<From>) {
      return cast<To>(bit_cast<f64>(x + bit_cast<u64>(integer_holder)) - integer_holder);
    } else {
      return bit_cast<u64>(math::trunc(ops::real(x)) + integer_holder) -
             bit_cast<u64>(integer_holder);
    }
  }
};

template <class From, class To>
constexpr bool has_small_cast =
    vector_bytes == 32 && ((is_one_of<From, i64, u64> && !is_integer<To> && !is_bool<To>) ||
                           (is_one_of<To, i64, u64> && !is_integer<From> && !is_bool<From>));

#ifdef AX_HAS_FLOAT_VECTORS

template <class From, class To>
constexpr bool converts_by_vector =
    (is_same<To, f32> && (loads_as_floats<From> || fits_f16<From>)) ||
    (is_same<From, f32> && (stores_from_floats<To> || fits_f16<To>));

template <class From, class To>
struct ConvertByVector : Signature<To, From> {
  static AX_INLINE void compute(Address out, const Address* in, bool streams) {
    Floats floats[ConvertByVector::piece / lanes];
    if constexpr (fits_f16<From>) {
      widen_float8<From>(floats, in[0]);
    } else {
#pragma GCC unroll 16
      for (int i = 0; Floats& vector : floats) vector = load_floats<From>(in[0], i++);
    }
    if constexpr (fits_f16<To>) {
      narrow_float8<To>(out, floats, streams);
    } else {
      store_floats<To>(out, floats, streams);
    }
  }
};

/// An int32 that f32 holds exactly can pass through it, and still be rounded only once.
template <class To>
struct NarrowInt32 : Signature<To, i32> {
  static AX_INLINE void compute(Address out, const Address* in, bool streams) {
    constexpr u32 exact = 1 << 24;
    u32 bits = 0;
    AX_EACH_ELEMENT(i, NarrowInt32::piece) bits |= read<u32>(in[0], i) + exact;
    if (bits < 2 * exact) [[likely]] {
      ConvertByVector<i32, To>::compute(out, in, streams);
    } else {
      Elementwise<Cast<To>, i32>::compute(out, in, streams);
    }
  }
};

#endif

/// Whether a cast to or from a narrow float is the same as two casts, by way of f32.
template <class From, class To>
constexpr bool passes_through_f32 =
    !is_same<From, f32> && !is_same<To, f32> &&
    (is_narrow<From> || (is_narrow<To> && (sizeof(From) <= 2 || is_same<From, c64>)));

}  // namespace

Map find_cast(DType from, DType to) {
  return with_type(from, [to]<class From>(From) {
    return with_type(to, []<class To>(To) -> Map {
      if constexpr (is_same<From, To>) {
        return map_of<Copy<Word<sizeof(To)>>>;
#ifdef AX_HAS_FLOAT_VECTORS
      } else if constexpr (converts_by_vector<From, To>) {
        return map_of<ConvertByVector<From, To>>;
      } else if constexpr (is_same<From, i32> && is_one_of<To, f16, bf16>) {
        return map_of<NarrowInt32<To>>;
#endif
      } else if constexpr (passes_through_f32<From, To>) {
        return {};
      } else if constexpr (is_integer<From> && is_integer<To>) {
        return map_of<Elementwise<Cast<Bits<To>>, From>>;
      } else if constexpr (is_bool<From>) {
        return map_of<Elementwise<CastTruth<To>, u8>>;
      } else if constexpr (has_small_cast<From, To>) {
        return map_of<WithShortcut<CastSmall<To>, Cast<To>, From>>;
      } else {
        return map_of<Elementwise<Cast<To>, From>>;
      }
    });
  });
}

}  // namespace anystride::cpu::ANYSTRIDE_ISA
