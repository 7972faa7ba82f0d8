#include <gmock/gmock.h>

#include <ranges>

#include "shim/arrays.h"

namespace anystride::shim {
namespace {

using testing::HasSubstr;

const Function& identity() {
  static const Function function = fuse([](auto x) { return x; });
  return function;
}

const Function& sum() {
  static const Function function = fuse([](auto a, auto b) { return a + b; });
  return function;
}

Spec strided(DType dtype, const Dims& shape, const Dims& strides, int misalignment = 0) {
  Spec spec = dense(dtype, shape, all_axes(shape.size()), misalignment);
  spec.layout.strides = View(static_cast<void*>(nullptr), dtype, shape, strides).byte_strides;
  return spec;
}

TEST(StreamKernel, ShiftsEveryMisalignmentOfInputAndOutput) {
  for (const DType dtype : {DType::uint8, DType::bfloat16, DType::float64}) {
    for (int from = 0; from < 16 / size_of(dtype); ++from) {
      for (int to = 0; to < 16 / size_of(dtype); ++to) {
        const std::int64_t count = 4096 + 7 * from * to;
        EXPECT_THAT(expect_same_as_cpu(identity(), {dense(dtype, {count}, {0}, from)},
                                       {dense(dtype, {count}, {0}, to)}),
                    HasSubstr(from == to ? "16-byte vectors\n  16" : "shifted"));
      }
    }
  }
}

TEST(StreamKernel, GivesMixedDtypesVectors) {
  const Dims shape{5003};
  EXPECT_THAT(expect_same_as_cpu(sum(), {dense(DType::int8, shape), dense(DType::float16, shape)},
                                 {dense(DType::float32, shape)}),
              HasSubstr("4-byte vectors\n  8-byte vectors\n  16-byte vectors"));
}

TEST(StreamKernel, ReadsReversedAndSteppedRowsWide) {
  for (const std::int64_t step : {-2, -1, 2, 3}) {
    for (const int misalignment : {0, 1}) {
      EXPECT_THAT(expect_same_as_cpu(identity(),
                                     {strided(DType::int16, {40, 512}, {2048, step}, misalignment)},
                                     {dense(DType::int16, {40, 512})}),
                  testing::Not(HasSubstr("single")));
    }
  }
}

TEST(StreamKernel, KeepsVectorsOverShortAndOddRows) {
  for (const std::int64_t row : {2, 7, 8, 9, 49, 3025, 20'001}) {
    const Dims shape{60'000 / row, row};
    for (const Dims& bias : {Dims{shape[0], 1}, Dims{row}}) {
      EXPECT_THAT(
          expect_same_as_cpu(sum(), {dense(DType::float16, shape), dense(DType::float16, bias)},
                             {dense(DType::float16, shape)}),
          testing::AllOf(HasSubstr("stream"), testing::Not(testing::EndsWith("elements\n"))));
    }
  }
}

TEST(StreamKernel, GathersRowsOfThreeHalvesOnlyIfEveryOperandIsLarge) {
  const Spec rows = dense(DType::float16, {20'000, 3});
  EXPECT_THAT(expect_same_as_cpu(sum(), {rows, dense(DType::float16, {3})}, {rows}),
              testing::AllOf(HasSubstr("stream"), testing::Not(testing::EndsWith("elements\n"))));
  EXPECT_THAT(expect_same_as_cpu(sum(), {rows, dense(DType::float16, {20'000, 1})}, {rows}),
              testing::StartsWith("gather"));
}

TEST(StreamKernel, JoinsVectorsAcrossCroppedRows) {
  EXPECT_THAT(expect_same_as_cpu(identity(), {strided(DType::int16, {12, 2051}, {2060, 1}, 3)},
                                 {dense(DType::int16, {12, 2051})}),
              HasSubstr("joined across rows"));
}

TEST(StreamKernel, TakesPixelsApartAndPutsThemTogetherInRegisters) {
  for (const std::int64_t channels : {2, 3, 4}) {
    const Spec planes = dense(DType::uint8, {2, channels, 16'000});
    const Spec pixels = dense(DType::uint8, {2, channels, 16'000}, {0, 2, 1});
    EXPECT_THAT(expect_same_as_cpu(identity(), {pixels}, {planes}), HasSubstr("in registers"));
    EXPECT_THAT(expect_same_as_cpu(identity(), {planes}, {pixels}), HasSubstr("in registers"));
  }
}

TEST(StreamKernel, RotatesPairsInPlace) {
  const Function rotate = fuse([](auto x, auto scale) {
    const Expr swapped = stack({-slice(x, -1, 1, open_end, 2), slice(x, -1, 0, open_end, 2)}, -1);
    assign(x, x + flatten(swapped, -2) * scale);
  });
  const std::string plan = expect_same_as_cpu(
      rotate, {dense(DType::bfloat16, {300, 128}), dense(DType::bfloat16, {128})}, {});
  EXPECT_THAT(plan, testing::EndsWith("16-byte vectors, one element in 2\n"));
  EXPECT_EQ(plan.find("stream"), plan.rfind("stream"));
}

TEST(StreamKernel, GivesTheSameBitsWithEachTechniqueOff) {
  const Dims shape{9001};
  for (const Tuning& tuning :
       {Tuning{.unroll = false}, Tuning{.interleave = false}, Tuning{.mixed_vectors = false}}) {
    EXPECT_THAT(
        expect_same_as_cpu(sum(), {dense(DType::float32, shape), dense(DType::bfloat16, shape)},
                           {dense(DType::float32, shape)}, tuning),
        HasSubstr(tuning.mixed_vectors ? "stream" : "gather"));
  }
}

/// The axes may lie in any order, with gaps, steps or no extent of their own, or run backwards.
Spec random_spec(Random& random, DType dtype, const Dims& shape, bool is_output) {
  Dims strides = shape;
  std::int64_t stride = random.pick({1, 1, 1, 1, 1, 2, 5});
  const Dims order = random.one_in(3) ? random.order(shape.size()) : all_axes(shape.size());
  for (const std::int64_t axis : std::views::reverse(order)) {
    strides[axis] = random.one_in(10) ? -stride : stride;
    if (!is_output && random.one_in(6)) {
      strides[axis] = 0;
      continue;
    }
    stride = stride * shape[axis] + random.pick({0, 0, 0, 1, 16});
  }
  return strided(dtype, shape, strides, random.one_in(3) ? 1 : 0);
}

TEST(Kernels, MatchTheCpuOnRandomLayoutsAndDtypes) {
  const Function function =
      fuse([](auto a, auto b, auto mask) { return std::tuple(where(mask, a * b, a + 3), a != b); });
  for (int seed = 0; seed < samples(16); ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const Dims shape = random.shape(static_cast<int>(random.between(1, 4)),
                                    random.pick({300, 50'000, 50'000}), random.pick({1, 1, 8}));
    const auto any_dtype = [&] { return static_cast<DType>(random.between(1, dtype_count - 1)); };
    const DType a = any_dtype();
    const DType b = any_dtype();
    const DType result = std::max({a, b, DType::float32});
    expect_same_as_cpu(function,
                       {random_spec(random, a, shape, false), random_spec(random, b, shape, false),
                        random_spec(random, DType::boolean, shape, false)},
                       {random_spec(random, result, shape, true),
                        random_spec(random, DType::boolean, shape, true)});
  }
}

TEST(Kernels, CopyBetweenRandomLayouts) {
  for (int seed = 0; seed < samples(40); ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const Dims shape = random.shape(static_cast<int>(random.between(2, 3)), 40'000);
    expect_same_as_cpu(identity(), {random_spec(random, DType::int16, shape, false)},
                       {random_spec(random, DType::int16, shape, true)});
  }
}

TEST(Kernels, ConvertsNarrowFloats) {
  constexpr std::int64_t count = 1 << 16;
  for (const DType narrow : {DType::float8_e4m3fn, DType::float8_e5m2, DType::float8_e4m3fnuz,
                             DType::float8_e5m2fnuz, DType::float16}) {
    // Every bfloat16 goes there and back: ties, overflows, subnormals and both zeros. A NaN may
    // have any bits, so it is reported as a number.
    const Function there_and_back = fuse([&](auto like) {
      const Expr each = bitcast(cast(arange(like, count), DType::int16), DType::bfloat16);
      const Expr back = cast(cast(each, narrow), DType::float32);
      return where(back != back, 0.3, back);
    });
    expect_same_as_cpu(there_and_back, {dense(DType::float32, {count})},
                       {dense(DType::float32, {count})});
  }
}

TEST(Kernels, StreamPastTheCacheOnlyWhatIsReadOnce) {
  const Spec rows = dense(DType::float32, {600, 128});
  const std::string plan = expect_same_as_cpu(sum(), {rows, dense(DType::float32, {128})}, {rows});
  const std::string once = gpu_under_test().has_nontemporal_access ? ", non-temporal\n" : "\n";
  EXPECT_THAT(
      plan, testing::EndsWith(text("vectors", once, "  16-byte vectors\n  16-byte vectors", once)));
}

TEST(Kernels, CountPositions) {
  const Function causal =
      fuse([](auto x) { return where(unsqueeze(arange(x, 300), 1) >= arange(x, 203), x, -1); });
  EXPECT_THAT(expect_same_as_cpu(causal, {dense(DType::float32, {300, 203})},
                                 {dense(DType::float32, {300, 203})}),
              HasSubstr("computed from the index"));
}

}  // namespace
}  // namespace anystride::shim
