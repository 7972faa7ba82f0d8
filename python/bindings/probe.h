#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "objects.h"

namespace anystride::python {

/// The objects that a call depends on: the function, its arguments, the state that it reads, and
/// then what it computes from those.
using Slots = std::vector<nb::object>;

/// How a step finds its object.
enum class Fetch : std::uint8_t {
  given,      ///< The function or an argument, which is in its slot already.
  constant,   ///< `key`
  attribute,  ///< `getattr(parent, key)`
  item,       ///< `parent[key]`
  length,     ///< `len(parent)`
  keys,       ///< `tuple(parent)`
  code,       ///< The parent function's code.
  variable,   ///< The parent function's global, or else builtin, named `key`.
  cell,       ///< The parent function's closure variable number `key`.
};

/// What a step requires of its object.
enum class Check : std::uint8_t {
  same,    ///< It is `expected`.
  equal,   ///< It equals `expected`, and has its type.
  slot,    ///< It is the object in the earlier slot number `expected`.
  type,    ///< Its type is `expected`.
  object,  ///< As `type`. It matters which other slots hold the same object.
  array,   ///< As `object`. It may become an operand.
  number,  ///< As `type`. A recording takes it as a run-time value, or guards its value.
};

struct ProbeStep {
  Fetch fetch{};
  int parent = 0;
  nb::object key;
  Check check{};
  nb::object expected;
};

/// Walks from a function and its arguments to everything that it can read, one slot a step.
/// It holds paths and types, never arrays or instances, so the layers of a model share one trace
/// and a cache keeps no memory alive.
class Probe {
 public:
  /// From the tuples that `anystride._guards` makes.
  explicit Probe(nb::handle steps);

  /// Appends to `slots`, which holds the given objects. False at the first that fails its check.
  bool matches(Slots& slots) const;

  /// For each object or array slot in turn, the first slot that holds the same object.
  std::vector<int> aliases(const Slots& slots) const;
  bool has_aliases(const Slots& slots, const std::vector<int>& aliases) const;

  /// The slot of the item at `index` of the tuple in slot `parent`.
  std::optional<int> item_slot(int parent, Py_ssize_t index) const;

  const std::vector<ProbeStep>& steps() const { return steps_; }

 private:
  int first_alias(const Slots& slots, int slot) const;

  std::vector<ProbeStep> steps_;
  std::vector<int> identity_slots_;
};

/// Whether two values are interchangeable: NaN is NaN, but 1 is not 1.0, nor 0.0 -0.0.
bool same_value(nb::handle a, nb::handle b);

}  // namespace anystride::python
