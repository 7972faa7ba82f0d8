#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "anystride/graph.h"
#include "anystride/options.h"
#include "anystride/view.h"

// Misuse throws std::invalid_argument, before anything is written. A failure of the platform
// (driver, compiler, memory) throws std::runtime_error.

namespace anystride {

/// The array that a node or a result stands for.
struct ArrayInfo {
  DType dtype{};
  Dims shape;
  Dims byte_strides;
  /// Set if the array is a view of this argument, `byte_offset` from its `data`.
  std::optional<int> argument;
  std::int64_t byte_offset = 0;
  /// Set if the array is a view of this new result instead.
  std::optional<int> result{};
};

/// What a call would run.
struct Report {
  struct Kernel {
    std::string family;  ///< "stream", "tile", "gather", "direct", "gemm" or "cpu".
    std::string source;  ///< Empty on the CPU, as is `binary`.
    std::string binary;
  };

  std::string text;             ///< For people: how each operand is accessed, and why.
  std::vector<Kernel> kernels;  ///< One a launch.
  std::int64_t bytes_moved = 0;
  std::int64_t temporary_bytes = 0;
};

/// A function planned and compiled for the layouts of some arguments. Safe to share among threads.
class Call {
 public:
  struct State;
  explicit Call(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  Device device() const;

  /// The results as the function's library would lay them out. New ones are dense.
  std::span<const ArrayInfo> results() const;

  /// Positions of the arguments that the function writes in place.
  std::span<const int> written_arguments() const;

  std::int64_t bytes_moved() const;

  /// Launches without checking layouts again. `arguments` must be those given to `prepare`.
  /// `results` has an address for each result: those of the outputs given to `prepare`, or else
  /// of new 16-byte aligned memory laid out as `results()` says (null for a view).
  void run(std::span<const Argument> arguments, std::span<void* const> results,
           Stream stream) const;

 private:
  std::shared_ptr<const State> state_;
};

struct Derivative;
struct DerivativeRequest;

/// A graph with its cache of plans. Copies share the cache, and any thread may call it.
class Function {
 public:
  explicit Function(Graph graph, Options options = {});

  /// Computes the results into `outputs`, in order on `stream`. Never synchronises.
  void operator()(std::span<const Argument> arguments, std::span<const View> outputs,
                  Stream stream = nullptr) const;
  void operator()(std::initializer_list<Argument> arguments, std::initializer_list<View> outputs,
                  Stream stream = nullptr) const {
    (*this)(std::span(arguments), std::span(outputs), stream);
  }

  /// Checks, plans and compiles, but does not launch. A hash lookup when the layouts are known.
  /// With no `outputs`, plans for results that the caller will allocate.
  Call prepare(std::span<const Argument> arguments, std::span<const View> outputs = {}) const;
  Call prepare(std::initializer_list<Argument> arguments,
               std::initializer_list<View> outputs = {}) const {
    return prepare(std::span(arguments), std::span(outputs));
  }

  /// What `prepare` would give, if that takes no planning or compiling.
  std::optional<Call> find(std::span<const Argument> arguments,
                           std::span<const View> outputs = {}) const;

  /// With an `arch` such as "sm_90", CPU arrays stand in for the layouts, and no GPU is needed.
  Report explain(std::span<const Argument> arguments, std::span<const View> outputs = {},
                 std::string_view arch = {}) const;
  Report explain(std::initializer_list<Argument> arguments,
                 std::initializer_list<View> outputs = {}, std::string_view arch = {}) const {
    return explain(std::span(arguments), std::span(outputs), arch);
  }

  /// The backward pass for arguments of these shapes and dtypes; see derivative.h. A hash lookup
  /// when the layouts are known.
  std::shared_ptr<const Derivative> derivative(std::span<const Argument> arguments,
                                               const DerivativeRequest& request) const;

  const Graph& graph() const;
  const Options& options() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

/// Answers a tracer's questions about a graph that is still growing, visiting each node once.
class Inspector {
 public:
  explicit Inspector(Options options);
  ~Inspector();

  /// `graph` and `arguments` may have grown since the last call, but not otherwise changed.
  ArrayInfo describe(const Graph& graph, std::span<const Argument> arguments, int node);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace anystride
