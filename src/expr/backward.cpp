#include "expr/backward.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "expr/adjoint_views.h"
#include "expr/dataflow.h"
#include "expr/evaluation.h"
#include "expr/partials.h"
#include "expr/result_layout.h"
#include "expr/scalar_source.h"

namespace anystride {
namespace {

/// A value in memory that is part of a node's gradient.
struct Seed {
  int node;
  int value;
  bool needs_reshape = false;  ///< It is row-major, with the node's elements in another shape.
};

/// A gradient that leaves a stage, to be summed to `shape`.
struct Exit {
  Seed seed;
  Expr gradient;
  Dims shape;
};

/// Carries gradients from its seeds towards the arguments, as far as it can without a sum.
class Sweep {
 public:
  Sweep(const Dataflow& flow, const Options& options, std::span<const Argument> arguments,
        bool first_wins_ties)
      : flow_(flow),
        options_(options),
        arguments_(arguments),
        first_wins_ties_(first_wins_ties),
        gradients_(flow.arrays.size()) {
    for (const Node& node : flow.graph.nodes) values_.emplace_back(graph_, node);
  }
  Sweep(const Sweep&) = delete;

  /// The stage, and what its results are, numbered from `first_value`.
  std::pair<Derivative::Stage, std::vector<Seed>> run(std::span<const Seed> seeds,
                                                      int first_value) {
    for (const Seed& seed : seeds) {
      const Array& array = flow_.arrays[seed.node];
      Expr given(graph_, {.kind = NodeKind::argument, .integers = {seed.value}});
      if (seed.needs_reshape) given = reshape(given, array.shape());
      accumulate(gradients_[seed.node], cast(given, array.dtype));
    }
    for (int node = static_cast<int>(gradients_.size()) - 1; node >= 0; --node) {
      if (gradients_[node]) propagate(node, *gradients_[node]);
    }

    std::vector<Dims> shapes;
    std::vector<Seed> results;
    for (const Exit& exit : exits_) {
      graph_.results.push_back(exit.gradient.node());
      shapes.push_back(exit.shape);
      results.push_back({exit.seed.node, first_value++, exit.seed.needs_reshape});
    }
    Derivative::Stage stage{Function(pruned(graph_), options_), std::move(shapes)};
    return {std::move(stage), std::move(results)};
  }

 private:
  static void accumulate(std::optional<Expr>& sum, const Expr& term) {
    sum = sum ? *sum + term : term;
  }

  void propagate(int number, const Expr& gradient) {
    const Node& node = flow_.graph.nodes[number];
    const Array& result = flow_.arrays[number];
    if (node.kind == NodeKind::argument) {
      exits_.push_back({{number, 0}, laid_out_like(result, gradient), result.shape()});
      return;
    }
    std::vector<Array> inputs;
    inputs.reserve(node.inputs.size());
    for (const int input : node.inputs) inputs.push_back(flow_.arrays[input]);
    for (int which = 0; which < std::ssize(inputs); ++which) {
      if (!flow_.carries_gradient(number, which)) continue;
      const int input = node.inputs[which];
      const Dims& shape = inputs[which].shape();
      if (node.kind == NodeKind::reshape && is_tangled(shape, result.shape())) {
        exits_.push_back({{input, 0, true}, contiguous(gradient), result.shape()});
      } else if (node.kind == NodeKind::op) {
        pass(number, input, times_partial(application(number), which, gradient), result.shape());
      } else if (node.kind < NodeKind::permute) {
        pass(number, input, gradient, result.shape());
      } else {
        const bool repeats = node.kind == NodeKind::expand || node.kind == NodeKind::repeat ||
                             node.kind == NodeKind::repeat_interleave;
        const Expr adjoint = adjoint_of_view(node, inputs, which, result, gradient);
        const std::int64_t count = element_count(shape);
        if (repeats && (count == 0 || count != element_count(result.shape()))) {
          leave_to_sum(number, input, adjoint);
        } else {
          pass(number, input, repeats ? reshape(adjoint, shape) : adjoint, shape);
        }
      }
    }
  }

  void leave_to_sum(int user, int input, const Expr& gradient) {
    const DType dtype = flow_.arrays[user].dtype;
    const Expr stored =
        cast(gradient, size_of(dtype) == 1 ? DType::float32 : dtype);  // No fp8 sums.
    exits_.push_back({{input, 0}, stored, flow_.arrays[input].shape()});
  }

  /// Gives `input` a gradient of `shape`, to which it broadcasts.
  void pass(int user, int input, const Expr& gradient, const Dims& shape) {
    const Array& array = flow_.arrays[input];
    const DType dtype = flow_.arrays[user].dtype;
    const bool fits = shape == array.shape();
    if (!fits &&
        (element_count(shape) == 0 || element_count(shape) != element_count(array.shape()))) {
      leave_to_sum(user, input, gradient);
      return;
    }
    Expr term = fits ? gradient : reshape(gradient, array.shape());
    if (dtype != array.dtype || options_.rounding == Rounding::eager)
      term = cast(term, array.dtype);
    accumulate(gradients_[input], term);
  }

  Application application(int number) {
    const Node& node = flow_.graph.nodes[number];
    const DType common = flow_.arrays[number].dtype;
    const DType wide = compute_dtype(common);
    operands_.clear();
    for (const int input : node.inputs) {
      const Array& array = flow_.arrays[input];
      const bool is_condition = (node.op == Op::where && operands_.empty()) ||
                                (node.op == Op::masked_fill && operands_.size() == 1);
      const bool rounds =
          array.dtype != common &&
          !acts_as_scalar(node.op, operands_.size(), array, flow_.arrays[number], options_.library);
      if (!operands_.empty() && input == node.inputs[0] && node.op == Op::copysign) {
        operands_.push_back(Expr(operands_[0]));
      } else if (is_condition) {
        operands_.push_back(values_[input]);
      } else {
        operands_.push_back(cast(rounds ? cast(values_[input], common) : values_[input], wide));
      }
    }
    return {node.op, operands_, cast(values_[number], wide), tie_share(node), whole_exponent(node)};
  }

  double tie_share(const Node& node) const {
    const Kink kink = node.integers.empty() ? Kink::own : static_cast<Kink>(node.integers[0]);
    if (kink == Kink::hardtanh) return 0;
    const bool clamps = kink == Kink::clamp || node.op == Op::clamp;
    if (first_wins_ties_ && (clamps || node.op == Op::fmax || node.op == Op::fmin)) return 1;
    return clamps && flow_.arrays[node.inputs[1]].is_scalar ? 0 : 0.5;
  }

  /// Only exponents that are part of a call's signature may be built in.
  std::optional<int> whole_exponent(const Node& node) const {
    if (node.op != Op::pow) return std::nullopt;
    const Node& exponent = flow_.graph.nodes[node.inputs[1]];
    const Scalar* scalar = exponent.kind == NodeKind::constant ? &exponent.value : nullptr;
    if (exponent.kind == NodeKind::argument) {
      scalar = std::get_if<Scalar>(&arguments_[exponent.integers[0]]);
    }
    const Exponent kind = scalar != nullptr ? classify_exponent(*scalar) : Exponent::other;
    if (kind == Exponent::square) return 2;
    return kind == Exponent::cube ? std::optional(3) : std::nullopt;
  }

  /// A gradient in its argument's order is accumulated with no copy. One that was only handed on
  /// is in memory already.
  Expr laid_out_like(const Array& argument, const Expr& gradient) const {
    Expr result = cast(gradient, argument.dtype);
    const Node* source = &graph_.nodes[gradient.node()];
    while (source->kind == NodeKind::convert && source->dtype == argument.dtype) {
      source = &graph_.nodes[source->inputs[0]];
    }
    if (source->kind == NodeKind::argument) return result;
    const Dims order = copy_order(argument, Order::keep, options_.library);
    Dims inverse = order;
    for (int axis = 0; axis < order.size(); ++axis) inverse[order[axis]] = axis;
    // Always a copy, so that no two arguments' gradients share memory.
    const Node copy{.kind = NodeKind::convert, .integers = {1}, .order = Order::row_major};
    return permute(detail::record(copy, {permute(result, order)}), inverse);
  }

  const Dataflow& flow_;
  const Options& options_;
  std::span<const Argument> arguments_;
  bool first_wins_ties_;
  Graph graph_;
  std::vector<Expr> values_;                    // Of the forward pass, one a node.
  std::vector<std::optional<Expr>> gradients_;  // Likewise.
  std::vector<Expr> operands_;                  // Of the latest `application`.
  std::vector<Exit> exits_;
};

}  // namespace

Derivative differentiate(const Graph& graph, const Options& options,
                         std::span<const Argument> arguments, const DerivativeRequest& request) {
  const Dataflow flow(graph, options, arguments, request.wanted);
  Derivative derivative;
  derivative.gradients.resize(arguments.size());
  derivative.reads.resize(arguments.size());

  int values = static_cast<int>(arguments.size());
  std::vector<Seed> seeds;
  for (const int result : flow.graph.results) {
    if (flow.active[result] && request.given.at(derivative.differentiable.size())) {
      seeds.push_back({result, values});
    }
    derivative.differentiable.push_back(flow.active[result]);
    ++values;
  }
  while (!seeds.empty()) {
    auto [stage, results] =
        Sweep(flow, options, arguments, request.first_wins_ties).run(seeds, values);
    values += static_cast<int>(results.size());
    seeds.clear();
    for (const Seed& seed : results) {
      const Node& node = flow.graph.nodes[seed.node];
      if (node.kind == NodeKind::argument && !seed.needs_reshape) {
        derivative.gradients[node.integers[0]].push_back(seed.value);
      } else {
        seeds.push_back(seed);
      }
    }
    for (const Node& node : stage.function.graph().nodes) {
      if (node.kind == NodeKind::argument && node.integers[0] < std::ssize(arguments)) {
        derivative.reads[node.integers[0]] = true;
      }
    }
    derivative.stages.push_back(std::move(stage));
  }
  return derivative;
}

}  // namespace anystride
