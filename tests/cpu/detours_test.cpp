#include <gmock/gmock.h>

#include <cmath>
#include <limits>

#include "cpu/arrays.h"
#include "cpu/rewrites.h"
#include "cpu/with_type.h"
#include "kernels/convert.h"
#include "kernels/ops.h"
#include "layout/text.h"

// Ops that the CPU computes in a way of its own, against their plain definitions.

namespace anystride::cpu {
namespace {

using namespace kernels;

ON_EACH_INSTRUCTION_SET(Detours);

/// Small numbers, and those beside each limit that a shortcut has, in both signs.
template <class T>
std::vector<T> edge_values() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> values = {Limits::max(), Limits::min()};
  for (int small = 0; small < 70; ++small) values.push_back(static_cast<T>(small));
  for (const int bits : {7, 15, 22, 23, 24, 30, 31, 32, 52, 53, 62}) {
    for (const int step : {-1, 0, 1}) values.push_back(static_cast<T>((i64{1} << bits) + step));
  }
  if constexpr (is_float<T>) {
    values.insert(values.end(), {Limits::infinity(), Limits::quiet_NaN(), Limits::denorm_min(),
                                 T{0.1F}, T{0.5}, T{1.5}, T{10.0625}, T{27.125}, T{745}, T{747}});
  }
  for (const T value : std::vector(values)) values.push_back(ops::neg(value));
  return values;
}

/// Applies `op` to every pair of edge values, and allows floats so many `ulps`.
template <class T, class Definition>
void expect_as_defined(const Routines& routines, DType dtype, Op op, Definition definition,
                       int ulps = 0) {
  const std::vector<T> values = edge_values<T>();
  const std::int64_t count = std::ssize(values);
  Random random(1);
  Array a(dtype, row_major_layout({count * count}, sizeof(T)), random);
  Array b = a;
  Array out = a;
  for (std::int64_t i = 0; i < count * count; ++i) {
    a.set(i, values[i % count]);
    b.set(i, values[i / count]);
  }
  LoopBuilder builder;
  std::vector operands{builder.load(a)};
  if (info(op).arity == 2) operands.push_back(builder.load(b));
  builder.store(out, builder.op(op, dtype, operands));
  builder.run(routines);
  for (std::int64_t i = 0; i < count * count; ++i) {
    const T got = out.get<T>(i);
    const auto wanted = static_cast<T>(definition(a.get<T>(i), b.get<T>(i)));
    const auto apart =
        static_cast<Bits<T>>(bit_cast<Bits<T>>(got) - bit_cast<Bits<T>>(wanted) + ulps);
    const bool is_exact = wanted == 0 || !ops::isfinite(wanted);
    ASSERT_TRUE((ops::isnan(got) && ops::isnan(wanted)) ||
                (apart <= 2U * ulps && (!is_exact || got == wanted)))
        << info(op).name << "(" << +a.get<T>(i) << ", " << +b.get<T>(i) << ") of " << text(dtype)
        << " gives " << +got;
  }
}

TEST_P(Detours, QuotientsPowersAndShiftsAreExact) {
  for (int d = 0; d < dtype_count; ++d) {
    const auto dtype = static_cast<DType>(d);
    with_type(dtype, [&]<class T>(T) {
      const auto expect = [&](Op op, T (*definition)(T, T)) {
        if constexpr (is_integer<T> || is_float<T>)
          expect_as_defined<T>(*GetParam(), dtype, op, definition);
      };
      if constexpr (is_integer<T> || is_float<T>) {
        expect(Op::fmod, ops::fmod<T>);
        expect(Op::remainder, ops::remainder<T>);
        expect(Op::floor_divide, ops::floor_divide<T>);
        expect(Op::trunc_divide, ops::trunc_divide<T>);
      }
      if constexpr (is_integer<T>) {
        expect(Op::pow, ops::pow<T>);
        expect(Op::bitwise_left_shift, ops::bitwise_left_shift<T>);
        expect(Op::bitwise_right_shift, ops::bitwise_right_shift<T>);
      }
    });
  }
}

template <class T>
void expect_as_in_c(const Routines& routines, DType dtype) {
  using Wide = long double;
  const std::pair<Op, Wide (*)(Wide)> functions[] = {
      {Op::log, logl},     {Op::log2, log2l}, {Op::log10, log10l}, {Op::log1p, log1pl},
      {Op::exp, expl},     {Op::asin, asinl}, {Op::acos, acosl},   {Op::acosh, acoshl},
      {Op::atanh, atanhl}, {Op::erfc, erfcl}};
  for (const auto& each : functions) {
    expect_as_defined<T>(routines, dtype, each.first, [&](T x, T) { return each.second(x); }, 4);
  }
  expect_as_defined<T>(routines, dtype, Op::pow, powl, 4);
}

TEST_P(Detours, MathFunctionsAgreeWithCInAndOutOfTheirDomains) {
  expect_as_in_c<f32>(*GetParam(), DType::float32);
  expect_as_in_c<f64>(*GetParam(), DType::float64);
}

/// Each value is alone among zeros, so that it decides whether its piece takes the shortcut.
template <class To>
void expect_rounded_once(const Routines& routines, DType dtype) {
  std::vector<i32> values = edge_values<i32>();
  for (int bits = 8; bits < 31; ++bits) {
    const i32 past_a_tie = (1 << bits) + (1 << (bits - 8)) + 1;
    values.insert(values.end(), {past_a_tie, -past_a_tie});
  }
  const std::int64_t count = std::ssize(values) * (granule + 1);
  Random random(3);
  Array in(DType::int32, row_major_layout({count}, 4), random);
  Array out(dtype, row_major_layout({count}, 2), random);
  for (std::int64_t i = 0; i < count; ++i) {
    in.set(i, i % (granule + 1) == 0 ? values[i / (granule + 1)] : 0);
  }
  LoopBuilder builder;
  builder.store(out, builder.cast(builder.load(in), dtype));
  builder.run(routines);
  for (std::int64_t i = 0; i < count; ++i) {
    ASSERT_EQ(out.get<u16>(i), cast<To>(in.get<i32>(i)).bits) << in.get<i32>(i);
  }
}

TEST_P(Detours, Int32IsRoundedOnceToA16BitFloat) {
  expect_rounded_once<bf16>(*GetParam(), DType::bfloat16);
  expect_rounded_once<f16>(*GetParam(), DType::float16);
}

TEST(Rewrites, PinAFloat8UnderIsinfOnlyIfItHasNoInfinity) {
  Random random(4);
  for (const DType dtype :
       {DType::float8_e4m3fn, DType::float8_e5m2, DType::float8_e4m3fnuz, DType::float8_e5m2fnuz}) {
    Array in(dtype, row_major_layout({256}, 1), random);
    Array out(DType::boolean, in.layout, random);
    for (int i = 0; i < 256; ++i) in.set(i, static_cast<u8>(i));
    LoopBuilder builder;
    const int wide = builder.cast(builder.load(in), DType::float32);
    builder.store(out, builder.op(Op::isinf, DType::boolean, {wide}));

    const bool has_infinity = dtype == DType::float8_e5m2;
    EXPECT_EQ(with_idle_loads_pinned(builder.loop()).loads[0].layout.strides[0], has_infinity);
    builder.run_on_threads();
    for (int i = 0; i < 256; ++i) EXPECT_EQ(out.get<bool>(i), has_infinity && i % 128 == 0x7c);
  }
}

TEST(Rewrites, PinOnlyALoadThatChangesNoResult) {
  Random random(2);
  Array idle(DType::int32, row_major_layout({100}, 4), random);
  Array read_too = idle;
  Array floats(DType::float32, idle.layout, random);
  Array out(DType::boolean, row_major_layout({100}, 1), random);
  LoopBuilder builder;
  const auto test = [&](Op op, int value) { return builder.op(op, DType::boolean, {value}); };
  const auto both = [&](int a, int b) {
    return builder.op(Op::logical_and, DType::boolean, {a, b});
  };
  const int constant = test(Op::isfinite, builder.load(idle));
  const int shared = builder.load(read_too);
  const int negative = both(test(Op::isfinite, shared), test(Op::signbit, shared));
  builder.store(out, both(both(constant, negative), test(Op::isfinite, builder.load(floats))));

  const Loop pinned = with_idle_loads_pinned(builder.loop());
  EXPECT_EQ(pinned.loads[0].layout.strides, Dims{0});
  builder.run_on_threads();
  for (int i = 0; i < 100; ++i) {
    EXPECT_EQ(out.get<bool>(i), read_too.get<i32>(i) < 0 && std::isfinite(floats.get<f32>(i)));
  }
}

}  // namespace
}  // namespace anystride::cpu
