#include <gmock/gmock.h>

#include <vector>

#include "anystride/anystride.h"

namespace anystride {
namespace {

using testing::ElementsAre;

TEST(Derivative, LeavesABroadcastAxisToBeSummed) {
  std::vector<float> x{1, 2, 3, 4};
  std::vector<float> scale{10, 20};
  std::vector<float> given{1, 1, 2, 2};
  const std::vector<Argument> values{View(x.data(), DType::float32, {2, 2}),
                                     View(scale.data(), DType::float32, {2}),
                                     View(given.data(), DType::float32, {2, 2})};
  const Function scaled = fuse([](auto x, auto scale) { return x * scale; });
  const auto derivative =
      scaled.derivative(std::span(values).first(2), {.wanted = {false, true}, .given = {true}});

  EXPECT_THAT(derivative->reads, ElementsAre(true, false));
  EXPECT_THAT(derivative->gradients, ElementsAre(ElementsAre(), ElementsAre(3)));
  ASSERT_EQ(derivative->stages.size(), 1);
  EXPECT_EQ(derivative->stages[0].shapes.at(0), Dims{2});
  std::vector<float> terms(4);
  const View output(terms.data(), DType::float32, {2, 2});
  derivative->stages[0].function(values, std::span(&output, 1));
  EXPECT_THAT(terms, ElementsAre(1, 2, 6, 8));
}

TEST(Derivative, OfAGatedRotationIsOneLaunch) {
  std::vector<float> memory(3 * 64);
  std::vector<Argument> values;
  values.reserve(3);
  for (int i = 0; i < 3; ++i) values.emplace_back(View(&memory[64 * i], DType::float32, {4, 16}));
  const Function rotate = fuse([](auto x, auto gate) {
    const std::vector<Expr> halves = chunk(x, 2, -1);
    return x + cat({-halves[1], halves[0]}, -1) * silu(gate);
  });
  const auto derivative =
      rotate.derivative(std::span(values).first(2), {.wanted = {true, true}, .given = {true}});

  ASSERT_EQ(derivative->stages.size(), 1);
  const Report report = derivative->stages[0].function.explain(values);
  EXPECT_EQ(report.kernels.size(), 1);
  EXPECT_EQ(report.temporary_bytes, 0);
}

}  // namespace
}  // namespace anystride
