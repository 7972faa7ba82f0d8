#include "torch_shortcuts.h"

#include <dlfcn.h>

namespace anystride::python {

std::optional<TorchShortcuts> TorchShortcuts::find(nb::handle sample) {
  const nb::object address = nb::getattr(sample, "_cdata", nb::int_(0));
  if (PyLong_AsVoidPtr(address.ptr()) != implementation_of(sample)) return std::nullopt;
  void* const library = dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD);
  if (library == nullptr) return std::nullopt;

  const auto load = [&]<class Pointer>(Pointer& function, const char* name) {
    function = reinterpret_cast<Pointer>(dlsym(library, name));
    return function != nullptr;
  };
  TorchShortcuts found{};
  if (load(found.is_neg, "_ZN2at6native6is_negERKNS_6TensorE") &&
      load(found.is_conj, "_ZN2at6native7is_conjERKNS_6TensorE") &&
      load(found.is_inference, "_ZN2at6native12is_inferenceERKNS_6TensorE") &&
      load(found.requires_grad, "_ZNK3c1010TensorImpl13requires_gradEv") &&
      load(found.grad_enabled, "_ZN3c108GradMode10is_enabledEv") &&
      load(found.default_dtype, "_ZN3c1031get_default_dtype_as_scalartypeEv")) {
    return found;
  }
  return std::nullopt;
}

}  // namespace anystride::python
