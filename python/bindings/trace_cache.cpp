#include "trace_cache.h"

#include <algorithm>
#include <utility>

// Matching runs Python code, so another thread may change these lists meanwhile. They are walked
// by index, holding the entry.

namespace anystride::python {
namespace {

constexpr std::size_t max_specializations = 128;
constexpr std::size_t max_recordings = 16;

/// Reading bytecode costs many traces, so a function that keeps needing it is only retraced.
constexpr int max_inspections = 1024;

/// Under torch.compile every Python frame is offered to its compiler, which must not see proxies.
class CompilerPause {
 public:
  CompilerPause() {
    static const nb::handle name = interned("torch._dynamo.eval_frame");
    PyObject* const module = PyDict_GetItem(PyImport_GetModuleDict(), name.ptr());
    if (module == nullptr) return;
    if (!set_hook_.is_valid()) {
      set_hook_ =
          immortal(nb::module_::import_("torch._C._dynamo.eval_frame").attr("set_eval_frame"));
    }
    hook_ = call(set_hook_, nb::none());
  }
  CompilerPause(const CompilerPause&) = delete;
  ~CompilerPause() {
    if (hook_.is_valid() && !hook_.is_none()) call_in_destructor(set_hook_, hook_);
  }

 private:
  static inline nb::handle set_hook_;
  nb::object hook_;
};

bool same_signature(const Signature& a, const Signature& b) {
  return a.positional == b.positional &&
         (a.keywords.is(b.keywords) ||
          (a.keywords.is_valid() && b.keywords.is_valid() && a.keywords.equal(b.keywords)));
}

/// The first entry that `accepts`, which moves to the front.
template <class Entry, class Accepts>
Entry find_recent(std::vector<Entry>& entries, Accepts accepts) {
  for (std::size_t i = 0; i < entries.size(); ++i) {
    Entry entry = entries[i];
    if (!accepts(*entry)) continue;
    if (i > 0 && i < entries.size()) {
      std::rotate(entries.begin(), entries.begin() + i, entries.begin() + i + 1);
    }
    return entry;
  }
  return nullptr;
}

template <class Entry>
void remember(std::vector<Entry>& entries, const Entry& entry, std::size_t capacity) {
  entries.insert(entries.begin(), entry);
  if (entries.size() <= capacity) return;
  const Entry oldest = std::move(entries.back());
  entries.pop_back();
}

}  // namespace

std::shared_ptr<TraceCache::Specialization> TraceCache::find(Frame& frame,
                                                             const Signature& signature) {
  const std::size_t given = frame.slots.size();
  return find_recent(specializations_, [&](const Specialization& candidate) {
    if (same_signature(candidate.signature, signature) && candidate.probe.matches(frame.slots)) {
      return true;
    }
    frame.slots.resize(given);
    return false;
  });
}

std::shared_ptr<TraceCache::Specialization> TraceCache::inspect(Frame& frame,
                                                                const Signature& signature) {
  if (inspections_ == max_inspections) return nullptr;
  ++inspections_;
  const CompilerPause pause;
  nb::list given;
  for (const nb::object& object : frame.slots) given.append(object);
  const nb::object keywords = signature.keywords.is_valid() ? signature.keywords : nb::tuple();
  const nb::object found = from_package("_guards", "inspect_call")(given, keywords);
  auto specialization =
      std::make_shared<Specialization>(Specialization{signature,
                                                      Probe(found[0]),
                                                      nb::str(nb::object(found[1])).c_str(),
                                                      {is_true(found[2]), is_true(found[3])}});
  if (!specialization->probe.matches(frame.slots)) return nullptr;
  remember(specializations_, specialization, max_specializations);
  return specialization;
}

std::shared_ptr<const Recording> TraceCache::retrace(Frame& frame, const Signature& signature,
                                                     const std::string& reason) const {
  const CompilerPause pause;
  auto recording = std::make_shared<Recording>(record(frame, signature, nullptr, options_));
  recording->retrace_reason = reason;
  return recording;
}

std::shared_ptr<const Recording> TraceCache::resolve(Frame& frame, const Signature& signature) {
  std::shared_ptr<Specialization> found = find(frame, signature);
  if (!found) found = inspect(frame, signature);
  if (!found) return retrace(frame, signature, "its arguments or state keep changing in kind");
  frame.habits = found->habits;
  if (!found->retrace_reason.empty()) return retrace(frame, signature, found->retrace_reason);

  std::shared_ptr<const Recording> recording = find_recent(
      found->recordings,
      [&](const Recording& candidate) { return frame.satisfies(candidate, found->probe); });
  if (recording) return recording;

  const CompilerPause pause;
  recording = std::make_shared<Recording>(record(frame, signature, &found->probe, options_));
  if (recording->retrace_reason.empty()) remember(found->recordings, recording, max_recordings);
  return recording;
}

int TraceCache::traverse(visitproc visit, void* arg) const {
  for (const auto& specialization : specializations_) {
    for (const ProbeStep& step : specialization->probe.steps()) Py_VISIT(step.expected.ptr());
  }
  return 0;
}

}  // namespace anystride::python
