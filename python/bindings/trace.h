#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "recording.h"

namespace anystride::python {

class Trace;

/// Stands for an array or a number while a function is traced. Its operators are in Python.
struct Proxy {
  std::shared_ptr<Trace> trace;
  int node = -1;       ///< Set for an array that the function computed.
  int slot = -1;       ///< Set for a number.
  nb::object value{};  ///< The number, or the array if the function was given it.
  bool detached = false;

  /// Null unless the object is a proxy.
  static Proxy* of(nb::handle object);

  /// A proxy's `value`, or else the object itself.
  static nb::handle value_of(nb::handle object) {
    const Proxy* const proxy = of(object);
    return proxy != nullptr ? nb::handle(proxy->value) : object;
  }

  /// `type` is a Python subclass.
  static nb::object make(nb::handle type, Proxy proxy);
};

/// A recording in progress. Proxies keep it alive, but it is of use only while it is active.
class Trace : public std::enable_shared_from_this<Trace> {
 public:
  /// `probe` is null if the function's state cannot be guarded.
  Trace(Frame& frame, const Probe* probe, const Options& options)
      : frame_(frame), probe_(probe), options_(options) {}

  /// This thread's trace, or null. `Activation` sets it for a scope.
  static Trace* active();
  class Activation {
   public:
    explicit Activation(Trace* trace);
    Activation(const Activation&) = delete;
    ~Activation();

   private:
    Trace* previous_;
  };

  /// The active trace. Raises if there is none, since a proxy must then have outlived its own.
  static Trace& current();

  nb::object array_proxy(nb::handle array, bool detached = false);
  nb::object number_proxy(int slot);

  /// The node for a proxy, an array or a number. `use` names the op in errors.
  int node_of(nb::handle object, std::string_view use);

  /// Adds a node and returns its proxy.
  nb::object add(Node node);

  /// The description of an array, which the recording now depends on up to `detail`.
  ArrayInfo describe(nb::handle array, Detail detail);

  /// Whether a copy may stand in for a view of `array`. It may if the function computed the array,
  /// and from then on such arrays cannot be written, so that nothing can tell the two apart.
  bool may_copy_for_view(nb::handle array);

  /// Where an array is. One that the function computed is where the launch will run.
  Device device_of(nb::handle array);

  /// Where the launch will run, if any array says. A new array there can be part of it.
  std::optional<Device> device();

  /// Applies a pure function to numbers and constants, now and on each replay. Returns its slot.
  int compute(nb::handle function, std::span<PyObject* const> inputs);

  /// The object in a slot, whose value the recording now depends on.
  nb::object force(int slot);

  /// The slot of a number proxy, or a new one for a constant.
  int slot_of_value(nb::handle object);

  void require_retrace(const std::string& reason);

  /// The library of the arrays seen so far.
  std::optional<Library> library() const { return library_; }
  Library required_library() const;
  void meet(Kind kind);

  /// Makes the array a result, and returns its index.
  int add_result(nb::handle array);

  /// Guards the numbers that were read from state, and hands over the recording.
  Recording finish(Output output);

  /// Whether the graph writes to an array that the function was given.
  bool is_written(nb::handle array);

  /// Whether an axis may be taken to have two halves, so that the recording fits any shape.
  bool trust_halves(nb::handle array, std::int64_t axis);

  /// Whether the array is the direct result of an op. NumPy makes a scalar of a 0-d one.
  bool is_op_result(nb::handle array) const;

  /// `array` itself, if the function could tell and `converted` changes nothing. Else `converted`.
  nb::object keep_identity(nb::handle array, nb::object converted);

  /// The first refusal. It stands even if the function catches it, since eager code raises none.
  std::string refusal;

 private:
  const Proxy* own_proxy(nb::handle object) const;
  int slot_of_array(nb::handle array);
  int operand_for(int slot, Kind kind);
  int array_operand(nb::handle array, Kind kind);
  const std::vector<Argument>& read_operands();
  ArrayInfo describe_node(int node, Detail detail);
  std::optional<Device> device_so_far();
  Options options();

  Frame& frame_;
  const Probe* probe_;
  Options options_;
  std::optional<Library> library_;
  Graph graph_;
  Recording recording_;
  std::vector<int> operand_nodes_;
  std::vector<int> proxied_slots_;
  std::optional<Inspector> inspector_;
  bool has_copies_for_views_ = false;
};

/// A call's arguments, as vectorcall lays them out. They follow the function in the frame's slots.
struct Signature {
  std::size_t positional = 0;
  nb::object keywords;  ///< A tuple of names, or null.
};

/// Runs the function in the frame's first slot on proxies. Leaves the frame ready for `run`.
Recording record(Frame& frame, const Signature& signature, const Probe* probe,
                 const Options& options);

}  // namespace anystride::python
