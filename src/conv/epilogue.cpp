#include "conv/epilogue.h"

#include <algorithm>
#include <utility>

#include "expr/evaluation.h"
#include "expr/lower.h"
#include "layout/text.h"

namespace anystride::conv {
namespace {

/// Stands for an image while the graph is lowered. A gap after each axis keeps the axes from being
/// merged, so they can be told apart afterwards.
View stand_in(DType dtype, const Dims& shape) {
  View view;
  view.dtype = dtype;
  view.shape = shape;
  Dims gapped = shape;
  for (std::int64_t& extent : gapped) ++extent;
  view.byte_strides = row_major_layout(gapped, size_of(dtype)).strides;
  return view;
}

int add_argument(Graph& graph, std::int64_t position) {
  return graph.add({.kind = NodeKind::argument, .integers = {position}});
}

/// `user`, with its first argument replaced by an f32 copy of the sums, which it may overwrite.
Graph on_sums(const Graph& user, std::int64_t argument_count, bool adds_bias) {
  Graph graph;
  int sums = graph.add({.kind = NodeKind::convert,
                        .inputs = {add_argument(graph, 0)},
                        .integers = {1},
                        .dtype = DType::float32});
  if (adds_bias) {
    sums = graph.add({.inputs = {sums, add_argument(graph, argument_count)}, .op = Op::add});
  }
  std::vector<int> numbers;
  for (Node node : user.nodes) {
    const std::int64_t position = node.kind == NodeKind::argument ? node.integers.at(0) : -1;
    if (position >= argument_count) {
      refuse("conv2d: the epilogue's argument ", position, " is missing");
    }
    for (int& input : node.inputs) input = numbers.at(input);
    numbers.push_back(position == 0 ? sums : graph.add(std::move(node)));
  }
  graph.results = {numbers.at(user.results.front())};
  return graph;
}

/// Whether a dtype is named on the way from the first argument to the result.
bool casts_its_input(const Graph& graph) {
  enum class Origin : std::uint8_t { other, input, cast_input };
  std::vector<Origin> origins;
  for (const Node& node : graph.nodes) {
    const bool is_input = node.kind == NodeKind::argument && node.integers.at(0) == 0;
    Origin origin = is_input ? Origin::input : Origin::other;
    for (const int input : node.inputs) origin = std::max(origin, origins[input]);
    const bool casts = node.kind == NodeKind::convert || node.kind == NodeKind::bitcast;
    if (origin == Origin::input && casts && node.dtype) origin = Origin::cast_input;
    origins.push_back(origin);
  }
  return origins[graph.results.front()] == Origin::cast_input;
}

[[noreturn]] void refuse_rearranging() {
  refuse(
      "conv2d: the epilogue must work element by element. It may broadcast and take views of its "
      "further 4-D arguments, but not use cat, pad, roll, repeat or arange");
}

/// A lowered layout, whose axes are those of `shape` that are longer than 1, over all of `shape`.
Layout over_all_axes(const Layout& lowered, const Dims& shape) {
  Layout layout{shape, Dims::filled(shape.size(), 0), lowered.offset};
  int next = 0;
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    if (next == lowered.rank() || lowered.shape[next] != shape[axis]) refuse_rearranging();
    layout.strides[axis] = lowered.strides[next++];
  }
  return layout;
}

/// A call's arguments as the graph sees them.
struct Operands {
  std::vector<Argument> arguments;
  std::vector<Placement> placements;
  std::vector<std::optional<Image>> replaced;  ///< What each stand-in stands for.

  void add(const Argument& argument, const std::optional<Image>& image = {},
           bool by_value = false) {
    placements.push_back({.root = static_cast<int>(arguments.size()), .by_value = by_value});
    arguments.push_back(argument);
    replaced.push_back(image);
  }

  std::optional<Image> image_for(const Access& load, const Dims& shape) const {
    if (load.memory == no_memory) refuse_rearranging();
    const View& view = std::get<View>(arguments[load.memory]);
    const Layout layout = over_all_axes(load.layout, shape);
    if (load.memory != 0 && !replaced[load.memory]) {
      return Image{load.memory, load.dtype, layout, 0, 0, misalignment_of(view)};
    }
    const Layout own = without_unit_strides({view.shape, view.byte_strides});
    if (layout.strides != own.strides || layout.offset != 0 ||
        size_of(load.dtype) != size_of(view.dtype)) {
      refuse_rearranging();
    }
    std::optional<Image> image = replaced[load.memory];
    if (image) image->dtype = load.dtype;
    return image;
  }
};

Operands operands_of(const Filter& filter, const Dims& shape, std::span<const Argument> arguments) {
  Operands operands;
  operands.add(stand_in(filter.sum_dtype(), shape));
  for (int position = 1; position < std::ssize(arguments); ++position) {
    const View* view = std::get_if<View>(&arguments[position]);
    if (view != nullptr && view->shape.size() == 5) {
      const Image image = image_of(*view, position, shape[channel_axis], "a blocked argument");
      operands.add(stand_in(view->dtype, image.layout.shape), image);
    } else {
      const bool by_value = view != nullptr && view->device != filter.device;
      operands.add(arguments[position], std::nullopt, by_value);
    }
  }
  operands.add(View(static_cast<void*>(nullptr), DType::float32, {shape[channel_axis], 1, 1}));
  return operands;
}

}  // namespace

Epilogue lower_epilogue(const Function& function, const Filter& filter, const Dims& shape,
                        std::span<const Argument> arguments, const std::optional<Image>& output,
                        bool accumulates) {
  if (function.graph().results.size() != 1) {
    refuse("conv2d: the epilogue must return one array, not ", function.graph().results.size());
  }
  Graph graph = on_sums(function.graph(), std::ssize(arguments), filter.adds_bias_late);
  Operands operands = operands_of(filter, shape, arguments);
  if (accumulates) operands.add(stand_in(output->dtype, shape), output);

  Evaluation evaluation(function.options(), operands.placements);
  evaluation.advance(graph, operands.arguments);
  if (!evaluation.written_arguments().empty()) {
    refuse("conv2d: the epilogue writes to its argument ", evaluation.written_arguments().front());
  }
  const ArrayInfo value = evaluation.describe(graph.results.front());
  if (value.shape != shape) {
    refuse("conv2d: the epilogue must keep the shape ", shape, ", but gives ", value.shape);
  }
  const bool keeps_dtype =
      category(value.dtype) != Category::floating || casts_its_input(function.graph());
  const DType usual = filter.is_integer() ? DType::float32 : filter.dtype;
  const DType dtype = output ? output->dtype : keeps_dtype ? value.dtype : usual;
  if (category(value.dtype) > category(dtype) || category(dtype) == Category::complex) {
    refuse("conv2d: cannot write a result of ", value.dtype, " as ", dtype,
           "; cast it in the epilogue to a real dtype that the output takes");
  }
  if (accumulates) {
    const int target = add_argument(graph, output->memory);
    graph.results = {graph.add({.inputs = {target, graph.results.front()}, .op = Op::add})};
    evaluation.advance(graph, operands.arguments);
  }
  const View result = stand_in(dtype, shape);
  evaluation.deliver(graph, operands.arguments, {&result, 1});

  Pieces pieces = lower(evaluation.heap(), function.options());
  if (pieces.loops.size() != 1) refuse_rearranging();
  Epilogue epilogue{std::move(pieces.loops.front()), {}, {}};
  over_all_axes(epilogue.loop.stores.front().layout, shape);
  for (const Access& load : epilogue.loop.loads) {
    epilogue.loads.push_back(operands.image_for(load, shape));
  }
  for (int& index : epilogue.loop.scalars) {
    epilogue.scalars.push_back(pieces.scalars[index]);
    index = static_cast<int>(epilogue.scalars.size()) - 1;
  }
  return epilogue;
}

}  // namespace anystride::conv
