#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "anystride/function.h"
#include "arrays.h"
#include "probe.h"

namespace anystride::python {

/// How much of an operand's description a function has looked at.
enum class Detail : std::uint8_t {
  none,
  type,  ///< Dtype, rank and device.
  shape,
  strides,
};

/// An argument of the graph.
struct Operand {
  int slot = 0;
  Kind kind{};
  bool differentiated = false;  ///< Used while grad mode was on, so it must not need a gradient.
  bool detached = false;        ///< Seen through `detach`, so no result may be the array itself.
  Detail detail = Detail::none;
};

/// Fills the next slot: with `function` applied to the slots `inputs`, or else with `value`.
struct Computation {
  nb::object function{};
  std::vector<int> inputs{};
  nb::object value{};  ///< What the function gave when traced. Replays must give the same type.
};

/// What the function returned.
struct Output {
  enum class Form : std::uint8_t { result, slot, container };

  Form form{};
  int index = 0;        ///< Of the graph's result, or of the slot.
  nb::object recipe{};  ///< Makes the container from a tuple of its items. Null for a tuple.
  std::vector<Output> items{};
};

/// One run of a Python function, and the conditions under which another would do the same.
struct Recording {
  std::optional<Function> function;  ///< Absent if no array was computed, written or returned.
  Library library{};
  std::vector<Operand> operands;
  Output output;
  bool trusts_halves = false;  ///< It takes two chunks of an axis whose extent it does not guard.

  /// Why the recording holds for its own call only. If this is empty, the rest are its guards.
  std::string retrace_reason;
  std::vector<int> aliases;
  std::optional<Settings> settings;
  std::vector<Computation> computations;
  std::vector<std::pair<int, nb::object>> values;  ///< Slots whose value mattered.
  std::vector<Argument> seen;                      ///< The operands, if any `detail` was read.
};

/// What a function may do that makes tracing it take more care.
struct Habits {
  bool tests_identity = true;  ///< Asks whether two arrays are one object.
  bool uses_numpy = true;      ///< Reaches NumPy's or CuPy's memory other than as an argument.
};

/// Where a launch puts its results.
struct Results {
  std::vector<nb::object> arrays;
  std::vector<void*> addresses;
  std::vector<View> given;  ///< The arrays of `out=`, if the call has that.
};

/// The state of one call.
class Frame {
 public:
  /// Hands a frame on to the next call, whose vectors then need no allocation.
  struct Recycle {
    void operator()(Frame* frame) const;
  };
  static std::unique_ptr<Frame, Recycle> take();

  Slots slots;
  Results results;
  Habits habits;
  bool may_trust_halves = true;

  /// Whether the recording holds for the probed `slots`. If so, they and `arguments` are complete.
  bool satisfies(const Recording& recording, const Probe& probe);

  /// Describes each operand, unless that was done for an earlier recording or question.
  const std::vector<Argument>& read(const std::vector<Operand>& operands, Library library);

  const std::vector<Argument>& arguments() const { return arguments_; }
  const Settings& torch_settings();

 private:
  bool replay(const Computation& computation);
  void read_one(nb::handle object, Kind kind, Library library, Argument& argument);

  std::vector<Argument> arguments_;
  std::vector<nb::object> sources_;  ///< What each of `arguments_` was read from.
  std::vector<nb::object> storage_;  ///< 0-d arrays that hold NumPy scalars.
  std::optional<Settings> torch_settings_;
};

/// Equal graphs share one Function, and with it their plans.
Function function_for(Graph graph, const Options& options);

/// Launches, and returns what the Python function would. `out` may be null.
nb::object run(const Recording& recording, Frame& frame, nb::handle out);

Report explain(const Recording& recording, Frame& frame, nb::handle out, std::string_view arch);

}  // namespace anystride::python
