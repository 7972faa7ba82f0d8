#include "expr/dataflow.h"

#include <algorithm>
#include <map>
#include <utility>

#include "expr/evaluation.h"
#include "layout/text.h"

namespace anystride {
namespace {

[[noreturn]] void refuse_write(std::string_view what) {
  refuse("fuse: there is no derivative for a function that ", what,
         "; compute a new array instead, or call it with no gradient");
}

/// Follows which node holds the present contents of each computed array.
class Versions {
 public:
  /// The node that gives what a read of `node` does now.
  int read(int node) const {
    const auto write = last_write_.find(buffers_[node]);
    if (write == last_write_.end() || write->second <= node) return node;
    if (!is_whole_[node]) refuse_write("reads a view of an array that it has since written");
    return write->second;
  }

  void add(const Node& node, const Array& array) {
    const int number = static_cast<int>(buffers_.size());
    const bool is_new = !std::ranges::contains(buffers_, array.buffer);
    const bool writes = node.kind == NodeKind::assign;
    const bool gives_its_input = writes || node.kind == NodeKind::convert;
    buffers_.push_back(array.buffer);
    is_whole_.push_back(is_new || (gives_its_input && is_whole_[node.inputs[0]]));
    if (!writes) return;
    if (array.argument) refuse_write("writes to an argument");
    if (!is_whole_[number]) refuse_write("writes through a view");
    last_write_[array.buffer] = number;
  }

 private:
  std::vector<int> buffers_;
  std::vector<bool> is_whole_;  // The array itself, as opposed to a view of it.
  std::map<int, int> last_write_;
};

}  // namespace

Dataflow::Dataflow(const Graph& original, const Options& options,
                   std::span<const Argument> arguments, const std::vector<bool>& wanted) {
  Evaluation evaluation(options);
  evaluation.advance(original, arguments);
  arrays = evaluation.arrays();

  Versions versions;
  for (const Node& recorded : original.nodes) {
    const int number = graph.add(recorded);
    Node& node = graph.nodes.back();
    const Array& array = arrays[number];
    for (int& input : node.inputs) input = versions.read(input);
    versions.add(recorded, array);
    if (node.kind == NodeKind::assign) {
      if (node.no_grad && active[node.inputs[0]]) refuse_write("writes in place under no_grad");
      node.kind = NodeKind::full_like;
    }
    // A backward pass may be given its arrays in other layouts.
    if (node.kind == NodeKind::view) node.kind = NodeKind::reshape;
    // A cast that changes nothing gives the very array, and so its history.
    if (node.kind == NodeKind::convert && array.buffer == arrays[node.inputs[0]].buffer) {
      node.no_grad = false;
    }

    bool depends = node.kind == NodeKind::argument && wanted.at(node.integers.at(0));
    for (int which = 0; which < std::ssize(node.inputs); ++which) {
      depends = depends || carries_gradient(number, which);
    }
    const bool takes_bytes = node.kind == NodeKind::bitcast && active[node.inputs[0]];
    if ((depends || takes_bytes) && category(array.dtype) == Category::complex) {
      refuse("fuse: there are no derivatives for complex arrays");
    }
    active.push_back(depends && category(array.dtype) == Category::floating);
  }
  for (const int result : original.results) graph.results.push_back(versions.read(result));
}

bool Dataflow::carries_gradient(int number, int which) const {
  const Node& node = graph.nodes[number];
  if (!active[node.inputs[which]] || node.no_grad) return false;
  if (node.kind == NodeKind::detach || node.kind == NodeKind::bitcast) return false;
  if (node.kind == NodeKind::full_like) return which == 1;
  if (node.kind != NodeKind::op) return true;
  return !(node.op == Op::where && which == 0) && !(node.op == Op::masked_fill && which == 1);
}

Graph pruned(const Graph& graph) {
  std::vector<bool> needed(graph.nodes.size());
  for (const int result : graph.results) needed[result] = true;
  // The only writes are into a view of new zeros, and come before any use of those.
  for (auto number = std::ssize(needed) - 1; number >= 0; --number) {
    const Node& node = graph.nodes[number];
    if (node.kind == NodeKind::assign) {
      needed[number] = needed[graph.nodes[node.inputs[0]].inputs[0]];
    }
    if (!needed[number]) continue;
    for (const int input : node.inputs) needed[input] = true;
  }

  Graph kept;
  std::vector<int> numbers(needed.size());
  for (std::size_t number = 0; number < needed.size(); ++number) {
    if (!needed[number]) continue;
    Node node = graph.nodes[number];
    for (int& input : node.inputs) input = numbers[input];
    numbers[number] = kept.add(std::move(node));
  }
  for (const int result : graph.results) kept.results.push_back(numbers[result]);
  return kept;
}

}  // namespace anystride
