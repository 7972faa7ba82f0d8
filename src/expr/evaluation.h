#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "anystride/function.h"
#include "expr/heap.h"

namespace anystride {

/// How an argument or an output relates to the others of its call.
struct Placement {
  /// Operands whose bytes may meet share a buffer: that of the first of them, `root`.
  int root = 0;
  std::int64_t offset = 0;  ///< From the root's address to this one's.
  bool by_value = false;    ///< A CPU 0-d array beside GPU arrays.
};

/// Runs a graph on dtypes and layouts alone, recording in a heap what it would write.
class Evaluation {
 public:
  /// `placements` covers the arguments and then the outputs. Without it, none share memory.
  explicit Evaluation(Options options, std::span<const Placement> placements = {});

  /// Evaluates the nodes that have been added since the last call.
  void advance(const Graph& graph, std::span<const Argument> arguments);

  /// Copies the graph's results into `outputs`, or with none, into new arrays.
  std::vector<ArrayInfo> deliver(const Graph& graph, std::span<const Argument> arguments,
                                 std::span<const View> outputs);

  ArrayInfo describe(int node) const;
  const std::vector<Array>& arrays() const { return arrays_; }
  const Heap& heap() const { return heap_; }
  const std::vector<int>& written_arguments() const { return written_arguments_; }

 private:
  Array evaluate(const Node& node, std::span<const Argument> arguments);
  Array bind(int position, const View& view);
  Array bind(Buffer buffer, const Scalar& scalar);
  Array apply(Op op, std::span<const Array> operands);
  Array convert(const Node& node, Array x);
  void check_output(const Dims& shape, const Array& result) const;
  void assign(const Array& target, Array value, bool any_category);
  void check_writable(const Array& target, std::span<const Argument> arguments);
  DType dtype_of(const Array& array) const;
  Placement placement(int position) const;
  std::optional<int> base_among(std::span<const int> results, int index) const;

  Options options_;
  std::span<const Placement> placements_;
  Heap heap_;
  std::vector<Array> arrays_;  // One a node.
  std::vector<int> buffer_of_root_;
  std::vector<int> written_arguments_;
};

/// Whether an op's operand is a scalar, or a 0-d array that is spared rounding as a scalar is.
bool acts_as_scalar(Op op, std::size_t position, const Array& operand, const Array& result,
                    Library library);

}  // namespace anystride
