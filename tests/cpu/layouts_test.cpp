#include <gmock/gmock.h>

#include <algorithm>
#include <ranges>

#include "cpu/arrays.h"
#include "cpu/schedule.h"
#include "layout/text.h"

namespace anystride::cpu {
namespace {

using testing::HasSubstr;

ON_EACH_INSTRUCTION_SET(Layouts);

constexpr DType one_of_each_size[] = {DType::uint8, DType::uint16, DType::uint32, DType::uint64,
                                      DType::complex128};

Dims random_shape(Random& random, std::int64_t max_elements) {
  constexpr std::int64_t limits[] = {4, 4, 20, 70, 300, 1500};
  Dims shape;
  for (std::int64_t rank = between(random, 1, 5); rank > 0; --rank) {
    const std::int64_t room = max_elements / element_count(shape);
    const std::int64_t extent = between(random, 1, std::min(room, limits[between(random, 0, 5)]));
    shape.insert(static_cast<int>(between(random, 0, shape.size())), extent);
  }
  return shape;
}

/// Permuted, with gaps, steps, reversed axes and an offset of any number of bytes.
Layout random_layout(Random& random, const Dims& shape, int size, bool may_broadcast) {
  const auto one_in = [&](int n) { return between(random, 1, n) == 1; };
  Dims order = all_axes(shape.size());
  if (one_in(2)) std::shuffle(order.begin(), order.end(), random);
  Layout layout{shape, shape, one_in(2) ? between(random, 0, 70) : 0};
  std::int64_t stride = size * (one_in(5) ? between(random, 2, 5) : 1) + (one_in(20) ? 1 : 0);
  for (const std::int64_t axis : order | std::views::reverse) {
    layout.strides[axis] = may_broadcast && one_in(6) ? 0 : stride;
    if (layout.strides[axis] != 0) stride *= shape[axis] + (one_in(5) ? between(random, 1, 3) : 0);
    if (one_in(8))
      layout = sliced(layout, static_cast<int>(axis), shape[axis] - 1, shape[axis], -1);
  }
  return layout;
}

/// Checks the bytes between the output's elements too. Returns the kernel's description.
std::string expect_copied(const Routines& routines, DType dtype, const Layout& from,
                          const Layout& to, bool as_if_large = false) {
  Random random(1);
  Array source(dtype, from, random);
  Array target(dtype, to, random);
  Array expected = target;
  for (std::int64_t i = 0, count = element_count(to.shape); i < count; ++i) {
    std::memcpy(expected.at(i), source.at(i), size_of(dtype));
  }
  LoopBuilder builder;
  builder.store(target, builder.load(source));
  std::string description = builder.run(routines, as_if_large);
  EXPECT_TRUE(target.bytes == expected.bytes)
      << text(to.shape, " from ", from.strides, " to ", to.strides, "\n", description);
  return description;
}

TEST_P(Layouts, CopiesBetweenAnyTwo) {
  Random random(7);
  for (int trial = 0; trial < 1500 && !HasFailure(); ++trial) {
    const DType dtype = one_of_each_size[between(random, 0, 4)];
    const Dims shape = random_shape(random, trial % 50 == 0 ? 400'000 : 12'000);
    const Layout from = random_layout(random, shape, size_of(dtype), true);
    expect_copied(*GetParam(), dtype, from, random_layout(random, shape, size_of(dtype), false),
                  trial % 3 == 0);
  }
}

TEST_P(Layouts, TilesWithNoStageJoinAlongLinesOrRows) {
  for (const Dims& shape : {Dims{1, 1, 300'007}, {1, 3, 100'003}, {3, 201, 700}, {1, 1001, 300}}) {
    const Layout cropped{shape, {(shape[1] + 1) * (shape[2] + 3) * 4, (shape[2] + 3) * 4, 4}};
    const Layout column{shape, {shape[1] * 4, 4, 0}};
    for (const Layout& from : {cropped, column}) {
      expect_copied(*GetParam(), DType::uint32, from, cropped);
      expect_copied(*GetParam(), DType::uint32, from, row_major_layout(shape, 4), true);
    }
  }
}

TEST_P(Layouts, CommonOnesMoveInRegisters) {
  for (const DType dtype : std::span(one_of_each_size).first(4)) {
    const int size = size_of(dtype);
    const auto describe = [&](const Dims& shape, Dims strides, std::int64_t offset = 0) {
      for (std::int64_t& stride : strides) stride *= size;
      return expect_copied(*GetParam(), dtype, {shape, strides, offset * size},
                           row_major_layout(shape, size));
    };
    EXPECT_THAT(describe({301, 517}, {1, 301}), HasSubstr("transposed"));
    EXPECT_THAT(describe({999}, {-1}, 998), HasSubstr("reversed"));
    for (int group = 2; group <= max_group; ++group) {
      EXPECT_THAT(describe({group, 9001}, {1, group}), HasSubstr("split"));
      EXPECT_THAT(describe({9001, group}, {1, 9001}), HasSubstr("interleaved"));
      EXPECT_THAT(describe({999}, {group}), HasSubstr("picked"));
    }
  }
}

TEST_P(Layouts, ACopyHasNoStageUnlessItStreamsOrScattersItsStores) {
  const auto describe = [&](const Dims& shape, const Dims& strides, bool as_if_large) {
    return expect_copied(*GetParam(), DType::uint32, {shape, strides}, row_major_layout(shape, 4),
                         as_if_large);
  };
  EXPECT_THAT(describe({500, 9, 7}, {252, 4, 36}, false), HasSubstr("no stage"));
  EXPECT_THAT(describe({500, 9, 7}, {252, 4, 36}, true), HasSubstr("staged"));
  EXPECT_THAT(describe({301, 517}, {4, 1204}, false), HasSubstr("staged"));
}

TEST_P(Layouts, ChannelsSplitAndInterleaveAtEveryLength) {
  for (const DType dtype : one_of_each_size) {
    const int size = size_of(dtype);
    for (int group = 2; group <= max_group; ++group) {
      for (int pixels = 1; pixels <= 2 * cache_line + 1 && !HasFailure(); ++pixels) {
        for (const Dims& shape : {Dims{group, pixels}, Dims{pixels, group}}) {
          expect_copied(*GetParam(), dtype, {shape, {size, shape[0] * size}},
                        row_major_layout(shape, size));
        }
      }
    }
  }
}

TEST_P(Layouts, EachOperandOfAnExpressionHasItsOwn) {
  Random random(11);
  for (int trial = 0; trial < 500 && !HasFailure(); ++trial) {
    const Dims shape = random_shape(random, trial % 25 == 0 ? 300'000 : 12'000);
    const auto array = [&](DType dtype, bool is_input) {
      return Array(dtype, random_layout(random, shape, size_of(dtype), is_input), random);
    };
    Array a = array(DType::uint8, true);
    Array b = array(DType::uint32, true);
    Array sum = array(DType::uint32, false);
    Array index = array(DType::int64, false);
    const Layout counter = row_major_layout(shape, 3);

    LoopBuilder builder;
    constexpr DType u32 = DType::uint32;
    const int scaled =
        builder.op(Op::mul, u32, {builder.cast(builder.load(a), u32), builder.scalar(u32, 1001U)});
    builder.store(sum, builder.op(Op::add, u32, {scaled, builder.load(b)}));
    const bool has_index = trial % 2 == 0;
    if (has_index) builder.store(index, builder.load({no_memory, DType::int64, counter}));

    Array expected_sum = sum;
    Array expected_index = index;
    for (std::int64_t i = 0, count = element_count(shape); i < count; ++i) {
      expected_sum.set(i, a.get<std::uint8_t>(i) * 1001U + b.get<std::uint32_t>(i));
      if (has_index) expected_index.set(i, 3 * i);
    }
    const std::string description = builder.run(*GetParam(), trial % 3 == 0);
    EXPECT_TRUE(sum.bytes == expected_sum.bytes && index.bytes == expected_index.bytes)
        << "trial " << trial << "\n"
        << description;
  }
}

TEST_P(Layouts, SwapsTwoArraysInPlace) {
  Random random(3);
  Array a(DType::uint16, row_major_layout({5003}, 2), random);
  Array b(DType::uint16, row_major_layout({5003}, 2), random);
  const Array old_a = a;
  const Array old_b = b;
  LoopBuilder builder;
  const int from_a = builder.load(a);
  builder.store(a, builder.load(b));
  builder.store(b, from_a);
  builder.run(*GetParam());
  EXPECT_TRUE(a.bytes == old_b.bytes && b.bytes == old_a.bytes);
}

TEST(Scratch, StaysUnderOneMebibyteAThread) {
  Random random(5);
  for (int trial = 0; trial < 3000; ++trial) {
    const Dims shape = random_shape(random, std::int64_t{1} << 36);
    Loop loop;
    for (std::int64_t k = between(random, 1, 16); k > 0; --k) {
      const DType dtype = one_of_each_size[between(random, 0, 4)];
      const int slot = static_cast<int>(loop.loads.size());
      loop.loads.push_back({0, dtype, random_layout(random, shape, size_of(dtype), true)});
      loop.stores.push_back({1, dtype, random_layout(random, shape, size_of(dtype), false)});
      loop.code.push_back({Step::load, dtype, {}, slot});
      loop.results.push_back(slot);
    }
    const Schedule schedule(loop, chosen_routines());
    ASSERT_LE(schedule.scratch_bytes, 1 << 20) << to_string(schedule);
  }
}

}  // namespace
}  // namespace anystride::cpu
