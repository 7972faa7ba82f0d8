#include "conv/filter.h"

#include <algorithm>
#include <span>

#include "layout/layout.h"
#include "layout/text.h"

namespace anystride::conv {
namespace {

void check_range(std::string_view name, std::span<const std::int64_t> values, std::int64_t least) {
  constexpr std::int64_t most = 1 << 20;
  if (std::ranges::any_of(values, [&](std::int64_t n) { return n < least || n > most; })) {
    refuse("conv2d: ", name, " must be from ", least, " to ", most, ", not ", Dims(values));
  }
}

std::int64_t channels_of(const View& weight, const ConvOptions& options) {
  const std::int64_t block = weight.shape.size() == 5 ? weight.shape[4] : 1;
  if (!options.channels) return weight.shape[1] * block;
  const std::int64_t channels = *options.channels / options.groups;
  if (*options.channels % options.groups != 0 || ceil_div(channels, block) != weight.shape[1]) {
    refuse("conv2d: weights of shape ", weight.shape, " do not fit ", *options.channels,
           " channels in ", options.groups, " groups");
  }
  return channels;
}

void check_bias(const View& bias, const Filter& filter) {
  if (bias.shape != Dims{filter.all_filters()}) {
    refuse("conv2d: the bias has shape ", bias.shape, ", but there are ", filter.all_filters(),
           " filters");
  }
  if (bias.device != filter.device) {
    refuse("conv2d: the weights are on ", filter.device, ", but the bias is on ", bias.device);
  }
  if (category(bias.dtype) != Category::floating && bias.dtype != filter.sum_dtype()) {
    refuse("conv2d: the bias is ", bias.dtype, ", but must be a float",
           filter.is_integer() ? " or int32" : "");
  }
}

}  // namespace

Filter make_filter(const View& weight, const std::optional<View>& bias,
                   const ConvOptions& options) {
  const Dims& shape = weight.shape;
  if ((shape.size() != 4 && shape.size() != 5) || std::ranges::min(shape) < 1) {
    refuse("conv2d: the weights must be [K, C, Y, X] or [K, C0, Y, X, C1] and not empty, but have ",
           "shape ", shape);
  }
  constexpr std::array dtypes{DType::float16, DType::bfloat16, DType::float32, DType::int8};
  if (!std::ranges::contains(dtypes, weight.dtype)) {
    refuse("conv2d: the weights are ", weight.dtype,
           ", but must be float16, bfloat16, float32 or int8");
  }
  check_range("the weights' extents", shape, 1);
  check_range("stride", options.stride, 1);
  check_range("dilation", options.dilation, 1);
  check_range("padding", options.padding, 0);
  check_range("groups", {&options.groups, 1}, 1);
  if (shape[0] % options.groups != 0) {
    refuse("conv2d: ", shape[0], " filters do not divide into ", options.groups, " groups");
  }

  Filter filter{.options = options,
                .dtype = weight.dtype,
                .device = weight.device,
                .filters = shape[0] / options.groups,
                .channels = channels_of(weight, options),
                .rows = shape[2],
                .columns = shape[3]};
  const std::int64_t taps = element_count({filter.rows, filter.columns, filter.all_channels()});
  if (std::max({filter.reach(0), filter.reach(1), taps}) >= max_extent) {
    refuse("conv2d: a filter of shape ", shape, " and dilation ", Dims(options.dilation),
           " is too large");
  }
  if (options.padding_value != 0 && !filter.is_integer()) {
    refuse("conv2d: a padding value is for integer input, but the weights are ", weight.dtype);
  }
  if (bias) {
    check_bias(*bias, filter);
    filter.adds_bias_late = filter.is_integer() && bias->dtype != DType::int32;
  }
  return filter;
}

}  // namespace anystride::conv
