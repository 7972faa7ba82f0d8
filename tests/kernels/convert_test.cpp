#include "kernels/convert.h"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>

namespace anystride::kernels {
namespace {

template <class Narrow>
class NarrowFloat : public testing::Test {
 protected:
  using F = Format<Narrow>;
  static constexpr u32 sign_bit = 1U << (bit_count<Narrow> - 1);
  static constexpr bool saturates = is_same<Narrow, f8e4m3fn>;
  static constexpr u32 largest = F::overflow - (saturates ? 0 : 1);

  /// From the format's definition. Past `largest`, the value that the code would have.
  static f64 value_of(u32 code) {
    const int exponent = static_cast<int>(code >> F::mantissa_bits);
    const u32 fraction = code % (1U << F::mantissa_bits);
    const u32 significand = fraction + (exponent == 0 ? 0 : 1U << F::mantissa_bits);
    return std::ldexp(significand, std::max(exponent, 1) - F::bias - F::mantissa_bits);
  }

  /// Expects the same of -x.
  template <class From>
  static void expect_code(From x, u32 code) {
    ASSERT_EQ(cast<Narrow>(x).bits, code) << x;
    const bool is_signless = code == 0 && !F::has_negative_zero;
    ASSERT_EQ(cast<Narrow>(-x).bits, is_signless ? 0 : code | sign_bit) << -x;
  }

  template <class Float>
  static void expect_ties_to_even() {
    for (u32 code = 0; code <= largest && !HasFailure(); ++code) {
      const auto tie = static_cast<Float>((value_of(code) + value_of(code + 1)) / 2);
      const u32 next = std::min(code + 1, F::overflow);
      expect_code(static_cast<Float>(value_of(code)), code);
      expect_code(std::nextafter(tie, Float{0}), code);
      expect_code(tie, code % 2 == 0 ? code : next);
      expect_code(std::nextafter(tie, infinity<Float>()), next);
    }
    expect_code(infinity<Float>(), F::overflow);
    EXPECT_TRUE(std::isnan(cast<f32>(cast<Narrow>(std::numeric_limits<Float>::quiet_NaN()))));
  }
};

using NarrowFloats = testing::Types<f16, bf16, f8e4m3fn, f8e5m2, f8e4m3fnuz, f8e5m2fnuz>;
TYPED_TEST_SUITE(NarrowFloat, NarrowFloats);

TYPED_TEST(NarrowFloat, WidensExactly) {
  for (u32 code = 0; code < this->sign_bit; ++code) {
    const f64 wide = cast<f64>(TypeParam{static_cast<Bits<TypeParam>>(code)});
    if (code <= this->largest) {
      ASSERT_EQ(wide, this->value_of(code));
    } else if (Format<TypeParam>::has_infinity && code == this->largest + 1) {
      ASSERT_EQ(wide, infinity<f64>());
    } else {
      ASSERT_TRUE(std::isnan(wide)) << code;
    }
  }
}

TYPED_TEST(NarrowFloat, RoundsFloat32ToNearestEven) { this->template expect_ties_to_even<f32>(); }

TYPED_TEST(NarrowFloat, RoundsFloat64Once) { this->template expect_ties_to_even<f64>(); }

template <class Integer>
void expect_rounded_once() {
  for (int top = 9; top < bit_count<Integer> - is_signed<Integer>; ++top) {
    const Integer tie = (Integer{1} << top) + (Integer{1} << (top - 8));
    const f64 above = std::ldexp(1 + 1.0 / 128, top);
    EXPECT_EQ(cast<f64>(cast<bf16>(tie)), std::ldexp(1, top));
    EXPECT_EQ(cast<f64>(cast<bf16>(tie + 1)), above);
    if constexpr (is_signed<Integer>) {
      EXPECT_EQ(cast<f64>(cast<bf16>(-tie - 1)), -above);
    }
  }
}

TEST(Cast, RoundsAnIntegerToBfloat16Once) {
  expect_rounded_once<i32>();
  expect_rounded_once<u32>();
  expect_rounded_once<i64>();
  expect_rounded_once<u64>();
}

template <class Float, class... Integers>
void expect_saturation() {
  const auto expect = []<class To>(To) {
    using Limits = std::numeric_limits<To>;
    EXPECT_EQ(cast<To>(std::ldexp(Float{1}, Limits::digits)), Limits::max());
    EXPECT_EQ(cast<To>(infinity<Float>()), Limits::max());
    EXPECT_EQ(cast<To>(-infinity<Float>()), Limits::min());
    EXPECT_EQ(cast<To>(std::numeric_limits<Float>::quiet_NaN()), To{0});
    EXPECT_EQ(cast<To>(Float{-0.75}), To{0});
    EXPECT_EQ(cast<To>(Float{99.75}), To{99});
  };
  (expect(Integers{}), ...);
}

TEST(Cast, SaturatesAFloatToAnInteger) {
  expect_saturation<f32, i8, i16, i32, i64, u8, u16, u32, u64>();
  expect_saturation<f64, i8, i16, i32, i64, u8, u16, u32, u64>();
}

TEST(Cast, TakesTheRealPartOfAComplexNumberExceptForBool) {
  EXPECT_EQ(cast<i32>(c64{2.5F, 7}), 2);
  EXPECT_TRUE(cast<bool>(c128{0, 7}));
}

}  // namespace
}  // namespace anystride::kernels
