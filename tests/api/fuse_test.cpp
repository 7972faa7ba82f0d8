#include <gmock/gmock.h>

#include <cmath>
#include <numeric>
#include <thread>
#include <vector>

#include "anystride/anystride.h"

namespace anystride {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

std::vector<float> counting(int count) {
  std::vector<float> values(count);
  std::ranges::iota(values, 0);
  return values;
}

View floats(std::vector<float>& values, const Dims& shape) {
  return {values.data(), DType::float32, shape};
}

template <class Work>
void expect_refusal(const std::string& message, const Work& work) {
  EXPECT_THAT(work, ThrowsMessage<std::invalid_argument>(HasSubstr(message)));
}

TEST(Fuse, BroadcastsAndTakesScalarsAsArguments) {
  const Function axpy = fuse([](auto a, auto x, auto y) { return (1 - a) * x + y; });
  std::vector<float> x = counting(4);
  std::vector<float> y = {10, 20};
  std::vector<float> out(4);
  axpy({-2, floats(x, {2, 2}), floats(y, {2})}, {floats(out, {2, 2})});
  EXPECT_THAT(out, ElementsAre(10, 23, 16, 29));
  axpy({0.5, floats(x, {2, 2}), floats(y, {2, 1})}, {floats(out, {2, 2})});
  EXPECT_THAT(out, ElementsAre(10, 10.5, 21, 21.5));
}

TEST(Fuse, FreezesWhatALambdaCaptures) {
  double scale = 2;
  const Function scaled = fuse([&](const Expr& x) { return x * scale; });
  scale = 3;
  std::vector<float> x = counting(3);
  scaled({floats(x, {3})}, {floats(x, {3})});
  EXPECT_THAT(x, ElementsAre(0, 2, 4));
}

TEST(Fuse, GivesSeveralResultsAndWritesInProgramOrder) {
  const Function step = fuse([](auto x, auto y) {
    const Expr before = x + 0;
    slice(x, 0, 1) *= 10;
    return std::tuple(before, x + y);
  });
  std::vector<float> x = counting(3);
  std::vector<float> before(3);
  std::vector<float> after(3);
  // x and y are the same memory, so y sees the write too.
  step({floats(x, {3}), floats(x, {3})}, {floats(before, {3}), floats(after, {3})});
  EXPECT_THAT(x, ElementsAre(0, 10, 20));
  EXPECT_THAT(before, ElementsAre(0, 1, 2));
  EXPECT_THAT(after, ElementsAre(0, 20, 40));
}

TEST(Fuse, CopiesInputFirstOnlyForATrueOverlap) {
  const Function add_to = fuse([](auto a, auto b) { a += b; });
  std::vector<float> b = counting(12);
  const View right(b.data() + 1, DType::float32, {3, 3}, {4, 1});
  const View left(b.data(), DType::float32, {3, 3}, {4, 1});
  EXPECT_EQ(add_to.explain({right, left}).temporary_bytes, 36);
  add_to({right, left}, {});
  EXPECT_THAT(std::vector(b.begin(), b.begin() + 4), ElementsAre(0, 1, 3, 5));

  const View even(b.data(), DType::float32, {6}, {2});
  const View odd(b.data() + 1, DType::float32, {6}, {2});
  EXPECT_EQ(add_to.explain({even, odd}).temporary_bytes, 0);
  EXPECT_EQ(add_to.explain({even, even}).temporary_bytes, 0);
}

TEST(Fuse, RotatesHalvesInPlaceInOneLaunch) {
  const Function rotate = fuse([](auto x) {
    const std::vector<Expr> halves = chunk(x, 2, -1);
    assign(x, cat({-halves[1], halves[0]}, -1));
  });
  std::vector<float> x = counting(8);
  const Report report = rotate.explain({floats(x, {2, 4})});
  EXPECT_EQ(report.kernels.size(), 1);
  EXPECT_EQ(report.bytes_moved, 2 * 8 * 4);
  rotate({floats(x, {2, 4})}, {});
  EXPECT_THAT(x, ElementsAre(-2, -3, 0, 1, -6, -7, 4, 5));
}

TEST(Fuse, CutsOnlyAtTheEdgesOfPiecesWhateverTheLayout) {
  std::vector<float> x = counting(2 * 3 * 5 * 8);
  const View heads(x.data(), DType::float32, {2, 3, 5, 8}, {120, 8, 24, 1});
  const Function rope = fuse([](auto q) {
    const std::vector<Expr> halves = chunk(q, 2, -1);
    return q + cat({-halves[1], halves[0]}, -1);
  });
  EXPECT_EQ(rope.explain({heads}).kernels.size(), 1);
  const Function padded = fuse([](auto q) { return contiguous(pad(q * 2, {1, 2, 3, 1})); });
  EXPECT_LE(padded.explain({heads}).kernels.size(), 5);
}

TEST(Fuse, PadsRollsAndReshapesComputedValues) {
  const Function moved =
      fuse([](auto x) { return roll(flatten(pad(transpose(x + 1, 0, 1), {1, 0}, -1)), 1, 0); });
  std::vector<float> x = counting(6);
  std::vector<float> out(9);
  moved({floats(x, {2, 3})}, {floats(out, {9})});
  EXPECT_THAT(out, ElementsAre(6, -1, 1, 4, -1, 2, 5, -1, 3));
}

TEST(Fuse, DescribesResultsForTheCallerToAllocate) {
  const Function function = fuse([](auto x) { return std::array{x > 2, select(x, 1, 1)}; });
  std::vector<float> x = counting(6);
  const std::array<Argument, 1> arguments{View(x.data(), DType::float32, {3, 2}, {1, 3})};
  const Call call = function.prepare(arguments);
  EXPECT_EQ(call.results()[0].dtype, DType::boolean);
  EXPECT_EQ(call.results()[0].byte_strides, (Dims{1, 3}));
  EXPECT_EQ(call.results()[1].argument, 0);
  EXPECT_EQ(call.results()[1].byte_offset, 12);

  std::vector<std::uint8_t> mask(6);
  call.run(arguments, std::array<void*, 2>{mask.data(), nullptr}, nullptr);
  EXPECT_THAT(mask, ElementsAre(0, 0, 0, 1, 1, 1));
}

TEST(Copy, ConvertsLayoutAndDtypeAndFills) {
  const std::vector<float> x = {0.9F, 300, -1, NAN};
  std::vector<std::uint8_t> bytes(4);
  const View target(bytes.data(), DType::uint8, {2, 2});
  copy(View(x.data(), DType::float32, {2, 2}, {1, 2}), target);
  EXPECT_THAT(bytes, ElementsAre(0, 0, 255, 0));
  copy(7, target);
  EXPECT_THAT(bytes, testing::Each(7));
  expect_refusal("the scalar 256 does not fit uint8", [&] { copy(256, target); });
}

TEST(Fuse, NamesTheCauseOfMisuseAndWritesNothing) {
  const Function sum = fuse([](auto a, auto b) { return a + b; });
  std::vector<float> x = counting(15);
  std::vector<float> out(15, -1);
  const View in = floats(x, {15});
  const auto into = [&](const View& output) { return [=] { sum({in, in}, {output}); }; };
  expect_refusal("add: shapes [4, 3] and [5, 3] do not broadcast (axis 0: 4 against 5)",
                 [&] { sum({floats(x, {4, 3}), floats(x, {5, 3})}, {floats(out, {5, 3})}); });
  expect_refusal("overlaps itself", into({out.data(), DType::float32, {15}, Dims{0}}));
  const View vast(x.data(), DType::float32, {2, 2}, {1LL << 60, -(1LL << 60)});
  expect_refusal("overflows any memory", [&] { sum({vast, vast}, {floats(out, {2, 2})}); });
  expect_refusal("read-only", into({std::as_const(out).data(), DType::float32, {15}}));
  expect_refusal("float32 cannot be written to int32", into({out.data(), DType::int32, {15}}));
  expect_refusal("the output has [3, 5]", into(floats(out, {3, 5})));
  expect_refusal("different devices", into({out.data(), DType::float32, {15}, Device::cuda()}));
  expect_refusal("was given no output", [&] { sum({in, in}, {}); });
  expect_refusal("argument 1 is missing", [&] { sum({in}, {floats(out, {15})}); });
  const Function twice = fuse([](auto a) { return std::pair(a + 1, a + 2); });
  expect_refusal("outputs 0 and 1 overlap",
                 [&] { twice({in}, {floats(out, {15}), floats(out, {15})}); });
  EXPECT_THAT(out, testing::Each(-1));
}

TEST(Fuse, ServesSeveralThreadsWithChangingShapes) {
  const Function doubled = fuse([](auto x) { return x + x; });
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int thread = 0; thread < 4; ++thread) {
    threads.emplace_back([&] {
      for (int count = 1; count < 1500; ++count) {
        std::vector<float> x = counting(count);
        doubled({floats(x, {count})}, {floats(x, {count})});
        ASSERT_EQ(x.back(), 2 * (count - 1));
      }
    });
  }
}

}  // namespace
}  // namespace anystride
