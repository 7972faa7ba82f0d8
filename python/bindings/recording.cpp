#include "recording.h"

#include <algorithm>
#include <list>
#include <unordered_map>

namespace anystride::python {
namespace {

bool agree(const Argument& now, const Argument& seen, Detail detail) {
  const auto* const a = std::get_if<View>(&now);
  if (a == nullptr) return std::get<Scalar>(now).dtype() == std::get<Scalar>(seen).dtype();
  const View& b = std::get<View>(seen);
  return a->dtype == b.dtype && a->device == b.device && a->shape.size() == b.shape.size() &&
         (detail < Detail::shape || a->shape == b.shape) &&
         (detail < Detail::strides || a->byte_strides == b.byte_strides);
}

Frame* spare_frame = nullptr;

}  // namespace

std::unique_ptr<Frame, Frame::Recycle> Frame::take() {
  Frame* const spare = std::exchange(spare_frame, nullptr);
  return std::unique_ptr<Frame, Recycle>(spare != nullptr ? spare : new Frame);
}

// The views stay, to be overwritten: making one clears 300 bytes.
void Frame::Recycle::operator()(Frame* frame) const {
  frame->slots.clear();
  frame->results.arrays.clear();
  frame->habits = {};
  frame->may_trust_halves = true;
  frame->sources_.clear();
  frame->storage_.clear();
  frame->torch_settings_.reset();
  // Last, since releasing an object may run a call of its own.
  delete std::exchange(spare_frame, frame);
}

const Settings& Frame::torch_settings() {
  if (!torch_settings_) torch_settings_ = arrays_of(Library::torch).settings();
  return *torch_settings_;
}

bool Frame::replay(const Computation& computation) {
  if (!computation.function.is_valid()) {
    slots.push_back(computation.value);
    return true;
  }
  std::array<PyObject*, max_arity> inputs{};
  std::ranges::transform(computation.inputs, inputs.begin(),
                         [&](int slot) { return slots[slot].ptr(); });
  PyObject* const value = taking_gil(PyObject_Vectorcall, computation.function.ptr(), inputs.data(),
                                     computation.inputs.size(), nullptr);
  if (value == nullptr) {
    // The function itself raises this when it is traced again, unless a branch avoids it.
    PyErr_Clear();
    return false;
  }
  slots.push_back(nb::steal(value));
  return slots.back().type().is(computation.value.type());
}

bool Frame::satisfies(const Recording& recording, const Probe& probe) {
  if (recording.trusts_halves && !may_trust_halves) return false;
  slots.resize(probe.steps().size());
  if (!probe.has_aliases(slots, recording.aliases)) return false;
  if (recording.settings && *recording.settings != torch_settings()) return false;
  for (const Computation& computation : recording.computations) {
    if (!replay(computation)) return false;
  }
  for (const auto& [slot, value] : recording.values) {
    if (!same_value(slots[slot], value)) return false;
  }
  read(recording.operands, recording.library);
  for (std::size_t i = 0; i < recording.seen.size(); ++i) {
    const Detail detail = recording.operands[i].detail;
    if (detail != Detail::none && !agree(arguments_[i], recording.seen[i], detail)) return false;
  }
  return true;
}

const std::vector<Argument>& Frame::read(const std::vector<Operand>& operands, Library library) {
  arguments_.resize(operands.size());
  sources_.resize(operands.size());
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const nb::object& object = slots[operands[i].slot];
    if (sources_[i].is(object)) continue;
    sources_[i].reset();
    read_one(object, operands[i].kind, library, arguments_[i]);
    sources_[i] = object;
  }
  return arguments_;
}

void Frame::read_one(nb::handle object, Kind kind, Library library, Argument& argument) {
  if (kind == Kind::number) {
    argument = to_scalar(object);
    return;
  }
  // A NumPy scalar has a dtype of its own in NumPy, and is a plain number to PyTorch.
  if (kind == Kind::numpy_scalar && library == Library::torch) {
    argument = to_scalar(object.attr("item")());
    return;
  }
  const Arrays& arrays = arrays_of(is_array(kind) ? library_of(kind) : Library::numpy);
  if (kind == Kind::numpy_scalar) object = storage_.emplace_back(array_of_numpy_scalar(object));
  arrays.read(object, view_in(argument));
}

Function function_for(Graph graph, const Options& options) {
  constexpr std::size_t capacity = 2048;
  using Functions = std::list<std::pair<std::size_t, Function>>;
  static auto& by_last_use = *new Functions;
  static auto& by_hash = *new std::unordered_multimap<std::size_t, Functions::iterator>;

  const std::size_t key = hash(graph);
  for (auto [entry, end] = by_hash.equal_range(key); entry != end; ++entry) {
    const Function& function = entry->second->second;
    if (function.options() == options && function.graph() == graph) {
      by_last_use.splice(by_last_use.begin(), by_last_use, entry->second);
      return function;
    }
  }
  by_last_use.emplace_front(key, Function(std::move(graph), options));
  by_hash.emplace(key, by_last_use.begin());
  if (by_last_use.size() > capacity) {
    const auto oldest = std::prev(by_last_use.end());
    auto entry = by_hash.equal_range(oldest->first).first;
    while (entry->second != oldest) ++entry;
    by_hash.erase(entry);
    by_last_use.erase(oldest);
  }
  return by_last_use.front().second;
}

}  // namespace anystride::python
