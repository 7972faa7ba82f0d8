#include "layout/layout.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "layout/divisor.h"
#include "layout/indices.h"
#include "layout/locate.h"
#include "layout/overlap.h"
#include "random.h"

namespace anystride {
namespace {

Layout any_strides(Random& random) {
  Layout layout{{}, {}, random.between(0, 40)};
  for (auto axes = random.between(0, 3); axes > 0; --axes) {
    layout.shape.push_back(random.between(1, 5));
    layout.strides.push_back(random.between(-24, 24));
  }
  return layout;
}

/// What slicing and permuting can make of 360 elements.
Layout any_view(Random& random) {
  Layout layout = row_major_layout(
      random.pick<Dims>({{360}, {10, 36}, {18, 20}, {4, 9, 10}, {6, 5, 12}, {2, 3, 4, 15}}), 4);
  for (int axis = 0; axis < layout.rank(); ++axis) {
    const std::int64_t extent = layout.shape[axis];
    if (random.one_in(4)) layout = sliced(layout, axis, extent - 1, extent, -1);
    if (random.one_in(2)) continue;
    const std::int64_t start = random.between(0, extent - 1);
    const std::int64_t step = random.pick({1, 1, 2, 3});
    layout = sliced(layout, axis, start, random.between(1, ceil_div(extent - start, step)), step);
  }
  return permuted(layout, random.order(layout.rank()));
}

std::multiset<std::int64_t> bytes_of(const Layout& layout, int size) {
  std::multiset<std::int64_t> bytes;
  for (const std::int64_t offset : offsets_of(layout)) {
    for (int byte = 0; byte < size; ++byte) bytes.insert(offset + byte);
  }
  return bytes;
}

TEST(Overlap, AgreesWithComparingEveryByte) {
  Random random(1);
  for (int round = 0; round < rounds(5000); ++round) {
    const Layout a = any_strides(random);
    const Layout b = any_strides(random);
    const int a_size = random.pick({1, 2, 4});
    const int b_size = random.pick({1, 2, 4});
    const auto a_bytes = bytes_of(a, a_size);
    const auto b_bytes = bytes_of(b, b_size);
    ASSERT_EQ(may_overlap(a, a_size, b, b_size),
              std::ranges::any_of(a_bytes, [&](auto byte) { return b_bytes.contains(byte); }));
    ASSERT_EQ(may_overlap_itself(a, a_size), std::ranges::adjacent_find(a_bytes) != a_bytes.end());
  }
}

TEST(Overlap, SeparatesLargeInterleavedViews) {
  const Layout even{{1 << 20, 1 << 12}, {1 << 15, 8}, 0};
  const Layout odd{{1 << 20, 1 << 11}, {1 << 15, 16}, 4};
  EXPECT_FALSE(may_overlap(even, 4, odd, 4));
  EXPECT_TRUE(may_overlap(even, 8, odd, 4));
}

TEST(Coalesce, PairsTheSameElements) {
  Random random(2);
  for (int round = 0; round < rounds(1000); ++round) {
    Layout a = any_view(random);
    Layout b = dense_layout(a.shape, random.order(a.rank()), 2);
    const auto pairs = [&] {
      std::set<std::pair<std::int64_t, std::int64_t>> all;
      std::ranges::transform(offsets_of(a), offsets_of(b), std::inserter(all, all.end()),
                             [](auto x, auto y) { return std::pair(x, y); });
      return all;
    };
    const auto before = pairs();
    coalesce(std::array{&a, &b});
    ASSERT_EQ(pairs(), before);
    ASSERT_TRUE(std::ranges::is_sorted(offsets_of(a)));
  }
}

TEST(Reshape, KeepsTheOrderOfTheElementsOrDeclines) {
  Random random(3);
  for (int round = 0; round < rounds(1000); ++round) {
    const Layout view = any_view(random);
    const std::int64_t count = element_count(view.shape);
    const std::int64_t rows = std::gcd(count, random.between(1, 12));
    if (const auto result = reshaped(view, {rows, 1, count / rows}, 4)) {
      ASSERT_EQ(offsets_of(*result), offsets_of(view));
    } else {
      ASSERT_FALSE(is_dense(view, all_axes(view.rank()), 4));
    }
  }
}

/// Follows `locate`'s requests to the end. Gives the number of elements found inside.
std::int64_t check_located(const Layout& access, const Layout& region) {
  const Location location = locate(access, region);
  if (const auto* factor = std::get_if<Factor>(&location)) {
    return check_located(unmerged(access, factor->axis, factor->inner), region);
  }
  if (const auto* cut = std::get_if<Cut>(&location)) {
    const std::int64_t rest = access.shape[cut->axis] - cut->at;
    return check_located(sliced(access, cut->axis, 0, cut->at), region) +
           check_located(sliced(access, cut->axis, cut->at, rest), region);
  }
  const auto* inside = std::get_if<Inside>(&location);
  if (inside == nullptr) return 0;
  EXPECT_EQ(offsets_of(inside->compose(region)), offsets_of(access));
  return element_count(access.shape);
}

TEST(Locate, FindsExactlyTheElementsThatTheRegionHolds) {
  Random random(4);
  for (int round = 0; round < rounds(3000); ++round) {
    const Layout access = any_view(random);
    Layout region = any_view(random);
    coalesce(std::array{&region});
    const auto held = bytes_of(region, 1);
    ASSERT_EQ(
        check_located(access, region),
        std::ranges::count_if(offsets_of(access), [&](auto at) { return held.contains(at); }));
  }
}

TEST(MagicDivisor, IsExactUpToTheTopBit) {
  Random random(5);
  for (const int bits : {32, 64}) {
    const auto most = static_cast<std::int64_t>((std::uint64_t{1} << (bits - 1)) - 1);
    for (int round = 0; round < rounds(20'000); ++round) {
      const std::int64_t divisor = random.between(1, most >> random.between(0, bits - 2));
      const std::int64_t multiple = random.between(1, most) / divisor * divisor;
      for (const std::int64_t n : {std::int64_t{0}, most, multiple, std::abs(multiple - 1)}) {
        ASSERT_EQ(magic_divisor(divisor, bits).quotient(n, bits), n / divisor);
      }
    }
  }
}

TEST(Dims, RefusesRanksAndSizesPastTheLimits) {
  EXPECT_THROW(Dims::filled(max_rank + 1, 1), std::invalid_argument);
  EXPECT_THROW(element_count({1LL << 32, 1LL << 32}), std::invalid_argument);
  EXPECT_THROW(span_of({{5}, {1LL << 62}}, 1), std::invalid_argument);
}

}  // namespace
}  // namespace anystride
