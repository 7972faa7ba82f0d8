// Any graph, on any shapes and strides, is either refused with std::invalid_argument or planned to
// stay inside its operands. Small calls also run.

#include <array>
#include <cstdlib>
#include <limits>
#include <stdexcept>
#include <vector>

#include "anystride/function.h"
#include "api/call_plan.h"
#include "gpu/kernel.h"

namespace anystride {
namespace {

constexpr std::int64_t arena_bytes = 1 << 16;
alignas(16) std::array<std::byte, arena_bytes> arena;

/// Reads choices from the fuzzer's bytes, and zeros past their end.
class Choices {
 public:
  explicit Choices(std::span<const std::uint8_t> bytes) : bytes_(bytes) {}

  int below(int count) { return next_ < bytes_.size() ? bytes_[next_++] % count : 0; }

  /// Mostly small, and sometimes at the edge of an integer type.
  std::int64_t integer() {
    const int code = below(256);
    if (code < 200) return code % 8;
    if (code < 230) return -1 - (code % 4);
    if (code < 245) return below(256);
    if (code == 255) return std::numeric_limits<std::int64_t>::min();
    const auto near_power = static_cast<std::int64_t>((std::uint64_t{1} << below(64)) - 1);
    return code % 2 == 0 ? near_power : -near_power;
  }

  DType dtype() { return static_cast<DType>(below(dtype_count)); }

 private:
  std::span<const std::uint8_t> bytes_;
  std::size_t next_ = 0;
};

View make_view(Choices& choices, const Dims& shape, DType dtype) {
  void* const data = &arena[(arena_bytes / 2) + (std::int64_t{64} * choices.below(256))];
  if (choices.below(2) == 0) return {data, dtype, shape};
  Dims strides = shape;
  for (std::int64_t& stride : strides) stride = choices.integer();
  return {data, dtype, shape, strides};
}

Argument make_argument(Choices& choices) {
  if (choices.below(8) == 7) return Scalar(choices.integer());
  Dims shape = Dims::filled(choices.below(8) == 7 ? max_rank : choices.below(5), 0);
  for (std::int64_t& extent : shape) extent = choices.integer();
  return make_view(choices, shape, choices.dtype());
}

Node make_node(Choices& choices, int earlier) {
  using enum NodeKind;
  Node node;
  node.kind = static_cast<NodeKind>(1 + choices.below(static_cast<int>(pixel_unshuffle)));
  const auto is = [&](auto... kinds) { return ((node.kind == kinds) || ...); };
  int inputs = is(assign, full_like, pad) ? 2 : 1;
  if (is(constant, arange)) inputs = 0;
  if (is(cat)) inputs += choices.below(4);
  if (is(op)) {
    node.op = static_cast<Op>(choices.below(op_table.size()));
    inputs = info(node.op).arity;
  }
  for (int i = 0; i < inputs; ++i) node.inputs.push_back(earlier - 1 - choices.below(earlier));

  const bool takes_list = is(full, permute, squeeze, expand, view, reshape, flip, pad, repeat);
  node.integers.resize(takes_list ? choices.below(7) : is(op) ? 0 : 4);
  for (std::int64_t& integer : node.integers) integer = choices.integer();
  if (is(constant)) node.value = static_cast<double>(node.integers[0]) / 2;
  if (is(convert, bitcast, full, full_like)) {
    node.dtype = choices.dtype();
    node.order = static_cast<Order>(choices.below(4));
  }
  return node;
}

Span bytes_of(const View& view) {
  const std::int64_t offset = static_cast<std::byte*>(view.data) - arena.data();
  return span_of({view.shape, view.byte_strides, offset}, size_of(view.dtype));
}

/// `views` has the arguments and then the outputs, with null for a scalar.
void check_accesses(const Loop& loop, std::span<const View* const> views) {
  for (const auto* accesses : {&loop.loads, &loop.stores}) {
    for (Access access : *accesses) {
      if (access.memory == no_memory || access.memory >= std::ssize(views)) continue;
      access.layout.offset += static_cast<std::byte*>(views[access.memory]->data) - arena.data();
      const Span used = span_of(access.layout, size_of(access.dtype));
      const auto holds = [&](const View* view) {
        return view != nullptr && bytes_of(*view).begin <= used.begin &&
               used.end <= bytes_of(*view).end;
      };
      if (std::ranges::none_of(views, holds)) std::abort();
    }
  }
}

bool is_small(const View* view) {
  return view == nullptr || (element_count(view->shape) <= arena_bytes &&
                             bytes_of(*view).begin >= 0 && bytes_of(*view).end <= arena_bytes);
}

void try_call(Choices& choices) {
  const Options options{.rounding = static_cast<Rounding>(choices.below(2)),
                        .library = static_cast<Library>(choices.below(3))};
  Graph graph;
  std::vector<Argument> arguments(1 + choices.below(3));
  for (Argument& argument : arguments) {
    argument = make_argument(choices);
    graph.add({.kind = NodeKind::argument, .integers = {std::ssize(graph.nodes)}});
  }
  for (int count = choices.below(12); count > 0; --count) {
    graph.add(make_node(choices, static_cast<int>(graph.nodes.size())));
  }
  const int nodes = static_cast<int>(graph.nodes.size());
  graph.results.resize(1 + choices.below(3));
  std::vector<View> outputs;
  Inspector inspector(options);
  for (int& result : graph.results) {
    result = nodes - 1 - choices.below(nodes);
    const ArrayInfo described = inspector.describe(graph, arguments, result);
    outputs.push_back(make_view(choices, described.shape, described.dtype));
  }

  Signature signature;
  signature.read(Sensitivity(graph), arguments, outputs);
  const CallPlan plan = plan_call(graph, options, signature, arguments, outputs);
  for (const Loop& loop : plan.schedule.loops) {
    check_accesses(loop, signature.views());
    gpu::generate(loop, plan.misalignments, typical_gpu("sm_90"), {});
  }
  if (std::ranges::all_of(signature.views(), is_small))
    Function(graph, options)(arguments, outputs);
}

}  // namespace
}  // namespace anystride

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer fixes the name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  anystride::Choices choices({data, size});
  try {
    anystride::try_call(choices);
  } catch (const std::invalid_argument&) {
    return 0;
  }
  return 0;
}
