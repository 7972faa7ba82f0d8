#include "anystride/graph.h"

namespace anystride {

std::size_t hash(const Graph& graph) {
  std::size_t state = 0;
  const auto mix = [&](auto word) {
    state = (state ^ static_cast<std::size_t>(word)) * 0x100000001b3;  // FNV's 64-bit prime.
  };
  for (const Node& node : graph.nodes) {
    mix(node.kind);
    mix(node.op);
    mix(node.order);
    mix(node.dtype.value_or(DType{}));
    for (const int input : node.inputs) mix(input);
    for (const std::int64_t integer : node.integers) mix(integer);
  }
  for (const int result : graph.results) mix(result);
  return state;
}

}  // namespace anystride
