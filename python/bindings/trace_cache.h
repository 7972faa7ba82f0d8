#pragma once

#include <memory>
#include <string>
#include <vector>

#include "trace.h"

namespace anystride::python {

/// The recordings of one Python function.
class TraceCache {
 public:
  explicit TraceCache(const Options& options) : options_(options) {}

  /// A recording that holds for this call, for which the frame is then ready. The frame's slots
  /// are the function and its arguments.
  std::shared_ptr<const Recording> resolve(Frame& frame, const Signature& signature);

  const Options& options() const { return options_; }

  /// For Python's cycle collector: a probe holds classes, which may hold the fused function.
  int traverse(visitproc visit, void* arg) const;

 private:
  /// The calls that agree in their types and in the structure of the state that they read.
  struct Specialization {
    Signature signature;
    Probe probe;
    std::string retrace_reason;  ///< Set if the probe cannot cover all that the function does.
    Habits habits;
    std::vector<std::shared_ptr<const Recording>> recordings{};
  };

  std::shared_ptr<Specialization> find(Frame& frame, const Signature& signature);
  std::shared_ptr<Specialization> inspect(Frame& frame, const Signature& signature);
  std::shared_ptr<const Recording> retrace(Frame& frame, const Signature& signature,
                                           const std::string& reason) const;

  Options options_;
  std::vector<std::shared_ptr<Specialization>> specializations_;
  int inspections_ = 0;
};

/// The recording of `fused` that holds for `arguments`, for which `frame` is then ready.
std::shared_ptr<const Recording> trace_call(nb::handle fused, std::span<const nb::object> arguments,
                                            Frame& frame);

}  // namespace anystride::python
