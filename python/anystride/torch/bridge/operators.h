#pragma once

#include <ATen/Dispatch.h>
#include <ATen/ExpandUtils.h>
#include <ATen/core/IListRef.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/empty.h>
#include <c10/core/WrapDimMinimal.h>

#include <algorithm>

#include "hook.h"

// Ops that have no stub on a GPU. These take only arguments that are plainly valid, so that every
// error is still PyTorch's, and must lay out a result as PyTorch would.

namespace anystride::bridge {

using at::Tensor;

// Each count of parts is a kernel of its own, where PyTorch's takes over a hundred at once.
inline constexpr std::size_t max_cat_parts = 8;

inline Strided strided(const Tensor& tensor, const void* data) {
  Strided array{const_cast<void*>(data),
                tensor.scalar_type(),
                {tensor.sizes().begin(), tensor.sizes().end()},
                {tensor.strides().begin(), tensor.strides().end()}};
  for (std::int64_t& stride : array.byte_strides) stride *= tensor.element_size();
  return array;
}

inline Strided input(const Tensor& tensor) { return strided(tensor, tensor.const_data_ptr()); }

inline Launch launch_into(const Tensor& output) {
  return {output.device(), strided(output, output.mutable_data_ptr())};
}

/// A template, since newer versions of PyTorch have no named tensors.
bool is_plain(const auto& tensor, c10::Device device) {
  if constexpr (requires { tensor.has_names(); }) {
    if (tensor.has_names()) return false;
  }
  return tensor.device() == device && tensor.layout() == c10::kStrided && !tensor.is_neg() &&
         !tensor._is_zerotensor() && is_known(tensor.scalar_type());
}

inline Outcome cat(const at::ITensorListRef& tensors, std::int64_t dim, Tensor& result) {
  const c10::Device device = tensors.front().device();
  ScalarType dtype = tensors.front().scalar_type();
  c10::MemoryFormat format = tensors.front().suggest_memory_format();
  c10::SmallVector<const Tensor*, max_cat_parts> parts;
  for (const Tensor& part : tensors) {
    if (!is_plain(part, device) || part.dim() == 0) return Outcome::not_identical;
    if (part.numel() == 0 && part.dim() > 1) return Outcome::not_identical;
    dtype = c10::promoteTypes(dtype, part.scalar_type());
    if (part.suggest_memory_format() != format) format = c10::MemoryFormat::Contiguous;
    // An empty vector may stand beside any shape, as in a key-value cache at first.
    if (part.numel() > 0) parts.push_back(&part);
  }

  const std::int64_t axis = c10::maybe_wrap_dim(dim, parts.front()->dim());
  at::DimVector shape(parts.front()->sizes());
  std::int64_t total = 0;
  bool is_dense = true;
  for (const Tensor* part : parts) {
    total += shape[axis] = part->size(axis);
    if (part->sizes() != c10::IntArrayRef(shape) || !casts_alike(part->scalar_type(), dtype)) {
      return Outcome::not_identical;
    }
    is_dense = is_dense && part->scalar_type() == dtype && part->is_contiguous(format);
  }
  shape[axis] = total;
  if (is_dense || parts.size() > max_cat_parts) return Outcome::as_fast;

  result = at::empty(shape, tensors.front().options().dtype(dtype), format);
  Launch launch = launch_into(result);
  for (const Tensor* part : parts) launch.add(input(*part));
  return launch.run("cat", {&axis, 1});
}

inline Outcome roll(const Tensor& self, c10::SymIntArrayRef shifts, c10::IntArrayRef dims,
                    Tensor& result) {
  // On a CPU the result of an image may be channels-last.
  if (!is_plain(self, self.device()) || !is_arithmetic(self.scalar_type()) || self.dim() == 0 ||
      dims.empty() || shifts.size() != dims.size() || (self.is_cpu() && self.dim() >= 4)) {
    return Outcome::not_identical;
  }
  at::DimVector integers;
  for (std::size_t index = 0; index < dims.size(); ++index) {
    integers.append({shifts[index].expect_int(), c10::maybe_wrap_dim(dims[index], self.dim())});
  }
  result = at::empty(self.sizes(), self.options());
  Launch launch = launch_into(result);
  launch.add(input(self));
  return launch.run("roll", {integers.data(), integers.size()});
}

/// Fills `result`, which is `self` or else undefined. PyTorch's own takes a copy first.
inline Outcome masked_fill(const Tensor& self, const Tensor& mask, const c10::Scalar& value,
                           Tensor& result) {
  const ScalarType dtype = self.scalar_type();
  if (!is_plain(self, self.device()) || !is_plain(mask, self.device()) || !is_arithmetic(dtype) ||
      mask.scalar_type() != ScalarType::Bool || !c10::isFloatingType(dtype) ||
      !at::is_expandable_to(mask.sizes(), self.sizes())) {
    return Outcome::not_identical;
  }
  if (result.defined() && self.is_contiguous() && mask.is_contiguous() &&
      mask.numel() == self.numel()) {
    return Outcome::as_fast;
  }
  double number = 0;
  AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, dtype, "masked_fill",
                                  [&] { number = static_cast<double>(value.to<scalar_t>()); });
  if (!result.defined()) result = at::empty(self.sizes(), self.options());
  Launch launch = launch_into(result);
  launch.add(input(self));
  launch.add(input(mask));
  launch.add(number);
  return launch.run("masked_fill");
}

}  // namespace anystride::bridge
