#include <optional>
#include <vector>

#include "recording.h"
#include "tape.h"

namespace anystride::python {
namespace {

/// Another thread that takes the GIL may keep it for 5 ms, so short runs do not offer it.
constexpr std::int64_t long_run_bytes = 1 << 18;

/// The arrays given as `out=`.
struct Destinations {
  std::vector<nb::object> arrays;
  std::vector<View> views;
};

void collect_arrays(nb::handle out, std::vector<nb::object>& arrays) {
  if (!PyTuple_Check(out.ptr()) && !PyList_Check(out.ptr())) {
    arrays.push_back(nb::borrow(out));
    return;
  }
  for (const nb::handle item : out) collect_arrays(item, arrays);
}

void check_no_gradient(const Arrays& arrays, nb::handle array) {
  if (!arrays.requires_grad(array)) return;
  refuse(
      "out: a tensor needs a gradient, and a call with out= has none; drop out=, or call under "
      "torch.no_grad()");
}

Destinations read_destinations(const Recording& recording, nb::handle out) {
  Destinations destinations;
  if (!out.is_valid()) return destinations;
  collect_arrays(out, destinations.arrays);
  const std::size_t count = recording.function ? recording.function->graph().results.size() : 0;
  if (destinations.arrays.size() != count) {
    throw std::invalid_argument("out: got " + std::to_string(destinations.arrays.size()) +
                                " arrays for " + std::to_string(count) + " results");
  }
  const Arrays& arrays = arrays_of(recording.library);
  destinations.views.resize(count);
  for (std::size_t i = 0; i < count; ++i) {
    const nb::handle array = destinations.arrays[i];
    if (kind_of(array) != static_cast<Kind>(recording.library)) {
      const std::string message =
          "out: expected an array of the operands' library, but got " + python::class_name(array);
      throw nb::type_error(message.c_str());
    }
    arrays.read(array, destinations.views[i]);
    if (recording.settings && recording.settings->grad_enabled) check_no_gradient(arrays, array);
  }
  return destinations;
}

Call prepare(const Function& function, const Frame& frame, std::span<const View> outputs) {
  if (std::optional<Call> call = function.find(frame.arguments(), outputs)) return *std::move(call);
  const GilRelease compiling;
  return function.prepare(frame.arguments(), outputs);
}

nb::object new_result(const Recording& recording, const Frame& frame, const Call& call, int index,
                      void*& data) {
  const Arrays& arrays = arrays_of(recording.library);
  const ArrayInfo& info = call.results()[index];
  if (info.result) return {};
  if (!info.argument) return arrays.allocate(info, call.device(), data);

  const nb::object& source = frame.slots[recording.operands[*info.argument].slot];
  const View& view = std::get<View>(frame.arguments()[*info.argument]);
  const bool whole = info.byte_offset == 0 && info.dtype == view.dtype &&
                     info.shape == view.shape && info.byte_strides == view.byte_strides;
  return whole && !recording.operands[*info.argument].detached ? source
                                                               : arrays.alias(source, info);
}

/// Makes the results that are views of others, and NumPy's scalars, which copy their values.
void finish_new_results(const Recording& recording, const Call& call,
                        std::vector<nb::object>& results) {
  const Graph& graph = recording.function->graph();
  for (std::size_t i = 0; i < results.size(); ++i) {
    const ArrayInfo& info = call.results()[i];
    if (info.result) results[i] = arrays_of(recording.library).alias(results[*info.result], info);
  }
  if (recording.library != Library::numpy) return;
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (call.results()[i].shape.empty() && graph.nodes[graph.results[i]].kind == NodeKind::op) {
      results[i] = checked(PyObject_GetItem(results[i].ptr(), nb::tuple().ptr()));
    }
  }
}

std::vector<nb::object> launch(const Recording& recording, const Frame& frame,
                               Destinations destinations) {
  const Arrays& arrays = arrays_of(recording.library);
  for (const Operand& operand : recording.operands) {
    if (operand.differentiated && !destinations.arrays.empty()) {
      check_no_gradient(arrays, frame.slots[operand.slot]);
    }
  }
  const Call call = prepare(*recording.function, frame, destinations.views);
  std::optional<Tape> tape = Tape::of(recording, frame);
  const auto for_each_written = [&](auto member) {
    for (const nb::object& array : destinations.arrays) (arrays.*member)(array);
    for (const int position : call.written_arguments()) {
      (arrays.*member)(frame.slots[recording.operands[position].slot]);
    }
  };
  for_each_written(&Arrays::check_writable);

  const int count = static_cast<int>(call.results().size());
  std::vector<void*> addresses(count);
  std::vector<nb::object> results(count);
  for (int i = 0; i < count; ++i) {
    if (destinations.arrays.empty()) {
      results[i] = new_result(recording, frame, call, i, addresses[i]);
    } else {
      results[i] = destinations.arrays[i];
      addresses[i] = destinations.views[i].data;
    }
  }

  Stream stream = arrays.current_stream(call.device());
  for_each_written(&Arrays::mark_written);
  std::optional<GilRelease> running;
  if (call.device().kind == DeviceKind::cpu && call.bytes_moved() >= long_run_bytes) {
    running.emplace();
  }
  call.run(frame.arguments(), addresses, stream);
  running.reset();
  if (destinations.arrays.empty()) finish_new_results(recording, call, results);
  if (tape) return std::move(*tape).attach(recording, frame, results);
  return results;
}

nb::object assemble(const Output& output, const Slots& slots,
                    const std::vector<nb::object>& results) {
  if (output.form == Output::Form::result) return results[output.index];
  if (output.form == Output::Form::slot) return slots[output.index];
  const nb::object items = checked(PyTuple_New(std::ssize(output.items)));
  for (std::size_t i = 0; i < output.items.size(); ++i) {
    PyTuple_SET_ITEM(items.ptr(), i, assemble(output.items[i], slots, results).release().ptr());
  }
  return output.recipe.is_valid() ? call(output.recipe, items) : items;
}

}  // namespace

nb::object run(const Recording& recording, const Frame& frame, nb::handle out) {
  Destinations destinations = read_destinations(recording, out);
  std::vector<nb::object> results;
  if (recording.function) results = launch(recording, frame, std::move(destinations));
  return assemble(recording.output, frame.slots, results);
}

Report explain(const Recording& recording, const Frame& frame, nb::handle out,
               std::string_view arch) {
  const Destinations destinations = read_destinations(recording, out);
  if (!recording.function) return {.text = "No array is computed.\n", .kernels = {}};
  const GilRelease compiling;
  return recording.function->explain(frame.arguments(), destinations.views, arch);
}

}  // namespace anystride::python
