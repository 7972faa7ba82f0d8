#include <gmock/gmock.h>

#include <stdexcept>
#include <vector>

#include "anystride/anystride.h"
#include "conv/cpu_conv.h"
#include "random.h"

namespace anystride {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

struct Floats {
  explicit Floats(const Dims& shape, std::vector<float> given = {}) : values(std::move(given)) {
    values.resize(element_count(shape));
    view = View(values.data(), DType::float32, shape);
  }

  std::vector<float> values;
  View view;
};

TEST(Conv2d, RunsEachVariantThroughItsEpilogue) {
  const Floats weight({1, 1, 1, 2}, {1, 10});
  const Floats bias({1}, {-30});
  const Floats x({1, 1, 2, 3}, {1, 2, 3, 4, 5, 6});
  const Conv2d conv = Conv2d(weight.view, bias.view).with_epilogue(fuse([](auto y, auto slope) {
    return leaky_relu(y, slope);
  }));
  const Floats out({1, 1, 2, 2});
  const Floats pooled({1, 1, 1, 1});
  const Floats target({1, 1, 4, 4}, {100});

  conv({x.view, 2.0}, out.view);
  EXPECT_THAT(out.values, ElementsAre(-18, 2, 24, 35));
  conv.maxpool({x.view, -5.0}, out.view, pooled.view);
  EXPECT_THAT(pooled.values, ElementsAre(45));
  conv.resize_add({x.view, 0.0}, target.view);
  EXPECT_THAT(target.values, ElementsAre(100, 0, 2, 2, 0, 0, 2, 2, 24, 24, 35, 35, 24, 24, 35, 35));
}

TEST(Conv2d, RefusesAMissingArgumentBeforeWriting) {
  const Floats x({1, 1, 1, 1}, {1});
  const Floats out({1, 1, 1, 1});
  const Conv2d conv = Conv2d(x.view, {}).with_epilogue(fuse([](auto y, auto z) { return y + z; }));
  EXPECT_THAT([&] { conv({x.view}, out.view); },
              ThrowsMessage<std::invalid_argument>(HasSubstr("argument 1 is missing")));
  EXPECT_THAT(out.values, Each(0));
}

TEST(Conv2d, RefusesImagesThatOverflowAnyMemory) {
  const Floats weight({1, 1, 1, 1}, {1});
  const Floats image({1, 1, 2, 2});
  const Conv2d conv(weight.view, {});
  View vast = image.view;
  vast.byte_strides = {0, 0, 1LL << 62, -(1LL << 62)};
  const auto overflows = ThrowsMessage<std::invalid_argument>(HasSubstr("overflows any memory"));
  EXPECT_THAT([&] { conv({vast}, image.view); }, overflows);
  EXPECT_THAT([&] { conv({image.view}, vast); }, overflows);
}

TEST(Conv2d, IsTheProductOfItsIm2colViewOnEveryInstructionSet) {
  for (int seed = 0; seed < rounds(20); ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const auto pick = [&] { return random.between(1, 3); };
    const auto draw = [&](const Dims& shape) {
      Floats floats(shape);
      for (float& value : floats.values) value = random.between(-4, 4);
      return floats;
    };
    const Floats weight = draw({random.between(1, 9), pick(), pick(), pick()});
    const Floats x =
        draw({pick(), weight.view.shape[1], random.between(7, 12), random.between(7, 70)});
    const conv::Filter filter = conv::make_filter(weight.view, {},
                                                  {.stride = {pick(), pick()},
                                                   .padding = {pick(), 0, pick(), pick()},
                                                   .dilation = {pick(), pick()}});
    const Argument input = x.view;
    const conv::Problem problem = conv::make_problem(filter, fuse([](auto y) { return y; }),
                                                     ConvVariant::plain, {&input, 1}, {});

    const CoordinateMap matrix = conv::im2col(problem);
    const std::int64_t pixels = problem.shape[2] * problem.shape[3];
    const std::int64_t taps = filter.rows * filter.columns;
    Floats expected(problem.shape);
    for (std::int64_t row = 0; row < matrix.shape()[0]; ++row) {
      for (std::int64_t column = 0; column < matrix.shape()[1]; ++column) {
        const std::optional<std::int64_t> offset = matrix.offset({row, column});
        for (std::int64_t k = 0; offset && k < filter.filters; ++k) {
          expected.values[(row / pixels * filter.filters + k) * pixels + row % pixels] +=
              x.values[*offset / 4] *
              weight.values[(k * filter.channels + column % filter.channels) * taps +
                            column / filter.channels];
        }
      }
    }

    const conv::Packing packing(filter, MatrixUnit::none);
    std::vector<std::byte> packed(packing.bytes);
    conv::pack(filter, packing, weight.view, {}, packed.data(), nullptr);
    for (const cpu::Routines* routines : cpu::supported_routines()) {
      const Floats out(problem.shape);
      const std::vector<std::byte*> memory{static_cast<std::byte*>(x.view.data), nullptr,
                                           static_cast<std::byte*>(out.view.data)};
      conv::CpuConv(problem, *routines).run(packed.data(), memory, {});
      EXPECT_EQ(out.values, expected.values) << routines->name;
    }
  }
}

}  // namespace
}  // namespace anystride
