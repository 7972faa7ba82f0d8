#include "conv/gpu_arguments.h"

#include <algorithm>
#include <bit>

#include "layout/divisor.h"

namespace anystride::conv {
namespace {

DivisorWords divisor_of(std::int64_t value) {
  const MagicDivisor magic = magic_divisor(value, 32);
  return {static_cast<std::uint32_t>(value), static_cast<std::uint32_t>(magic.multiplier),
          static_cast<std::uint32_t>(magic.shift)};
}

kernels::GlobalAddress address_of(const std::byte* pointer) {
  return std::bit_cast<kernels::GlobalAddress>(pointer);
}

bool pairs_are_words(const Image& output) {
  const int size = size_of(output.dtype);
  const Dims& strides = output.layout.strides;
  const std::int64_t starts =
      output.misalignment | strides[batch_axis] | strides[channel_axis] | strides[row_axis];
  return output.block == 0 && strides[column_axis] == size && starts % (2 * size) == 0 &&
         output.layout.shape[column_axis] % 2 == 0;
}

}  // namespace

GpuArguments arguments_of(const Problem& problem, const GpuPlan& plan, const std::byte* packed,
                          std::span<std::byte* const> memory, std::span<const ScalarBits> scalars) {
  const auto argument_of = [&](const Image& image) {
    const Dims& strides = image.layout.strides;
    return kernels::ImageArgument{.base = address_of(memory[image.memory] + image.layout.offset),
                                  .image = strides[batch_axis],
                                  .block = image.block_stride,
                                  .channel = strides[channel_axis],
                                  .row = strides[row_axis],
                                  .column = strides[column_axis]};
  };
  const Filter& filter = problem.filter;
  const Dims& input_shape = problem.input.layout.shape;
  const Span buffer = plan.input_buffer.value_or(Span{});
  GpuArguments arguments{
      .scalars = {},
      .input = argument_of(problem.input),
      .output = argument_of(problem.outputs.front()),
      .pooled = argument_of(problem.outputs.back()),
      .loads = {},
      .weights = address_of(packed),
      .bias = address_of(packed + plan.packing.bias),
      .images = static_cast<int>(problem.shape[batch_axis]),
      .input_rows = static_cast<int>(input_shape[row_axis]),
      .input_columns = static_cast<int>(input_shape[column_axis]),
      .output_rows = static_cast<int>(problem.shape[row_axis]),
      .output_columns = static_cast<int>(problem.shape[column_axis]),
      .top = static_cast<int>(filter.padding_before(0)),
      .left = static_cast<int>(filter.padding_before(1)),
      .padding = static_cast<std::uint8_t>(filter.options.padding_value) * 0x01010101U,
      .pairs_are_words = pairs_are_words(problem.outputs.front()) ? 1 : 0,
      .columns = divisor_of(plan.sites_across),
      .rows = divisor_of(plan.sites_down),
      .input_origin = static_cast<std::uint32_t>(problem.input.layout.offset - buffer.begin),
      .input_bytes = static_cast<std::uint32_t>(buffer.size())};
  std::ranges::copy(scalars, arguments.scalars);
  for (std::size_t slot = 0; slot < problem.epilogue.loads.size(); ++slot) {
    if (const auto& load = problem.epilogue.loads[slot]) arguments.loads[slot] = argument_of(*load);
  }
  return arguments;
}

}  // namespace anystride::conv
