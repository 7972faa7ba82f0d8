#include "cpu/simd/float8.h"
#include "cpu/simd/floats.h"
#include "cpu/simd/simd.h"
#include "kernels/convert.h"

namespace anystride::cpu::ANYSTRIDE_ISA {
namespace {

template <class From, class To>
void convert(Address out, Address in, Address, Address, Address, std::int64_t granules) {
  AX_EACH_ELEMENT(i, granules) {
    if constexpr (is_bool<From>) {
      // g++ vectorises no conversion from bool to a float.
      const u8 byte = read<u8>(in, i);
      write(out, i, cast<To>(static_cast<u8>((byte | -byte) >> 7 & 1)));
    } else {
      write(out, i, cast<To>(read<From>(in, i)));
    }
  }
}

#ifdef AX_HAS_FLOAT_VECTORS

template <class From, class To>
constexpr bool converts_by_vector =
    (is_same<To, f32> && (loads_as_floats<From> || fits_f16<From>)) ||
    (is_same<From, f32> && (stores_from_floats<To> || fits_f16<To>));

template <class From, class To>
void convert_by_vector(Address out, Address in, Address, Address, Address, std::int64_t granules) {
  for (; granules > 0; --granules, in += granule * bytes_of<From>, out += granule * bytes_of<To>) {
    if constexpr (fits_f16<From>) {
      widen_float8_granule<From>(out, in);
    } else if constexpr (fits_f16<To>) {
      narrow_float8_granule<To>(out, in);
    } else {
      Granule floats;
      for (int i = 0; i < granule / lanes; ++i) floats[i] = load_floats<From>(in, i);
      store_floats<To>(out, floats);
    }
  }
}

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
        return convert<Word<sizeof(To)>, Word<sizeof(To)>>;
#ifdef AX_HAS_FLOAT_VECTORS
      } else if constexpr (converts_by_vector<From, To>) {
        return convert_by_vector<From, To>;
#endif
      } else if constexpr (passes_through_f32<From, To>) {
        return nullptr;
      } else if constexpr (is_integer<From> && is_integer<To>) {
        return convert<From, Bits<To>>;
      } else {
        return convert<From, To>;
      }
    });
  });
}

}  // namespace anystride::cpu::ANYSTRIDE_ISA
