// Up to the limits, evaluating and lowering a function take work in proportion to its size. Work is
// counted in basic blocks, which unlike time is the same on every run.

#include <cstdint>
#include <cstdio>
#include <vector>

#include "anystride/expr.h"
#include "expr/evaluation.h"
#include "expr/lower.h"

namespace anystride {
namespace {

std::int64_t blocks_run = 0;

/// Records about `size` ops on a square array of that extent, and gives the result.
using Family = Expr (*)(Expr x, int size);

Expr chain(Expr x, int size) {
  for (int step = 0; step < size; ++step) x = x * (step + 0.5);
  return x;
}

Expr chain_in_place(Expr x, int size) {
  for (int step = 0; step < size / 2; ++step) x += x;
  return x;
}

Expr sum_of_rows(Expr x, int size) {
  Expr sum = select(x, 0, 0);
  for (int row = 1; row < size; ++row) sum = sum + select(x, 0, row);
  return sum;
}

template <int axis>
Expr restacked(Expr x, int size) {
  std::vector<Expr> parts;
  parts.reserve(size);
  for (int row = 0; row < size; ++row) parts.push_back(select(x, 0, row));
  return stack(parts, axis);
}

template <int axis>
Expr updated_by_slices(Expr x, int size) {
  for (int index = 0; index < size / 2; ++index) select(x, axis, index) += index;
  return x;
}

double blocks_to_lower(Family family, int size) {
  Graph graph;
  const Expr x(graph, {.kind = NodeKind::argument, .integers = {0}});
  graph.results = {family(x, size).node()};
  const std::vector<Argument> arguments{View(&graph, DType::float32, {size, size})};  // Not read.
  blocks_run = 0;
  Evaluation evaluation({});
  evaluation.advance(graph, arguments);
  evaluation.deliver(graph, arguments, {});
  lower(evaluation.heap(), {});
  return static_cast<double>(blocks_run);
}

bool grows_linearly(const char* name, Family family) {
  constexpr int largest = max_writes - 8;
  const double growth = blocks_to_lower(family, largest) / blocks_to_lower(family, largest / 8);
  std::printf("%s: 8 times the size takes %.1f times the work\n", name, growth);
  return growth > 6 && growth < 11;  // Maps and trees add a logarithm.
}

bool all_grow_linearly() {
  bool linear = grows_linearly("a chain with new scalars", chain);
  linear &= grows_linearly("a chain in place", chain_in_place);
  linear &= grows_linearly("a sum of rows", sum_of_rows);
  linear &= grows_linearly("a stack of rows", restacked<0>);
  linear &= grows_linearly("a stack of columns", restacked<1>);
  linear &= grows_linearly("writes to rows", updated_by_slices<0>);
  linear &= grows_linearly("writes to columns", updated_by_slices<1>);
  return linear;
}

}  // namespace
}  // namespace anystride

extern "C" void count_block() asm("__wrap___sanitizer_cov_trace_pc");

extern "C" void count_block() { ++anystride::blocks_run; }

int main() { return anystride::all_grow_linearly() ? 0 : 1; }
