#pragma once

#include <cstdint>
#include <optional>

#include "objects.h"

namespace anystride::python {

/// PyTorch's own C++ predicates. Their Python wrappers cost 50-130 ns each, and a call asks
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
