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
  const std::size_t count = arguments.size() + outputs.size();
  views_.resize(count);
  placements_.resize(count);
  device_ = Device::cpu();
  for (std::size_t index = 0; index < count; ++index) {
    const View* const view = index < arguments.size() ? std::get_if<View>(&arguments[index])
                                                      : &outputs[index - arguments.size()];
    views_[index] = view;
    placements_[index] = {static_cast<int>(index)};
    if (view != nullptr && view->device.kind != DeviceKind::cpu &&
        device_.kind == DeviceKind::cpu) {
      device_ = view->device;
    }
  }
  if (device_.kind != DeviceKind::cpu) check_devices(arguments.size());
  const bool writes = sensitivity.writes_arguments || !outputs.empty();
  if (writes) group_overlapping();
  write_key(sensitivity, arguments, writes);
}

void Signature::write_key(const Sensitivity& sensitivity, std::span<const Argument> arguments,
                          bool writes) {
  const std::size_t most_words = 2 + views_.size() * (3 + 2 * max_rank);
  if (words_.size() < most_words) words_.resize(most_words);
  std::int64_t* next = words_.data();
  *next++ = std::ssize(arguments);
  *next++ = std::int64_t{device_.index} * 256 + packed(device_.kind);
  for (std::size_t index = 0; index < views_.size(); ++index) {
    if (views_[index] == nullptr) {
      const auto& scalar = std::get<Scalar>(arguments[index]);
      const bool is_exponent = std::ranges::contains(sensitivity.exponents, index);
      *next++ =
          -1 - packed(scalar.dtype(), is_exponent ? classify_exponent(scalar) : Exponent::other);
      continue;
    }
    const View& view = *views_[index];
    if (view.data == nullptr && element_count(view.shape) > 0) {
      refuse("fuse: an array of shape ", view.shape, " has a null address");
    }
    const Placement& placement = placements_[index];
    const bool on_gpu = view.device.kind != DeviceKind::cpu;
    *next++ = packed(view.dtype, view.shape.size(), view.byte_strides.size(), view.writable,
                     placement.by_value, on_gpu ? address_of(view) % vector_bytes : 0);
    // With fewer strides than axes the call is refused, whatever follows them.
    for (int axis = 0; axis < view.shape.size(); ++axis) {
      *next++ = view.shape[axis];
      *next++ = view.byte_strides[axis];
    }
    if (writes) {
      *next++ = placement.root;
      *next++ = placement.offset;
    }
  }
  key_ = {reinterpret_cast<const char*>(words_.data()), reinterpret_cast<const char*>(next)};
}

void Signature::check_devices(std::size_t argument_count) {
  for (std::size_t index = 0; index < views_.size(); ++index) {
    const View* view = views_[index];
    if (view == nullptr || view->device == device_) continue;
    if (view->device.kind != DeviceKind::cpu || !view->shape.empty() || index >= argument_count) {
      refuse("fuse: the arrays are on different devices, ", device_, " and ", view->device);
    }
    placements_[index].by_value = true;
  }
}

/// In order of address, a group is a run of arrays that each begin before an earlier one ends.
void Signature::group_overlapping() {
  extents_.clear();
  for (int index = 0; index < std::ssize(views_); ++index) {
    const View* view = views_[index];
    if (view == nullptr || placements_[index].by_value) continue;
    const Span span =
        span_of(view->shape, view->byte_strides, address_of(*view), size_of(view->dtype));
    // No array has been checked yet, so its size may overflow.
    if (span.begin < span.end) extents_.push_back({span, index});
  }
  std::ranges::sort(extents_, {}, [](const Extent& extent) { return extent.span.begin; });
  for (auto first = extents_.begin(), last = first; first != extents_.end(); first = last) {
    int root = first->index;
    std::int64_t end = first->span.end;
    for (++last; last != extents_.end() && last->span.begin < end; ++last) {
      root = std::min(root, last->index);
      end = std::max(end, last->span.end);
    }
    for (const Extent& member : std::span(first, last)) {
      placements_[member.index] = {root,
                                   address_of(*views_[member.index]) - address_of(*views_[root])};
    }
  }
}

}  // namespace anystride
