#include "kernels/ops.h"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <vector>

// tests/python/numerics covers every op on every device. These are the laws that must also hold
// under a sanitizer, and when cross-compiled.

namespace anystride::kernels {
namespace {

template <class T>
class IntegerOps : public testing::Test {
 protected:
  /// law(a, b), for each pair of the values at which integer arithmetic goes wrong.
  template <class Law>
  static void for_awkward_pairs(Law law) {
    std::vector<T> values = {lowest<T>, lowest<T> + 1, highest<T> / 2, highest<T> - 1, highest<T>};
    for (int value = -9; value <= 66; ++value) values.push_back(static_cast<T>(value));
    for (const T a : values) {
      for (const T b : values) law(a, b);
    }
  }
};

using Integers = testing::Types<i8, i16, i32, i64, u8, u16, u32, u64>;
TYPED_TEST_SUITE(IntegerOps, Integers);

using Wide = __int128;
using UnsignedWide = unsigned __int128;

TYPED_TEST(IntegerOps, ArithmeticWraps) {
  using T = TypeParam;
  this->for_awkward_pairs([](T a, T b) {
    ASSERT_EQ(ops::add(a, b), static_cast<T>(Wide{a} + b));
    ASSERT_EQ(ops::sub(a, b), static_cast<T>(Wide{a} - b));
    ASSERT_EQ(ops::mul(a, b), static_cast<T>(static_cast<UnsignedWide>(a) * b));
    ASSERT_EQ(ops::abs(a), static_cast<T>(Wide{a} < 0 ? -Wide{a} : a));
    ASSERT_EQ(ops::pow(a, T{3}), ops::mul(a, ops::square(a)));
  });
}

TYPED_TEST(IntegerOps, DivisionNeverTraps) {
  using T = TypeParam;
  this->for_awkward_pairs([](T a, T b) {
    const Wide truncated = b == 0 ? 0 : Wide{a} / b;
    const Wide rest = b == 0 ? 0 : Wide{a} % b;
    const Wide modulus = b == 0 ? 0 : (rest + b) % b;
    ASSERT_EQ(ops::trunc_divide(a, b), static_cast<T>(truncated));
    ASSERT_EQ(ops::fmod(a, b), static_cast<T>(rest));
    ASSERT_EQ(ops::remainder(a, b), static_cast<T>(modulus));
    ASSERT_EQ(ops::floor_divide(a, b), static_cast<T>(b == 0 ? 0 : (a - modulus) / b));
  });
}

TYPED_TEST(IntegerOps, ShiftsTakeAnyCount) {
  using T = TypeParam;
  this->for_awkward_pairs([](T a, T count) {
    const int within = Wide{count} < 0 || Wide{count} > 64 ? 64 : static_cast<int>(count);
    ASSERT_EQ(ops::bitwise_left_shift(a, count), static_cast<T>(Wide{a} << within));
    ASSERT_EQ(ops::bitwise_right_shift(a, count), static_cast<T>(Wide{a} >> within));
  });
}

/// Over a million f32 of every size and both signs, and NaN.
template <class Function, class Truth>
f64 worst_ulps(Function function, Truth truth) {
  f64 worst = 0;
  for (u64 bits = 0; bits <= highest<u32>; bits += 4099) {
    const f32 x = bit_cast<f32>(static_cast<u32>(bits));
    const f64 exact = truth(x);
    const f32 actual = function(x);
    if (actual == static_cast<f32>(exact) || (std::isnan(actual) && std::isnan(exact))) continue;
    const f64 ulps = std::ldexp(std::fabs(actual - exact), 23 - std::max(std::ilogb(exact), -126));
    worst = std::isnan(ulps) ? infinity<f64>() : std::max(worst, ulps);
  }
  return worst;
}

#define WORST_ULPS(name, truth) \
  worst_ulps([](f32 x) { return ops::name(x); }, [](f64 x) { return truth; })

TEST(FloatOps, OurOwnFunctionsAreWithinThreeUlps) {
  EXPECT_LT(WORST_ULPS(exp, std::exp(x)), 3);
  EXPECT_LT(WORST_ULPS(exp2, std::exp2(x)), 3);
  EXPECT_LT(WORST_ULPS(expm1, std::expm1(x)), 3);
  EXPECT_LT(WORST_ULPS(log, std::log(x)), 3);
  EXPECT_LT(WORST_ULPS(log1p, std::log1p(x)), 3);
  EXPECT_LT(WORST_ULPS(tanh, std::tanh(x)), 3);
  EXPECT_LT(WORST_ULPS(sigmoid, 1 / (1 + std::exp(-x))), 3);
}

TEST(FloatOps, ActivationsHaveTheirLimits) {
  const f32 inf = infinity<f32>();
  for (const auto activation : {ops::gelu<f32>, ops::gelu_tanh<f32>, ops::silu<f32>, ops::mish<f32>,
                                ops::hardswish<f32>, ops::relu<f32>}) {
    EXPECT_EQ(activation(inf), inf);
    EXPECT_EQ(activation(3e38F), 3e38F);
    EXPECT_EQ(activation(-inf), 0);
    EXPECT_TRUE(std::isnan(activation(std::numeric_limits<f32>::quiet_NaN())));
  }
}

}  // namespace
}  // namespace anystride::kernels
