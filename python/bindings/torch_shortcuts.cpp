#include "torch_shortcuts.h"

#include <dlfcn.h>

#include <algorithm>

namespace anystride::python {

namespace {

bool is_laid_out(nb::handle sample) {
  const nb::object address = nb::getattr(sample, "_cdata", nb::none());
  return PyLong_Check(address.ptr()) &&
         PyLong_AsVoidPtr(address.ptr()) == TorchShortcuts::implementation_of(sample);
}

bool agrees(const TorchShortcuts& shortcuts, nb::handle sample) {
  const void* const tensor = TorchShortcuts::tensor_of(sample);
  return shortcuts.is_neg(tensor) == is_true(sample.attr("is_neg")()) &&
         shortcuts.is_conj(tensor) == is_true(sample.attr("is_conj")()) &&
         shortcuts.is_inference(tensor) == is_true(sample.attr("is_inference")()) &&
         shortcuts.requires_grad(TorchShortcuts::implementation_of(sample)) ==
             is_true(sample.attr("requires_grad"));
}

}  // namespace

std::optional<TorchShortcuts> TorchShortcuts::find(nb::handle samples) {
  if (nb::len(samples) == 0 || !std::all_of(samples.begin(), samples.end(), is_laid_out)) {
    return std::nullopt;
  }
  void* const library = dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD);
  if (library == nullptr) return std::nullopt;

  const auto load = [&]<class Pointer>(Pointer& function, const char* name) {
    function = reinterpret_cast<Pointer>(dlsym(library, name));
    return function != nullptr;
  };
  TorchShortcuts found{};
  load(found.describe, "_ZN2at17toDLPackNonOwningERKNS_6TensorEP8DLTensorb");
  if (load(found.is_neg, "_ZN2at6native6is_negERKNS_6TensorE") &&
      load(found.is_conj, "_ZN2at6native7is_conjERKNS_6TensorE") &&
      load(found.is_inference, "_ZN2at6native12is_inferenceERKNS_6TensorE") &&
      load(found.requires_grad, "_ZNK3c1010TensorImpl13requires_gradEv") &&
      load(found.grad_enabled, "_ZN3c108GradMode10is_enabledEv") &&
      load(found.default_dtype, "_ZN3c1031get_default_dtype_as_scalartypeEv") &&
      load(found.bump_version, "_ZN5torch8autograd4impl12bump_versionERKN2at6TensorE") &&
      load(found.dispatch_mode_count, "_ZN3c104impl20TorchDispatchModeTLS9stack_lenEv") &&
      load(found.function_mode_count, "_ZN2at4impl22PythonTorchFunctionTLS9stack_lenEv") &&
      load(found.jit_tracing_state, "_ZN5torch3jit6tracer15getTracingStateEv") &&
      std::all_of(samples.begin(), samples.end(),
                  [&](nb::handle sample) { return agrees(found, sample); })) {
    return found;
  }
  return std::nullopt;
}

}  // namespace anystride::python
