#include <optional>
#include <vector>

#include "recording.h"
#include "tape.h"

namespace anystride::python {
namespace {

/// Another thread that takes the GIL may keep it for 5 ms, so short runs do not offer it.
constexpr std::int64_t long_run_bytes = 1 << 18;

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

/// Fills `destinations` from `out=`, and gives its views. There are none if `out` is null.
std::span<const View> read_destinations(const Recording& recording, nb::handle out,
                                        Results& destinations) {
  destinations.arrays.clear();
  if (!out.is_valid()) return {};
  collect_arrays(out, destinations.arrays);
  const std::size_t count = recording.function ? recording.function->graph().results.size() : 0;
  if (destinations.arrays.size() != count) {
    throw std::invalid_argument("out: got " + std::to_string(destinations.arrays.size()) +
                                " arrays for " + std::to_string(count) + " results");
  }
  const Arrays& arrays = arrays_of(recording.library);
  destinations.given.resize(count);
  for (std::size_t i = 0; i < count; ++i) {
    const nb::handle array = destinations.arrays[i];
    if (kind_of(array) != static_cast<Kind>(recording.library)) {
      const std::string message =
          "out: expected an array of the operands' library, but got " + python::class_name(array);
      throw nb::type_error(message.c_str());
    }
    arrays.read(array, destinations.given[i]);
    if (recording.settings && recording.settings->grad_enabled) check_no_gradient(arrays, array);
  }
  return destinations.given;
}

Call prepare(const Function& function, const Frame& frame, std::span<const View> outputs) {
  if (std::optional<Call> call = function.find(frame.arguments(), outputs)) return *std::move(call);
  const GilRelease compiling;
  return function.prepare(frame.arguments(), outputs);
}

nb::object view_of_argument(const Recording& recording, const Frame& frame, const ArrayInfo& info) {
  const nb::object& source = frame.slots[recording.operands[*info.argument].slot];
  const View& view = std::get<View>(frame.arguments()[*info.argument]);
  const bool whole = info.byte_offset == 0 && info.dtype == view.dtype &&
                     info.shape == view.shape && info.byte_strides == view.byte_strides;
  return whole && !recording.operands[*info.argument].detached
             ? source
             : arrays_of(recording.library).alias(source, info);
}

/// Makes the results that are views of others, and NumPy's scalars, which copy their values.
void finish_new_results(const Recording& recording, std::span<const ArrayInfo> infos,
                        std::vector<nb::object>& results) {
  for (std::size_t i = 0; i < infos.size(); ++i) {
    const ArrayInfo& info = infos[i];
    if (info.result) results[i] = arrays_of(recording.library).alias(results[*info.result], info);
  }
  if (recording.library != Library::numpy) return;
  for (std::size_t i = 0; i < infos.size(); ++i) {
    if (!infos[i].shape.empty()) continue;
    const Graph& graph = recording.function->graph();
    if (graph.nodes[graph.results[i]].kind == NodeKind::op) {
      results[i] = checked(PyObject_GetItem(results[i].ptr(), nb::tuple().ptr()));
    }
  }
}

/// Leaves the results in the frame, which holds those of `outputs` already.
void launch(const Recording& recording, Frame& frame, std::span<const View> outputs) {
  const Arrays& arrays = arrays_of(recording.library);
  std::vector<nb::object>& results = frame.results.arrays;
  std::vector<void*>& addresses = frame.results.addresses;
  for (const Operand& operand : recording.operands) {
    if (operand.differentiated && !outputs.empty()) {
      check_no_gradient(arrays, frame.slots[operand.slot]);
    }
  }
  const Call call = prepare(*recording.function, frame, outputs);
  const std::span<const ArrayInfo> infos = call.results();
  const std::span<const int> written = call.written_arguments();
  const Device device = call.device();
  std::optional<Tape> tape = Tape::of(recording, frame);
  const auto for_each_written = [&](auto visit) {
    for (std::size_t i = 0; i < outputs.size(); ++i) visit(results[i]);
    for (const int position : written) visit(frame.slots[recording.operands[position].slot]);
  };
  for_each_written([&](nb::handle array) { arrays.check_writable(array); });

  addresses.assign(infos.size(), nullptr);
  for (std::size_t i = 0; i < infos.size(); ++i) {
    if (!outputs.empty()) {
      addresses[i] = outputs[i].data;
    } else if (infos[i].result) {
      results.emplace_back();
    } else if (infos[i].argument) {
      results.push_back(view_of_argument(recording, frame, infos[i]));
    } else {
      results.push_back(arrays.allocate(infos[i], device, addresses[i]));
    }
  }

  Stream stream = arrays.current_stream(device);
  for_each_written([&](nb::handle array) { arrays.mark_written(array); });
  std::optional<GilRelease> running;
  if (device.kind == DeviceKind::cpu && call.bytes_moved() >= long_run_bytes) running.emplace();
  call.run(frame.arguments(), addresses, stream);
  running.reset();
  if (outputs.empty()) finish_new_results(recording, infos, results);
  if (tape) results = std::move(*tape).attach(recording, frame, results);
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

nb::object run(const Recording& recording, Frame& frame, nb::handle out) {
  const std::span<const View> outputs = read_destinations(recording, out, frame.results);
  if (recording.function) launch(recording, frame, outputs);
  return assemble(recording.output, frame.slots, frame.results.arrays);
}

Report explain(const Recording& recording, Frame& frame, nb::handle out, std::string_view arch) {
  const std::span<const View> outputs = read_destinations(recording, out, frame.results);
  if (!recording.function) return {.text = "No array is computed.\n", .kernels = {}};
  const GilRelease compiling;
  return recording.function->explain(frame.arguments(), outputs, arch);
}

}  // namespace anystride::python
