#include "anystride/transform.h"

#include <gmock/gmock.h>

#include "layout/indices.h"

namespace anystride {
namespace {

using T = Transform;
using Lower = std::optional<Dims>;

template <class Law>
void expect_law(const Transform& transform, const Dims& upper, const Law& law) {
  ASSERT_EQ(transform.upper_shape(), upper) << to_string(transform);
  for (const Dims& index : indices_of(upper)) {
    ASSERT_EQ(transform(index), Lower(law(index))) << to_string(transform);
  }
}

TEST(Transform, ObeysItsLawAtEveryCoordinate) {
  expect_law(T::pass_through(5), {5}, [](Dims i) { return i; });
  expect_law(T::pad(5, 2, 1), {8},
             [](Dims i) { return i[0] < 2 || i[0] > 6 ? Lower() : Dims{i[0] - 2}; });
  expect_law(T::embed(13, {3, 4}, {3, 2}), {3, 4},
             [](Dims i) { return Dims{3 * i[0] + 2 * i[1]}; });
  expect_law(T::merge({3, 7, 5}), {105},
             [](Dims i) { return Dims{i[0] / 35, i[0] / 5 % 7, i[0] % 5}; });
  expect_law(T::unmerge({3, 7}), {3, 7}, [](Dims i) { return Dims{7 * i[0] + i[1]}; });
  expect_law(T::slice(10, 1, 9, 3), {3}, [](Dims i) { return Dims{1 + 3 * i[0]}; });
  expect_law(T::slice(10, 9, -1, -2), {5}, [](Dims i) { return Dims{9 - 2 * i[0]}; });
  expect_law(T::freeze(10, 4), {}, [](Dims) { return Dims{4}; });
  expect_law(T::insert(6), {6}, [](Dims) { return Dims{}; });
  expect_law(T::vectorize(24, 8), {3}, [](Dims i) { return Dims{8 * i[0]}; });
}

TEST(Transform, MergesIndicesPast32Bits) {
  const std::int64_t extent = 3'000'000'019;
  EXPECT_EQ(T::merge({extent, extent})({extent * extent - 2}), (Dims{extent - 1, extent - 2}));
}

TEST(CoordinateMap, UnmergeUndoesMerge) {
  const CoordinateMap columns({3, 5}, {1, 4});
  const CoordinateMap back =
      columns.then({{T::merge({3, 5}), {0, 1}, {0}}}).then({{T::unmerge({3, 5}), {0}, {0, 1}}});
  for (const Dims& index : indices_of({3, 5})) EXPECT_EQ(back.offset(index), columns.offset(index));
}

TEST(CoordinateMap, CollapsesAffineChainsToStrides) {
  const CoordinateMap map = CoordinateMap({4, 6, 8}, {48, 8, 1})
                                .then({{T::merge({4, 6}), {0, 1}, {1}},
                                       {T::vectorize(8, 2), {2}, {0}},
                                       {T::insert(2), {}, {2}}})
                                .then({{T::freeze(4, 3), {0}, {}},
                                       {T::slice(24, 22, 0, -5), {1}, {0}},
                                       {T::pad(2, 0, 0), {2}, {1}}});
  ASSERT_EQ(map.strided(), (Strided{{-40, 0}, 182}));
  for (const Dims& index : indices_of(map.shape())) {
    EXPECT_EQ(map.offset(index), 182 - 40 * index[0]);
  }
  EXPECT_FALSE(CoordinateMap({4, 6}, {8, 1}).then({{T::merge({4, 6}), {0, 1}, {0}}}).strided());
}

TEST(CoordinateMap, ViewsAnImageAsAConvolutionsMatrix) {
  // 2 channels of 5 x 6, a 3 x 3 filter, stride 2, padding 1.
  const CoordinateMap matrix =
      CoordinateMap({2, 5, 6}, {30, 6, 1})
          .then({{T::pass_through(2), {0}, {0}},
                 {T::pad(5, 1, 1), {1}, {1}},
                 {T::pad(6, 1, 1), {2}, {2}}})
          .then({{T::pass_through(2), {0}, {0}},
                 {T::embed(7, {3, 3}, {1, 2}), {1}, {1, 3}},
                 {T::embed(8, {3, 3}, {1, 2}), {2}, {2, 4}}})
          .then({{T::merge({2, 3, 3}), {0, 1, 2}, {0}}, {T::merge({3, 3}), {3, 4}, {1}}});
  ASSERT_EQ(matrix.shape(), (Dims{18, 9}));
  EXPECT_FALSE(matrix.strided());
  for (const Dims& i : indices_of(matrix.shape())) {
    const std::int64_t y = i[0] / 3 % 3 + 2 * (i[1] / 3) - 1;
    const std::int64_t x = i[0] % 3 + 2 * (i[1] % 3) - 1;
    const bool inside = y >= 0 && y < 5 && x >= 0 && x < 6;
    EXPECT_EQ(matrix.offset(i), inside ? std::optional(i[0] / 9 * 30 + y * 6 + x) : std::nullopt);
  }
  EXPECT_THAT(to_string(matrix), testing::HasSubstr("[1] -> [1, 3]: embed([3, 3] by [1, 2]"));
}

TEST(CoordinateMap, RefusesWhatIsInvalid) {
  const CoordinateMap map({4, 6}, {6, 1});
  const Link rows{T::pass_through(4), {0}, {0}};
  EXPECT_THROW(map.then({rows}), std::invalid_argument);
  EXPECT_THROW(map.then({rows, rows}), std::invalid_argument);
  EXPECT_THROW(map.then({rows, {T::pass_through(5), {1}, {1}}}), std::invalid_argument);
  EXPECT_THROW(map.then({rows, {T::pass_through(6), {1}, {2}}}), std::invalid_argument);
  EXPECT_THROW(map.then({rows, {T::unmerge({2, 3}), {1}, {1}}}), std::invalid_argument);
  EXPECT_THROW(map.offset({4, 0}), std::invalid_argument);
  EXPECT_THROW(T::embed(12, {3, 4}, {3, 2}), std::invalid_argument);
  EXPECT_THROW(T::slice(10, 2, 12), std::invalid_argument);
  EXPECT_THROW(T::freeze(10, 10), std::invalid_argument);
  EXPECT_THROW(T::vectorize(10, 4), std::invalid_argument);
  EXPECT_THROW(T::pad(10, -1, 0), std::invalid_argument);
  EXPECT_THROW(T::merge({3, 0}), std::invalid_argument);
}

}  // namespace
}  // namespace anystride
