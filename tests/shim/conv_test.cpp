#include <gtest/gtest.h>

#include <deque>

#include "api/call.h"
#include "conv/gpu_arguments.h"
#include "conv/gpu_source.h"
#include "shim/arrays.h"

// Small integers make every sum exact in any order, so the GPU's kernels must leave each byte as
// the CPU's does. tests/api and tests/python hold that one to a float64 reference.

namespace anystride::shim {
namespace {

constexpr std::int64_t planar = -1;
constexpr std::int64_t interleaved = 0;  // Any other layout is a block's size.

struct Layer {
  DType dtype = DType::float16;
  Dims input;  // [N, C, H, W]
  std::int64_t filters = 0;
  std::array<std::int64_t, 2> taps{3, 3};
  ConvOptions options{.padding = {1, 1, 1, 1}};
  ConvVariant variant = ConvVariant::plain;
  std::int64_t input_layout = interleaved;
  std::int64_t output_layout = interleaved;
  bool has_residual = false;
  int misalignment = 0;
};

Spec image_spec(DType dtype, const Dims& shape, std::int64_t layout, int misalignment) {
  if (layout <= 0) {
    return dense(dtype, shape, layout == planar ? all_axes(4) : Dims{0, 2, 3, 1}, misalignment);
  }
  const Dims blocked{shape[0], ceil_div(shape[1], layout), shape[2], shape[3], layout};
  return dense(dtype, blocked, all_axes(5), misalignment);
}

class Arrays {
 public:
  View add(const Spec& spec) {
    static const Function small = fuse([](auto bytes) { return bytes % 7 - 3; });
    const auto seed = static_cast<unsigned>(held_.size());
    const Allocation bytes(dense(DType::int8, spec.layout.shape), seed);
    const Allocation values(dense(DType::int8, spec.layout.shape), seed);
    small({bytes.view()}, {values.view()});
    copy(values.view(), held_.emplace_back(spec, seed).view());
    return held_.back().view();
  }

  bool operator==(const Arrays& other) const {
    return std::ranges::equal(held_, other.held_, [](const Allocation& a, const Allocation& b) {
      return std::ranges::equal(a.bytes(), b.bytes());
    });
  }

 private:
  std::deque<Allocation> held_;
};

struct Side {
  explicit Side(const Layer& layer) {
    const bool is_integer = category(layer.dtype) == Category::integer;
    const Dims weight_shape{layer.filters, layer.input[1] / layer.options.groups, layer.taps[0],
                            layer.taps[1]};
    weight = arrays.add(dense(is_integer ? DType::int8 : layer.dtype, weight_shape));
    bias = arrays.add(dense(is_integer ? DType::int32 : layer.dtype, {layer.filters}));
    const View input =
        arrays.add(image_spec(layer.dtype, layer.input, layer.input_layout, layer.misalignment));
    filter = conv::make_filter(weight, bias, layer.options);
    const Dims shape = conv::output_shape(filter, input);
    const auto like_output = [&](std::int64_t times, std::int64_t over) {
      const Dims scaled{shape[0], shape[1], shape[2] * times / over, shape[3] * times / over};
      return arrays.add(image_spec(layer.dtype, scaled, layer.output_layout, layer.misalignment));
    };
    arguments = {input, arrays.add(dense(DType::float32, {layer.filters, 1, 1})),
                 layer.has_residual ? Argument(like_output(1, 1)) : Argument(1.5)};
    outputs = {like_output(layer.variant == ConvVariant::resize_add ? 2 : 1, 1)};
    if (layer.variant == ConvVariant::maxpool) outputs.push_back(like_output(1, 2));
    for (const View& output : outputs) addresses.push_back(output.data);
  }

  Arrays arrays;
  View weight;
  View bias;
  conv::Filter filter;
  std::vector<Argument> arguments;
  std::vector<View> outputs;
  std::vector<void*> addresses;
};

void expect_layer_same_as_cpu(const Layer& layer, const GpuDescription& device = gpu_under_test()) {
  const Function epilogue =
      fuse([&](auto y, auto scale, auto skip) { return cast(y * scale / 4 + skip, layer.dtype); });
  const Side cpu(layer);
  Conv2d(cpu.weight, cpu.bias, layer.options)
      .with_epilogue(epilogue)
      .prepare(layer.variant, cpu.arguments, cpu.outputs)
      .run(cpu.arguments, cpu.addresses, nullptr);

  const Side gpu(layer);
  const conv::Problem problem =
      conv::make_problem(gpu.filter, epilogue, layer.variant, gpu.arguments, gpu.outputs);
  const conv::GpuPlan plan = conv::plan_gpu(problem, device);
  std::vector<std::byte> packed(plan.packing.bytes);
  conv::pack(gpu.filter, plan.packing, gpu.weight, gpu.bias, packed.data(), nullptr);
  Bindings bindings;
  auto& [scalars, memory] = bindings.bind(problem.epilogue.scalars, gpu.arguments);
  memory.push_back(nullptr);
  for (void* address : gpu.addresses) memory.push_back(static_cast<std::byte*>(address));
  const conv::GpuArguments arguments =
      conv::arguments_of(problem, plan, packed.data(), memory, scalars);
  const std::string source = conv::source_of(problem, plan);
  launch(source, {plan.blocks, plan.threads, plan.shared_bytes}, &arguments);
  EXPECT_TRUE(cpu.arrays == gpu.arrays) << conv::describe(problem, plan) << source;
}

Layer random_layer(Random& random, ConvKernel kernel) {
  Layer layer;
  layer.dtype =
      random.pick({DType::float16, DType::bfloat16, DType::float32, DType::int8, DType::uint8});
  layer.taps = {random.between(1, 3), random.between(1, 4)};
  ConvOptions& options = layer.options;
  options.kernel = kernel;
  options.groups = random.pick({1, 1, 1, 2, 3});
  for (std::int64_t& stride : options.stride) stride = random.pick({1, 1, 2, 3});
  for (std::int64_t& dilation : options.dilation) dilation = random.pick({1, 1, 2});
  for (std::int64_t& padding : options.padding) padding = random.between(0, 3);
  if (category(layer.dtype) == Category::integer) options.padding_value = random.pick({0, 5});
  layer.filters = options.groups * random.pick({1, 3, 4, 8, 16, 18, 40});
  layer.input = {random.between(1, 2), options.groups * random.pick({1, 3, 8, 12, 16, 18}),
                 2 * options.stride[0] + 3 + random.between(0, 5),
                 2 * options.stride[1] + 5 + random.between(0, 14)};
  layer.variant = random.pick({ConvVariant::plain, ConvVariant::maxpool, ConvVariant::resize_add});
  for (std::int64_t* layout : {&layer.input_layout, &layer.output_layout}) {
    *layout = random.pick<std::int64_t>({planar, planar, interleaved, interleaved, 4, 8, 16, 32});
  }
  layer.has_residual = random.one_in(2);
  layer.misalignment = random.pick({0, 0, 0, 1, 2});
  return layer;
}

void expect_random_layers_same_as_cpu(ConvKernel kernel, int count) {
  for (int seed = 0; seed < samples(count); ++seed) {
    SCOPED_TRACE(seed);
    Random random(1000 * static_cast<int>(kernel) + seed);
    expect_layer_same_as_cpu(random_layer(random, kernel));
  }
}

TEST(ConvKernel, DirectTakesRandomLayers) {
  expect_random_layers_same_as_cpu(ConvKernel::direct, 6);
}

TEST(ConvKernel, GemmTakesRandomLayers) { expect_random_layers_same_as_cpu(ConvKernel::gemm, 3); }

TEST(ConvKernel, GemmSplitsTheBatchOfRandomLayers) {
  expect_random_layers_same_as_cpu(ConvKernel::gemm_split_batch, 1);
}

TEST(ConvKernel, DirectCoversSeveralTilesOfPlanes) {
  expect_layer_same_as_cpu({.input = {1, 8, 11, 70},
                            .filters = 6,
                            .variant = ConvVariant::maxpool,
                            .input_layout = planar,
                            .output_layout = planar});
}

TEST(ConvKernel, MultipliesEachDtype) {
  for (const DType dtype :
       {DType::float16, DType::bfloat16, DType::float32, DType::int8, DType::uint8}) {
    // Three chunks a filter row, so that both a pair of chunks and a single one are multiplied.
    expect_layer_same_as_cpu(
        {.dtype = dtype, .input = {1, 16 / size_of(dtype), 3, 20}, .filters = 20});
  }
}

TEST(ConvKernel, MergesTheGroupsOfADepthwiseLayer) {
  const ConvOptions options{.stride = {1, 2}, .padding = {1, 1, 1, 1}, .groups = 32};
  expect_layer_same_as_cpu({.input = {1, 32, 9, 40}, .filters = 32, .options = options});
  expect_layer_same_as_cpu({.dtype = DType::uint8,
                            .input = {2, 24, 5, 7},
                            .filters = 24,
                            .options = {.padding = {1, 1, 1, 1}, .groups = 24, .padding_value = 5},
                            .input_layout = 16});
}

TEST(ConvKernel, ExchangesResultsThatWouldLeaveGaps) {
  expect_layer_same_as_cpu({.input = {1, 8, 5, 37}, .filters = 50});
  expect_layer_same_as_cpu({.input = {1, 8, 5, 37},
                            .filters = 12,
                            .variant = ConvVariant::resize_add,
                            .output_layout = 8});
}

// As on AMD when the input spans 2 GiB or more.
TEST(ConvKernel, PadsWithoutBufferLoads) {
  GpuDescription device = gpu_under_test();
  device.has_buffer_loads = false;
  expect_layer_same_as_cpu({.dtype = DType::uint8,
                            .input = {1, 18, 7, 9},
                            .filters = 12,
                            .options = {.padding = {1, 2, 0, 1}, .padding_value = 5},
                            .input_layout = 8},
                           device);
}

TEST(ConvKernel, GemmCyclesThroughItsStagesOnAWideLayer) {
  expect_layer_same_as_cpu(
      {.input = {5, 136, 5, 6}, .filters = 120, .taps = {1, 2}, .options = {}});
}

}  // namespace
}  // namespace anystride::shim
