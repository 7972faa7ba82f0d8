#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "dlpack.h"
#include "objects.h"

namespace anystride::python {

/// PyTorch's own C++ functions. Their Python wrappers cost 50 ns or more each, and a call asks
/// several of each tensor. A mangled name spells out its parameters, so a version of PyTorch that
/// changes one is simply not found, and the wrappers serve.
struct TorchShortcuts {
  using Predicate = bool (*)(const void*);

  Predicate is_neg;  ///< These three take `tensor_of(object)`.
  Predicate is_conj;
  Predicate is_inference;
  Predicate requires_grad;  ///< Takes `implementation_of(object)`.
  bool (*grad_enabled)();
  std::uint8_t (*default_dtype)();
  void (*bump_version)(const void*);  ///< Takes `tensor_of(object)`, which has a version.
  std::int64_t (*dispatch_mode_count)();
  std::int64_t (*function_mode_count)();
  const std::shared_ptr<void>& (*jit_tracing_state)();
  /// What the exchange table's `borrow` calls, once it has taken a reference to the tensor, which
  /// costs more than this does. Takes `tensor_of(object)`, and throws. Null in some versions.
  void (*describe)(const void*, dlpack::Tensor*, bool read_only);

  /// Whether a mode or `torch.jit.trace` watches this thread's ops.
  bool is_observed() const {
    return dispatch_mode_count() != 0 || function_mode_count() != 0 || jit_tracing_state();
  }

  /// The at::Tensor in a torch.Tensor, and the c10::TensorImpl that is all it holds.
  static const void* tensor_of(nb::handle object) { return object.ptr() + 1; }
  static const void* implementation_of(nb::handle object) {
    return *static_cast<const void* const*>(tensor_of(object));
  }

  /// Absent unless the tensors in `samples` are laid out as above, and the functions are found and
  /// say of each what Python does.
  static std::optional<TorchShortcuts> find(nb::handle samples);
};

}  // namespace anystride::python
