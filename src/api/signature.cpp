#include "api/signature.h"

#include <algorithm>

#include "expr/scalar_source.h"
#include "layout/text.h"
#include "plan/operand.h"

namespace anystride {
namespace {

std::int64_t address_of(const View& view) { return reinterpret_cast<std::intptr_t>(view.data); }

/// Small fields as one word of the key.
template <class... Fields>
std::int64_t packed(Fields... fields) {
  std::int64_t word = 0;
  ((word = (word << 8) | static_cast<std::uint8_t>(fields)), ...);
  return word;
}

}  // namespace

Sensitivity::Sensitivity(const Graph& graph) {
  for (const Node& node : graph.nodes) {
    if (node.kind == NodeKind::assign) writes_arguments = true;
    if (node.kind != NodeKind::op || info(node.op).typing != Typing::power) continue;
    const Node& exponent = graph.nodes.at(node.inputs.at(1));
    if (exponent.kind == NodeKind::argument) {
      exponents.push_back(static_cast<int>(exponent.integers.at(0)));
    }
  }
}

void Signature::read(const Sensitivity& sensitivity, std::span<const Argument> arguments,
                     std::span<const View> outputs) {
  views_.clear();
  for (const Argument& argument : arguments) views_.push_back(std::get_if<View>(&argument));
  for (const View& output : outputs) views_.push_back(&output);
  placements_.clear();
  for (int index = 0; index < std::ssize(views_); ++index) placements_.push_back({index});
  choose_device(arguments.size());
  const bool writes = sensitivity.writes_arguments || !outputs.empty();
  if (writes) group_overlapping();

  words_.assign({std::ssize(arguments), device_.index, packed(device_.kind)});
  for (std::size_t index = 0; index < views_.size(); ++index) {
    if (views_[index] == nullptr) {
      const auto& scalar = std::get<Scalar>(arguments[index]);
      const bool is_exponent = std::ranges::count(sensitivity.exponents, index) > 0;
      words_.push_back(
          -1 - packed(scalar.dtype(), is_exponent ? classify_exponent(scalar) : Exponent::other));
      continue;
    }
    const View& view = *views_[index];
    if (view.data == nullptr && element_count(view.shape) > 0) {
      refuse("fuse: an array of shape ", view.shape, " has a null address");
    }
    const Placement& placement = placements_[index];
    const bool on_gpu = view.device.kind != DeviceKind::cpu;
    words_.push_back(packed(view.dtype, view.shape.size(), view.byte_strides.size(), view.writable,
                            placement.by_value, on_gpu ? address_of(view) % vector_bytes : 0));
    for (const std::int64_t extent : view.shape) words_.push_back(extent);
    for (const std::int64_t stride : view.byte_strides) words_.push_back(stride);
    if (writes) words_.insert(words_.end(), {placement.root, placement.offset});
  }
}

void Signature::choose_device(std::size_t argument_count) {
  const auto on_gpu = std::ranges::find_if(views_, [](const View* view) {
    return view != nullptr && view->device.kind != DeviceKind::cpu;
  });
  device_ = on_gpu == views_.end() ? Device::cpu() : (*on_gpu)->device;
  if (device_.kind == DeviceKind::cpu) return;
  for (std::size_t index = 0; index < views_.size(); ++index) {
    const View* view = views_[index];
    if (view == nullptr || view->device == device_) continue;
    if (view->device.kind != DeviceKind::cpu || !view->shape.empty() || index >= argument_count) {
      refuse("fuse: the arrays are on different devices, ", device_, " and ", view->device);
    }
    placements_[index].by_value = true;
  }
}

void Signature::group_overlapping() {
  spans_.assign(views_.size(), {});
  for (std::size_t index = 0; index < views_.size(); ++index) {
    const View* view = views_[index];
    if (view == nullptr || placements_[index].by_value) continue;
    spans_[index] =
        span_of({view->shape, view->byte_strides, address_of(*view)}, size_of(view->dtype));
    for (std::size_t earlier = 0; earlier < index; ++earlier) {
      if (!spans_[earlier].meets(spans_[index])) continue;
      const auto [kept, dropped] =
          std::minmax({placements_[earlier].root, placements_[index].root});
      for (Placement& placement : placements_) {
        if (placement.root == dropped) placement.root = kept;
      }
    }
  }
  for (std::size_t index = 0; index < views_.size(); ++index) {
    Placement& placement = placements_[index];
    if (views_[index] != nullptr) {
      placement.offset = address_of(*views_[index]) - address_of(*views_[placement.root]);
    }
  }
}

}  // namespace anystride
