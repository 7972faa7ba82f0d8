#pragma once

#include <span>
#include <vector>

#include "anystride/function.h"
#include "expr/heap.h"

namespace anystride {

/// A graph with no writes in place, so that each node has one value, whenever it is read.
struct Dataflow {
  /// Throws std::invalid_argument if the graph's writes or dtypes rule out a derivative.
  Dataflow(const Graph& original, const Options& options, std::span<const Argument> arguments,
           const std::vector<bool>& wanted);

  /// Whether a gradient passes from node `number` to its input `which`.
  bool carries_gradient(int number, int which) const;

  Graph graph;                ///< Its nodes are numbered as the original's.
  std::vector<Array> arrays;  ///< One a node.
  std::vector<bool> active;   ///< Whether a node depends smoothly on a wanted argument.
};

/// `graph` less the nodes that its results do not need.
Graph pruned(const Graph& graph);

}  // namespace anystride
