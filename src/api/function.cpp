#include "anystride/function.h"

#include <mutex>
#include <shared_mutex>
#include <unordered_map>
#include <utility>

#include "api/call.h"
#include "api/call_cache.h"
#include "api/explain.h"
#include "api/per_thread.h"
#include "expr/backward.h"
#include "layout/text.h"

namespace anystride {
namespace {

constexpr std::size_t max_cached_derivatives = 256;  // Of each function.

struct Addresses : std::vector<void*> {};

}  // namespace

struct Function::State {
  State(Graph recorded, Options options)
      : graph(std::move(recorded)), options(options), sensitivity(graph) {}

  const Graph graph;
  const Options options;
  const Sensitivity sensitivity;
  CallCache<Call> calls;
  std::shared_mutex mutex;  // Guards `derivatives`.
  std::unordered_map<std::string, std::shared_ptr<const Derivative>> derivatives;
};

Function::Function(Graph graph, Options options)
    : state_(std::make_shared<State>(std::move(graph), options)) {}

const Graph& Function::graph() const { return state_->graph; }

const Options& Function::options() const { return state_->options; }

std::optional<Call> Function::find(std::span<const Argument> arguments,
                                   std::span<const View> outputs) const {
  auto& signature = per_thread<Signature>();
  signature.read(state_->sensitivity, arguments, outputs);
  return state_->calls.find(signature.key());
}

Call Function::prepare(std::span<const Argument> arguments, std::span<const View> outputs) const {
  if (std::optional<Call> known = find(arguments, outputs)) return *std::move(known);
  Signature signature;
  signature.read(state_->sensitivity, arguments, outputs);
  Call call(std::make_shared<const Call::State>(
      plan_call(graph(), options(), signature, arguments, outputs), signature.device(),
      options().tuning));
  state_->calls.keep(signature.key(), call);
  return call;
}

void Function::operator()(std::span<const Argument> arguments, std::span<const View> outputs,
                          Stream stream) const {
  const Call call = prepare(arguments, outputs);
  auto& addresses = per_thread<Addresses>();
  addresses.clear();
  for (const View& output : outputs) addresses.push_back(output.data);
  if (outputs.empty()) {
    for (const ArrayInfo& result : call.results()) {
      if (!result.argument && !result.result) {
        refuse("fuse: result ", addresses.size(), " was given no output");
      }
      addresses.push_back(nullptr);
    }
  }
  call.run(arguments, addresses, stream);
}

Report Function::explain(std::span<const Argument> arguments, std::span<const View> outputs,
                         std::string_view arch) const {
  Signature signature;
  signature.read(state_->sensitivity, arguments, outputs);
  return make_report(plan_call(graph(), options(), signature, arguments, outputs),
                     signature.device(), arch, options().tuning);
}

std::shared_ptr<const Derivative> Function::derivative(std::span<const Argument> arguments,
                                                       const DerivativeRequest& request) const {
  if (request.wanted.size() != arguments.size() || request.given.size() != graph().results.size()) {
    refuse("derivative: the request must cover ", arguments.size(), " arguments and ",
           graph().results.size(), " results");
  }
  Signature signature;
  signature.read(state_->sensitivity, arguments, {});
  std::string key(signature.key());
  key.append_range(request.wanted);
  key.append_range(request.given);
  key.push_back(static_cast<char>(request.first_wins_ties));

  const std::unique_lock lock(state_->mutex);
  auto& known = state_->derivatives;
  if (const auto found = known.find(key); found != known.end()) return found->second;
  auto made =
      std::make_shared<const Derivative>(differentiate(graph(), options(), arguments, request));
  if (known.size() == max_cached_derivatives) known.erase(known.begin());
  known.emplace(std::move(key), made);
  return made;
}

struct Inspector::State {
  Evaluation evaluation;
};

Inspector::Inspector(Options options) : state_(new State{Evaluation(options)}) {}

Inspector::~Inspector() = default;

ArrayInfo Inspector::describe(const Graph& graph, std::span<const Argument> arguments, int node) {
  state_->evaluation.advance(graph, arguments);
  return state_->evaluation.describe(node);
}

}  // namespace anystride
