#include "conv/problem.h"

#include <algorithm>
#include <utility>

#include "expr/result_layout.h"
#include "layout/overlap.h"
#include "layout/text.h"

namespace anystride::conv {
namespace {

Layout absolute_layout(const View& view) {
  return {view.shape, view.byte_strides, reinterpret_cast<std::intptr_t>(view.data)};
}

bool overlap(const View& a, const View& b) {
  const Layout first = absolute_layout(a);
  const Layout second = absolute_layout(b);
  return a.device == b.device &&
         span_of(first, size_of(a.dtype)).meets(span_of(second, size_of(b.dtype))) &&
         may_overlap(first, size_of(a.dtype), second, size_of(b.dtype));
}

void check_input(const Filter& filter, const View& input) {
  if (input.device != filter.device) {
    refuse("conv2d: the weights are on ", filter.device, ", but the input is on ", input.device);
  }
  const bool is_unsigned_input = filter.is_integer() && input.dtype == DType::uint8;
  if (input.dtype != filter.dtype && !is_unsigned_input) {
    refuse("conv2d: the weights are ", filter.dtype, ", but the input is ", input.dtype);
  }
  const std::int64_t lowest = is_unsigned_input ? 0 : -128;
  const std::int64_t padding = filter.options.padding_value;
  if (padding < lowest || padding > lowest + 255) {
    refuse("conv2d: the padding value ", padding, " does not fit ", input.dtype);
  }
}

/// [N, K, H, W] of each array that the variant writes.
std::vector<Dims> shapes_written(ConvVariant variant, const Dims& shape) {
  const auto [images, filters, rows, columns] = std::array{shape[0], shape[1], shape[2], shape[3]};
  if (variant == ConvVariant::plain) return {shape};
  if (variant == ConvVariant::resize_add) return {{images, filters, 2 * rows, 2 * columns}};
  if (rows < 2 || columns < 2) refuse("conv2d: pooling shape ", shape, " gives an empty output");
  return {shape, {images, filters, rows / 2, columns / 2}};
}

View new_result(const View& input, DType dtype, Dims shape) {
  Dims order = all_axes(input.shape.size());
  if (input.shape.size() == 5) {
    shape[channel_axis] = ceil_div(shape[channel_axis], input.shape[4]);
    shape.push_back(input.shape[4]);
  } else {
    const Array like{.dtype = input.dtype, .layout = {input.shape, input.byte_strides}};
    order = joined_order({&like, 1}, Library::torch);
  }
  View view(static_cast<void*>(nullptr), dtype, shape, input.device);
  view.byte_strides = dense_layout(shape, order, size_of(dtype)).strides;
  return view;
}

Image checked_output(const View& view, int memory, const Dims& shape, std::string_view name) {
  const Image image = image_of(view, memory, shape[channel_axis], name);
  if (image.layout.shape != shape) {
    refuse("conv2d: ", name, " has shape ", view.shape, ", but must hold ", shape);
  }
  if (!view.writable) refuse("conv2d: ", name, " is read-only");
  if (may_overlap_itself({view.shape, view.byte_strides}, size_of(view.dtype))) {
    refuse("conv2d: ", name, " overlaps itself (strides in bytes ", view.byte_strides, ")");
  }
  return image;
}

/// Whether each element of `output` replaces just the element of `load` that it was made from.
bool is_in_place(const Image& load, const View& source, const Image& output, const View& target) {
  return absolute_layout(source).offset + load.layout.offset == absolute_layout(target).offset &&
         load.layout.shape == output.layout.shape && load.layout.strides == output.layout.strides &&
         load.block == output.block && load.block_stride == output.block_stride &&
         size_of(load.dtype) == size_of(output.dtype);
}

void check_overlaps(const Problem& problem, std::span<const Argument> arguments,
                    std::span<const View> outputs) {
  for (std::size_t index = 0; index < outputs.size(); ++index) {
    const View& output = outputs[index];
    if (overlap(output, std::get<View>(arguments[0]))) {
      refuse("conv2d: an output overlaps the input");
    }
    if (index > 0 && overlap(output, outputs[0])) refuse("conv2d: the two outputs overlap");
    for (const std::optional<Image>& load : problem.epilogue.loads) {
      if (!load || load->memory >= std::ssize(arguments)) continue;
      const View& source = std::get<View>(arguments[load->memory]);
      if (overlap(output, source) && !is_in_place(*load, source, problem.outputs[index], output)) {
        refuse("conv2d: an output overlaps the epilogue's argument ", load->memory,
               ", and is not that same array");
      }
    }
  }
}

}  // namespace

std::int64_t Problem::bytes_moved() const {
  const auto bytes = [](const Image& image) {
    Layout layout = image.layout;
    if (image.block != 0) layout.strides[channel_axis] = 1;
    return distinct_bytes(layout, size_of(image.dtype));
  };
  std::int64_t total = bytes(input) + filter.all_filters() * filter.channels * filter.rows *
                                          filter.columns * size_of(filter.dtype);
  for (const Image& output : outputs) total += bytes(output);
  for (const std::optional<Image>& load : epilogue.loads) total += load ? bytes(*load) : 0;
  return total;
}

Dims output_shape(const Filter& filter, const View& input) {
  check_input(filter, input);
  Dims shape = image_of(input, 0, filter.all_channels(), "the input").layout.shape;
  const bool is_empty = std::ranges::min(shape) < 1;
  shape[channel_axis] = filter.all_filters();
  for (int axis = 0; axis < 2; ++axis) {
    std::int64_t& extent = shape[row_axis + axis];
    extent = checked_add(extent, filter.padding_before(axis) + filter.padding_after(axis));
    if (std::max(extent, shape[batch_axis]) >= max_extent) {
      refuse("conv2d: an input of shape ", input.shape, " is too large");
    }
    extent = floor_div(extent - filter.reach(axis), filter.options.stride[axis]) + 1;
  }
  if (is_empty || std::ranges::min(shape) < 1) {
    refuse("conv2d: an input of shape ", input.shape, " with padding ",
           Dims(filter.options.padding), " gives an empty output for a filter that spans ",
           filter.reach(0), "x", filter.reach(1));
  }
  return shape;
}

Problem make_problem(const Filter& filter, const Function& epilogue, ConvVariant variant,
                     std::span<const Argument> arguments, std::span<const View> outputs) {
  const View* input = arguments.empty() ? nullptr : std::get_if<View>(arguments.data());
  if (input == nullptr) refuse("conv2d: the first argument must be the input array");
  Problem problem;
  problem.filter = filter;
  problem.variant = variant;
  problem.shape = output_shape(filter, *input);
  problem.input = image_of(*input, 0, filter.all_channels(), "the input");

  const bool accumulates = variant == ConvVariant::resize_add;
  const std::vector<Dims> shapes = shapes_written(variant, problem.shape);
  if (outputs.size() != shapes.size() && (accumulates || !outputs.empty())) {
    refuse("conv2d: ", outputs.size(), " outputs were given for ", shapes.size(), " results");
  }
  const auto add_output = [&](const View& view) {
    const std::size_t index = problem.outputs.size();
    const char* name = accumulates ? "the target" : index == 0 ? "the output" : "the pooled output";
    if (view.device != filter.device) {
      refuse("conv2d: the weights are on ", filter.device, ", but ", name, " is on ", view.device);
    }
    if (index > 0 && view.dtype != problem.outputs[0].dtype) {
      refuse("conv2d: the outputs are ", problem.outputs[0].dtype, " and ", view.dtype);
    }
    const int memory = static_cast<int>(arguments.size() + 1 + index);
    problem.outputs.push_back(checked_output(view, memory, shapes[index], name));
    problem.results.push_back({view.dtype, view.shape, view.byte_strides, std::nullopt, 0});
  };
  for (const View& output : outputs) add_output(output);
  const std::optional<Image> given =
      outputs.empty() ? std::nullopt : std::optional(problem.outputs.front());
  problem.epilogue = lower_epilogue(epilogue, filter, problem.shape, arguments, given, accumulates);
  for (std::size_t index = outputs.size(); index < shapes.size(); ++index) {
    add_output(new_result(*input, problem.epilogue.dtype(), shapes[index]));
  }
  check_overlaps(problem, arguments, outputs);
  return problem;
}

CoordinateMap im2col(const Problem& problem) {
  const Filter& filter = problem.filter;
  const Layout& input = problem.input.layout;
  const Dims& shape = problem.shape;
  const auto pad = [&](int axis) {
    return Transform::pad(input.shape[row_axis + axis], filter.padding_before(axis),
                          filter.padding_after(axis));
  };
  const auto window = [&](int axis, std::int64_t taps) {
    return Transform::embed(pad(axis).upper_shape()[0], {shape[row_axis + axis], taps},
                            {filter.options.stride[axis], filter.options.dilation[axis]});
  };
  const Link images{Transform::pass_through(shape[batch_axis]), {0}, {0}};
  return CoordinateMap(input.shape, input.strides)
      .then({images,
             {Transform::slice(filter.all_channels(), 0, filter.channels), {1}, {1}},
             {pad(0), {2}, {2}},
             {pad(1), {3}, {3}}})
      .then({images,
             {Transform::pass_through(filter.channels), {1}, {5}},
             {window(0, filter.rows), {2}, {1, 3}},
             {window(1, filter.columns), {3}, {2, 4}}})
      .then({{Transform::merge({shape[0], shape[2], shape[3]}), {0, 1, 2}, {0}},
             {Transform::merge({filter.rows, filter.columns, filter.channels}), {3, 4, 5}, {1}}});
}

}  // namespace anystride::conv
