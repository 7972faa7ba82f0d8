#include "../anystride/torch/bridge/engine.h"

#include <algorithm>
#include <map>
#include <stdexcept>
#include <string>
#include <tuple>
#include <vector>

#include "anystride/expr.h"
#include "anystride/function.h"
#include "arrays.h"
#include "bindings.h"

namespace anystride::python {
namespace {

// A roll's shifts are part of its graph, and may differ on every call.
constexpr std::size_t max_functions = 256;

thread_local std::string last_error;

Expr result_of(std::string_view op, std::span<const std::int64_t> integers,
               const std::vector<Expr>& inputs) {
  Expr x = inputs.at(0);
  if (op == "copy") return x;
  if (op == "cat") return cat(inputs, static_cast<int>(integers.front()));
  if (op == "roll") {
    for (std::size_t i = 0; i + 1 < integers.size(); i += 2) {
      x = roll(x, integers[i], static_cast<int>(integers[i + 1]));
    }
    return x;
  }
  const auto row = std::ranges::find(op_table, op, &OpInfo::name) - op_table.begin();
  if (row == std::ssize(op_table)) throw std::invalid_argument("no such op");
  return detail::record({.op = static_cast<Op>(row)},
                        std::vector<detail::Input>(std::from_range, inputs));
}

Function make_function(std::string_view op, std::span<const std::int64_t> integers, int count) {
  Graph graph;
  const Expr output(graph, {.kind = NodeKind::argument, .integers = {0}});
  std::vector<Expr> inputs;
  for (int position = 1; position < count; ++position) {
    inputs.emplace_back(graph, Node{.kind = NodeKind::argument, .integers = {position}});
  }
  assign(output, result_of(op, integers, inputs));
  return Function(std::move(graph), {.rounding = Rounding::eager});
}

/// Each thread has its own, so that a warm call takes no lock here.
const Function& function_for(const engine::Request& request) {
  thread_local std::map<std::tuple<std::string, int, std::vector<std::int64_t>>, Function> known;
  const std::span integers(request.integers, request.integer_count);
  decltype(known)::key_type key(request.op, request.operand_count, {std::from_range, integers});
  if (const auto found = known.find(key); found != known.end()) return found->second;
  if (known.size() == max_functions) known.clear();
  return known.emplace(std::move(key), make_function(request.op, integers, request.operand_count))
      .first->second;
}

void read(const engine::Operand& operand, Device device, Argument& argument) {
  if (operand.is_number) {
    argument = Scalar(operand.number);
    return;
  }
  View& view = view_in(argument);
  view.data = operand.data;
  view.dtype = static_cast<DType>(operand.dtype);
  set_axes(view, operand.rank, operand.shape, operand.byte_strides, 1);
  view.device = device;
}

Device device_of(const engine::Request& request) {
  if (request.device == engine::on_cpu) return Device::cpu();
  return request.is_rocm ? Device::hip(request.device) : Device::cuda(request.device);
}

engine::Status run(const engine::Request* request) noexcept {
  try {
    thread_local std::vector<Argument> arguments;
    arguments.resize(request->operand_count);
    for (int i = 0; i < request->operand_count; ++i) {
      read(request->operands[i], device_of(*request), arguments[i]);
    }
    const Function& function = function_for(*request);
    function(arguments, {}, request->stream);
    return engine::Status::done;
  } catch (const std::invalid_argument&) {
    return engine::Status::refused;
  } catch (const std::exception& error) {
    last_error = error.what();
    return engine::Status::failed;
  }
}

int dtype_named(const char* name) {
  for (int code = 0; code < dtype_count; ++code) {
    if (name_of(static_cast<DType>(code)) == name) return code;
  }
  return -1;
}

}  // namespace

void bind_engine(nanobind::module_& module) {
  static constexpr engine::Table table{dtype_named, run, [] { return last_error.c_str(); }};
  module.attr("ENGINE_TABLE") = reinterpret_cast<std::uintptr_t>(&table);
}

}  // namespace anystride::python
