#include <gmock/gmock.h>

#include "shim/arrays.h"

namespace anystride::shim {
namespace {

using testing::HasSubstr;

TEST(TileKernel, PermutesAnyRankAndElementSize) {
  const Function identity = fuse([](auto x) { return x; });
  int tiled = 0;
  const int count = samples(150);
  for (int seed = 0; seed < count; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const DType dtype =
        random.pick({DType::uint8, DType::int16, DType::float32, DType::int64, DType::complex128});
    const bool round = random.one_in(4);
    const int rank = static_cast<int>(random.between(2, round ? 4 : 12));
    const Dims shape = random.shape(rank, 120'000 / size_of(dtype), round ? 16 : 1);
    const auto misalignment = [&] { return round ? 0 : static_cast<int>(random.between(0, 15)); };
    const Spec from = dense(dtype, shape, random.order(rank), misalignment());
    const Spec to = dense(dtype, shape, all_axes(rank), misalignment());
    tiled += expect_same_as_cpu(identity, {from}, {to}).starts_with("tile") ? 1 : 0;
  }
  EXPECT_GT(tiled, count / 2);
}

TEST(TileKernel, TransposesWithFullSizeBlocks) {
  const Function identity = fuse([](auto x) { return x; });
  for (const Dims& shape : {Dims{512, 384}, Dims{517, 391}}) {
    EXPECT_THAT(expect_same_as_cpu(identity, {dense(DType::uint8, shape, {1, 0})},
                                   {dense(DType::uint8, shape)}, {}),
                HasSubstr("through shared memory"));
  }
}

TEST(TileKernel, SpreadsAFewColumnsOverTheBanks) {
  const Function identity = fuse([](auto x) { return x; });
  for (const auto& [dtype, columns] : {std::pair{DType::uint8, 8}, {DType::int16, 16}}) {
    const Dims shape{20'003, columns};
    const Spec from = dense(dtype, shape, {1, 0});
    const Spec to = dense(dtype, shape);
    expect_same_as_cpu(identity, {from}, {to}, {});

    const Allocation source(from, 0);
    const Allocation target(to, 1);
    const GpuPlan plan =
        run(identity, std::vector<Argument>{source.view()}, std::vector{target.view()}, {}).at(0);
    // Whole runs would take a pass for each thread, twice over.
    EXPECT_LE(std::get<TilePlan>(plan.walk).stages.at(0).bank_conflicts,
              gpu_under_test().shared_banks / 2);
  }
}

TEST(TileKernel, KeepsAFewColumnsInOneRowIfAloneTheyWouldBeRagged) {
  const Function less = fuse([](auto a, auto b) { return a < b; });
  const Dims shape{16'384, 24};
  const Allocation a(dense(DType::uint8, shape), 0);
  const Allocation b(dense(DType::uint8, shape, {1, 0}), 1);
  const Allocation result(dense(DType::boolean, shape), 2);
  const GpuPlan plan =
      run(less, std::vector<Argument>{a.view(), b.view()}, std::vector{result.view()}, {}).at(0);
  EXPECT_FALSE(std::get<TilePlan>(plan.walk).ragged);
}

TEST(TileKernel, FusesThreeLayoutsInPlace) {
  const Function update = fuse([](auto x, auto a, auto b, auto scale) { x += a * b * scale; });
  for (int seed = 0; seed < samples(8); ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const Dims shape = random.shape(3, 90'000);
    expect_same_as_cpu(update,
                       {dense(DType::float32, shape), dense(DType::bfloat16, shape, {0, 2, 1}),
                        dense(DType::int8, shape, {1, 2, 0}), dense(DType::float32, {shape[1], 1})},
                       {});
  }
}

TEST(TileKernel, WritesAResultAndItsTransposeInOneLaunch) {
  const Function both = fuse([](auto x) {
    const Expr quantised = cast(x * 3, DType::float8_e4m3fn);
    return std::tuple(quantised, transpose(quantised, 0, 1));
  });
  for (const Dims& shape : {Dims{256, 400}, Dims{301, 411}}) {
    const std::string plan = expect_same_as_cpu(
        both, {dense(DType::bfloat16, shape)},
        {dense(DType::float8_e4m3fn, shape), dense(DType::float8_e4m3fn, {shape[1], shape[0]})});
    EXPECT_THAT(plan, testing::EndsWith("through shared memory\n"));
    EXPECT_EQ(plan.rfind("tile over"), 0);
  }
}

TEST(TileKernel, GivesWayWhenItsGeometryIsPastTheLimitOfALaunch) {
  constexpr int count = 24;
  Graph graph;
  Expr sum(graph, {.kind = NodeKind::argument, .integers = {0}});
  for (int position = 1; position < count; ++position) {
    sum = sum + Expr(graph, {.kind = NodeKind::argument, .integers = {position}});
  }
  graph.results = {sum.node()};
  const Dims shape{200, 190};
  const std::vector inputs(count, dense(DType::int16, shape, {1, 0}));
  EXPECT_THAT(expect_same_as_cpu(Function(graph), inputs, {dense(DType::int16, shape)}),
              testing::StartsWith(gpu_under_test().parameter_bytes < 4096 ? "gather" : "tile"));
}

TEST(TileKernel, LeavesTheGapsBetweenRaggedRows) {
  const Function difference = fuse([](auto a, auto b) { return a - b; });
  for (const std::int64_t row : {5, 37, 1909, 40'001}) {
    const Dims shape{100'000 / row, row};
    Spec cropped = dense(DType::uint8, shape, {0, 1}, 5);
    cropped.layout.strides[0] += 11;
    const Spec whole = dense(DType::uint8, shape);
    EXPECT_THAT(expect_same_as_cpu(difference, {cropped, dense(DType::uint8, {row})}, {whole}),
                HasSubstr(row < 16 ? "single elements" : "joined across rows"));
    EXPECT_THAT(expect_same_as_cpu(difference, {whole, cropped}, {cropped}), HasSubstr("tile"));
  }
}

}  // namespace
}  // namespace anystride::shim
