#include "expr/evaluation.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "expr/rearrange.h"
#include "expr/result_layout.h"
#include "expr/views.h"
#include "layout/overlap.h"
#include "layout/text.h"

namespace anystride {
namespace {

Dims broadcast_shapes(const Dims& a, const Dims& b) {
  const Dims& shorter = a.size() < b.size() ? a : b;
  Dims shape = a.size() < b.size() ? b : a;
  const int added = shape.size() - shorter.size();
  for (int axis = added; axis < shape.size(); ++axis) {
    const std::int64_t extent = shorter[axis - added];
    if (shape[axis] == 1) shape[axis] = extent;
    if (extent != 1 && extent != shape[axis]) {
      const int back = shape.size() - axis;
      refuse("shapes ", a, " and ", b, " do not broadcast (axis ", axis, ": ", a[a.size() - back],
             " against ", b[b.size() - back], ")");
    }
  }
  return shape;
}

int input_count(const Node& node) {
  switch (node.kind) {
    case NodeKind::argument:
    case NodeKind::constant:
    case NodeKind::arange:
      return 0;
    case NodeKind::op:
      return info(node.op).arity;
    case NodeKind::assign:
    case NodeKind::full_like:
    case NodeKind::pad:
      return 2;
    case NodeKind::cat:
      return std::max(static_cast<int>(node.inputs.size()), 1);
    default:
      return 1;
  }
}

/// The ops whose result the library lays out without regard to the operands' strides.
bool gives_row_major(Op op, const Array& first, Library library) {
  if (op == Op::masked_fill) return true;
  if (library != Library::torch) return false;
  return (op == Op::pow && first.is_scalar) || (op == Op::logsigmoid && !first.on_gpu);
}

/// What a user would call the node: an in-place op goes by the op's name.
std::string_view label(const Graph& graph, const Node& node) {
  if (node.kind == NodeKind::op) return info(node.op).name;
  if (node.kind == NodeKind::assign && node.inputs.size() == 2) {
    const Node& value = graph.nodes.at(node.inputs[1]);
    if (value.kind == NodeKind::op) return info(value.op).name;
  }
  return node.kind == NodeKind::argument ? "fuse" : name_of(node.kind);
}

/// Runs `work`, and starts the message of any misuse with `name`.
template <class Work>
void blame(std::string_view name, const Work& work) {
  try {
    work();
  } catch (const std::invalid_argument& error) {
    refuse(name, ": ", error.what());
  }
}

void check_apart(std::span<const Array> outputs) {
  const Array& last = outputs.back();
  for (std::size_t index = 0; index + 1 < outputs.size(); ++index) {
    const Array& other = outputs[index];
    if (other.buffer == last.buffer &&
        may_overlap(other.layout, size_of(other.dtype), last.layout, size_of(last.dtype))) {
      refuse("outputs ", index, " and ", outputs.size() - 1, " overlap");
    }
  }
}

}  // namespace

bool acts_as_scalar(Op op, std::size_t position, const Array& operand, const Array& result,
                    Library library) {
  if (operand.is_scalar) return true;
  const bool would_round = is_narrow_float(result.dtype) && operand.dtype != result.dtype;
  return library == Library::torch && would_round && operand.rank() == 0 && result.rank() > 0 &&
         is_read_as_number(op, position, operand.on_gpu);
}

Evaluation::Evaluation(Options options, std::span<const Placement> placements)
    : options_(options), placements_(placements) {}

void Evaluation::advance(const Graph& graph, std::span<const Argument> arguments) {
  while (arrays_.size() < graph.nodes.size()) {
    const Node& node = graph.nodes[arrays_.size()];
    blame(label(graph, node), [&] { arrays_.push_back(evaluate(node, arguments)); });
    for (const int input : node.inputs) arrays_.back().on_gpu |= arrays_[input].on_gpu;
  }
}

Array Evaluation::evaluate(const Node& node, std::span<const Argument> arguments) {
  if (std::ssize(node.inputs) != input_count(node)) {
    refuse("takes ", input_count(node), " operands, not ", node.inputs.size());
  }
  std::vector<Array> inputs;
  inputs.reserve(node.inputs.size());
  for (const int input : node.inputs) inputs.push_back(arrays_.at(input));

  switch (node.kind) {
    case NodeKind::argument: {
      const int position = static_cast<int>(node.integers.at(0));
      if (position < 0 || position >= std::ssize(arguments)) {
        refuse("argument ", position, " is missing from the ", arguments.size(), " given");
      }
      if (const auto* scalar = std::get_if<Scalar>(&arguments[position])) {
        return bind({Buffer::Kind::host_value, position, *scalar}, *scalar);
      }
      Array array = bind(position, std::get<View>(arguments[position]));
      array.argument = position;
      array.on_gpu = std::get<View>(arguments[position]).device.kind != DeviceKind::cpu;
      return array;
    }
    case NodeKind::constant:
      return bind({Buffer::Kind::constant, 0, node.value}, node.value);
    case NodeKind::op:
      return apply(node.op, inputs);
    case NodeKind::convert:
      return convert(node, inputs[0]);
    case NodeKind::detach:
      return inputs[0];
    case NodeKind::assign:
      check_writable(inputs[0], arguments);
      if (node.integers.size() > 1 && node.integers[1] != 0)
        check_output(inputs[0].shape(), inputs[1]);
      assign(inputs[0], inputs[1], node.integers.at(0) != 0);
      return inputs[0];
    case NodeKind::full:
    case NodeKind::full_like: {
      const bool like = node.kind == NodeKind::full_like;
      const Dims shape = like ? inputs[0].shape() : checked_shape(node.integers);
      const Array result = heap_.allocate(node.dtype.value_or(dtype_of(inputs[0])), shape,
                                          like ? copy_order(inputs[0], node.order, options_.library)
                                               : named_order(node.order, shape.size()));
      assign(result, inputs.back(), true);
      return result;
    }
    case NodeKind::arange: {
      const Array positions{heap_.add({Buffer::Kind::position}),
                            DType::int64,
                            {checked_shape({&node.integers.at(0), 1}), {1}}};
      return heap_.clone(positions, DType::int64, {0});
    }
    default:
      break;
  }
  if (inputs[0].is_scalar) refuse("takes an array, not a scalar");
  if (node.kind == NodeKind::bitcast) {
    return bitcast(inputs[0], node.dtype.value_or(inputs[0].dtype));
  }
  if (node.kind < NodeKind::cat) return view_of(heap_, node, inputs[0]);
  return rearrange(heap_, node, inputs, options_);
}

Placement Evaluation::placement(int position) const {
  return position < std::ssize(placements_) ? placements_[position] : Placement{position};
}

Array Evaluation::bind(int position, const View& view) {
  if (view.byte_strides.size() != view.shape.size()) {
    refuse("shape ", view.shape, " has ", view.byte_strides.size(), " strides");
  }
  const auto [root, offset, by_value] = placement(position);
  if (root >= std::ssize(buffer_of_root_)) buffer_of_root_.resize(root + 1, -1);
  if (buffer_of_root_[root] < 0) {
    buffer_of_root_[root] =
        heap_.add({by_value ? Buffer::Kind::host_value : Buffer::Kind::memory, root});
  }
  Layout layout{checked_shape(view.shape), view.byte_strides, offset};
  check_addressable(layout, size_of(view.dtype));
  // A stride that is never taken may be anything.
  for (int axis = 0; axis < layout.rank(); ++axis) {
    const std::int64_t steps = layout.shape[axis] - 1;
    const std::int64_t most = 2 * max_offset / std::max<std::int64_t>(steps, 1);
    if (layout.strides[axis] < -most || layout.strides[axis] > most) layout.strides[axis] = 0;
  }
  return {buffer_of_root_[root], view.dtype, layout};
}

Array Evaluation::bind(Buffer buffer, const Scalar& scalar) {
  return {.buffer = heap_.add(std::move(buffer)),
          .dtype = scalar.dtype(),
          .layout = {},
          .is_scalar = true};
}

DType Evaluation::dtype_of(const Array& array) const {
  return array.is_scalar ? default_dtype(array.dtype, options_) : array.dtype;
}

Array Evaluation::apply(Op op, std::span<const Array> operands) {
  Dims shape;
  std::vector<TieredType> types;
  for (const Array& operand : operands) {
    shape = broadcast_shapes(shape, operand.shape());
    types.push_back(operand.type());
  }
  // Among scalars alone, arithmetic keeps 64 bits, and gives a scalar.
  const bool among_scalars = std::ranges::all_of(operands, &Array::is_scalar);
  Options options = options_;
  if (among_scalars) options.default_float = DType::float64;
  const auto [common, dtype] = types_of(op, types, options);

  Array result = heap_.allocate(dtype, shape,
                                gives_row_major(op, operands[0], options.library)
                                    ? all_axes(shape.size())
                                    : pointwise_order(operands, shape, options.library));
  std::vector<Array> read(std::from_range, operands);
  for (std::size_t i = 0; i < read.size(); ++i) {
    read[i].is_scalar = acts_as_scalar(op, i, read[i], result, options.library);
  }
  heap_.compute(result, op, common, read);
  result.is_scalar = among_scalars;
  return result;
}

Array Evaluation::convert(const Node& node, Array x) {
  const DType dtype = node.dtype.value_or(dtype_of(x));
  if (node.dtype == x.dtype) x.rounded = true;
  const Dims order = copy_order(x, node.order, options_.library);
  const bool in_order = node.order == Order::keep || is_dense(x.layout, order, size_of(x.dtype));
  if (dtype == x.dtype && in_order && !x.is_scalar && node.integers.at(0) == 0) return x;
  return heap_.clone(x, dtype, order);
}

void Evaluation::check_writable(const Array& target, std::span<const Argument> arguments) {
  if (target.is_scalar) refuse("cannot write to a scalar");
  if (!target.argument) return;
  const int position = *target.argument;
  if (!std::get<View>(arguments[position]).writable) refuse("argument ", position, " is read-only");
  if (placement(position).by_value) {
    refuse("argument ", position, " is on the cpu, and a call on a GPU cannot write to it");
  }
  if (!std::ranges::contains(written_arguments_, position)) written_arguments_.push_back(position);
}

/// PyTorch would resize an `out=` of another shape. NumPy broadcasts to it.
void Evaluation::check_output(const Dims& shape, const Array& result) const {
  if (options_.library == Library::torch && shape != result.shape()) {
    refuse("the result has shape ", result.shape(), ", but the output has ", shape);
  }
}

void Evaluation::assign(const Array& target, Array value, bool any_category) {
  if (!any_category && category(value.dtype) > category(target.dtype)) {
    refuse("a result of ", value.dtype, " cannot be written to ", target.dtype, "; cast it first");
  }
  Layout& layout = value.layout;
  while (value.rank() > target.rank() && layout.shape[0] == 1 && any_category) {
    layout.shape.erase(0);
    layout.strides.erase(0);
  }
  if (broadcast_shapes(target.shape(), value.shape()) != target.shape()) {
    refuse("shape ", value.shape(), " does not fit the output's shape ", target.shape());
  }
  if (may_overlap_itself(target.layout, size_of(target.dtype))) {
    refuse("the output overlaps itself (shape ", target.shape(), ", strides in bytes ",
           target.layout.strides, ")");
  }
  value.rounded = true;
  heap_.copy(target, value);
}

/// The result that result `index` is a view of: the largest dense one that holds all its bytes.
std::optional<int> Evaluation::base_among(std::span<const int> results, int index) const {
  const Array& view = arrays_.at(results[index]);
  if (view.is_scalar || element_count(view.shape()) == 0) return std::nullopt;
  const auto bytes = span_of(view.layout, size_of(view.dtype));
  std::optional<int> base;
  std::int64_t largest = 0;
  for (int other = 0; other < std::ssize(results); ++other) {
    const Array& array = arrays_.at(results[other]);
    if (array.buffer != view.buffer) continue;
    const int size = size_of(array.dtype);
    const auto span = span_of(array.layout, size);
    if (span.size() > largest && span.begin <= bytes.begin && bytes.end <= span.end &&
        is_dense(array.layout, axes_by_stride(array.layout.strides), size)) {
      base = other;
      largest = span.size();
    }
  }
  return base == index ? std::nullopt : base;
}

std::vector<ArrayInfo> Evaluation::deliver(const Graph& graph, std::span<const Argument> arguments,
                                           std::span<const View> outputs) {
  if (!outputs.empty() && outputs.size() != graph.results.size()) {
    refuse("fuse: ", outputs.size(), " outputs were given for ", graph.results.size(), " results");
  }
  const std::size_t first_write = heap_.writes.size();
  std::vector<ArrayInfo> infos;
  std::vector<Array> targets;
  for (const int node : graph.results) {
    const std::size_t index = infos.size();
    const Array& result = arrays_.at(node);
    if (outputs.empty() && result.argument) {
      infos.push_back(describe(node));
      continue;
    }
    if (const auto base =
            outputs.empty() ? base_among(graph.results, static_cast<int>(index)) : std::nullopt) {
      infos.push_back(describe(node));
      infos.back().result = base;
      infos.back().byte_offset = result.layout.offset - arrays_[graph.results[*base]].layout.offset;
      continue;
    }
    View output;
    if (outputs.empty()) {
      output.dtype = dtype_of(result);
      output.shape = result.shape();
      const Dims order = copy_order(result, Order::keep, options_.library);
      const int size = size_of(output.dtype);
      output.byte_strides = is_dense(result.layout, order, size) && result.layout.offset == 0
                                ? result.layout.strides
                                : dense_layout(result.shape(), order, size).strides;
      for (std::int64_t& stride : output.byte_strides) stride = std::abs(stride);
    } else {
      output = outputs[index];
    }
    blame(label(graph, graph.nodes[node]), [&] {
      if (!output.writable) refuse("output ", index, " is read-only");
      check_output(output.shape, result);
      targets.push_back(bind(static_cast<int>(arguments.size() + index), output));
      assign(targets.back(), result, false);
      check_apart(targets);
    });
    infos.push_back({output.dtype, output.shape, output.byte_strides, std::nullopt, 0});
  }
  // Every result is read before any output is written.
  for (Write& write : std::span(heap_.writes).subspan(first_write)) {
    write.visible = static_cast<int>(first_write);
  }
  return infos;
}

ArrayInfo Evaluation::describe(int node) const {
  const Array& array = arrays_.at(node);
  const std::int64_t offset =
      array.argument ? array.layout.offset - placement(*array.argument).offset : 0;
  return {array.dtype, array.shape(), array.layout.strides, array.argument, offset};
}

}  // namespace anystride
