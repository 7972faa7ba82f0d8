#include <algorithm>
#include <bit>
#include <optional>
#include <utility>

#include "arrays.h"
#include "dlpack.h"
#include "torch_shortcuts.h"

namespace anystride::python {
namespace {

std::optional<DType> dtype_of(const dlpack::Tensor& tensor) {
  if (tensor.lanes != 1 || tensor.bits < 8) return std::nullopt;
  const auto widened = [&](DType narrowest) {
    const int steps = std::countr_zero(static_cast<unsigned>(tensor.bits / 8 / size_of(narrowest)));
    return static_cast<DType>(static_cast<int>(narrowest) + steps);
  };
  using enum dlpack::TypeCode;
  switch (tensor.code) {
    case boolean:
      return DType::boolean;
    case signed_integer:
      return widened(DType::int8);
    case unsigned_integer:
      return widened(DType::uint8);
    case floating:
      return tensor.bits == 16 ? DType::float16 : widened(DType::float32);
    case bfloat:
      return DType::bfloat16;
    case complex:
      return tensor.bits >= 64 ? std::optional(widened(DType::complex64)) : std::nullopt;
    case float8_e4m3fn:
      return DType::float8_e4m3fn;
    case float8_e4m3fnuz:
      return DType::float8_e4m3fnuz;
    case float8_e5m2:
      return DType::float8_e5m2;
    case float8_e5m2fnuz:
      return DType::float8_e5m2fnuz;
  }
  return std::nullopt;
}

std::optional<Device> device_of(const dlpack::Tensor& tensor) {
  using enum dlpack::DeviceType;
  if (tensor.device_type == cuda) return Device::cuda(tensor.device_id);
  if (tensor.device_type == rocm) return Device::hip(tensor.device_id);
  const bool is_pinned = tensor.device_type == cuda_host || tensor.device_type == rocm_host;
  if (tensor.device_type == cpu || is_pinned) return Device::cpu();
  return std::nullopt;
}

const dlpack::ExchangeTable& exchange_table(nb::handle capsule) {
  const auto* table = static_cast<const dlpack::ExchangeTable*>(
      PyCapsule_GetPointer(capsule.ptr(), "dlpack_exchange_api"));
  if (table == nullptr) throw nb::python_error();
  while (table != nullptr && table->major != dlpack::major_version) table = table->previous;
  if (table == nullptr || table->borrow == nullptr) {
    throw std::runtime_error("this PyTorch does not offer DLPack 1's exchange table");
  }
  return *table;
}

/// Keeps the last tuple that it made. A model's results mostly have the shape of the one before.
class TupleMaker {
 public:
  nb::object tuple_of(const Dims& dims, int unit) {
    if (unit != unit_ || dims != dims_) {
      tuple_ = to_tuple(dims, unit);
      dims_ = dims;
      unit_ = unit;
    }
    return tuple_;
  }

 private:
  Dims dims_;
  int unit_ = 0;
  nb::object tuple_;
};

class TorchArrays final : public Arrays {
 public:
  explicit TorchArrays(nb::object module) : Arrays(std::move(module)) {}

  // The exchange table describes memory, whatever else a tensor may be, so the rest is asked here.
  void read(nb::handle array, View& view) const override {
    if (!array.type().is(tensor_type_) && !array.type().is(parameter_type_)) refuse_tensor(array);
    const dlpack::Tensor tensor = borrow(array);
    const std::optional<DType> dtype = dtype_of(tensor);
    const std::optional<Device> device = device_of(tensor);
    if (!dtype || !device) refuse_tensor(array);

    view.data = static_cast<char*>(tensor.data) + tensor.byte_offset;
    view.dtype = *dtype;
    set_axes(view, tensor.rank, tensor.shape, tensor.strides, tensor.bits / 8);
    view.device = *device;
    view.writable = true;

    if ((view.data == nullptr && !std::ranges::contains(view.shape, 0)) ||
        ask(&TorchShortcuts::is_neg, is_neg_, array) ||
        (category(*dtype) == Category::complex && ask(&TorchShortcuts::is_conj, is_conj_, array))) {
      refuse_tensor(array);
    }
    if (in_forward_mode()) adapter().attr("check_no_tangent")(array);
  }

  // Inductor's allocators skip the argument parser and the dispatcher: 0.5 us on a CPU where
  // torch.empty_strided took 1.4. The one for CUDA allocates on the current device.
  nb::object allocate(const ArrayInfo& info, Device device, void*& data) const override {
    const nb::object shape = shapes_.tuple_of(info.shape, 1);
    const nb::object strides = strides_.tuple_of(info.byte_strides, size_of(info.dtype));
    const nb::object dtype = dtype_object(info.dtype);
    nb::object array;
    if (device.kind == DeviceKind::cpu) {
      array = call(empty_cpu_, shape, strides, dtype);
    } else if (is_current(device)) {
      array = call(empty_cuda_, shape, strides, dtype);
    } else {
      array = adapter().attr("empty_on_device")(shape, strides, dtype, device.index);
    }
    const dlpack::Tensor tensor = borrow(array);
    data = static_cast<char*>(tensor.data) + tensor.byte_offset;
    return array;
  }

  Stream current_stream(Device device) const override {
    Stream stream = nullptr;
    if (device.kind == DeviceKind::cpu) return stream;
    using enum dlpack::DeviceType;
    const dlpack::DeviceType type = device.kind == DeviceKind::hip ? rocm : cuda;
    if (table_.current_stream(type, device.index, &stream) != 0) throw nb::python_error();
    return stream;
  }

  Settings settings() const override {
    if (!shortcuts_ || shortcuts_->is_observed()) call(check_observers_);
    if (!shortcuts_ || shortcuts_->default_dtype() != default_scalar_type_) {
      default_float_ = nb::cast<DType>(call(default_float_code_));
      if (shortcuts_) default_scalar_type_ = shortcuts_->default_dtype();
    }
    return {.default_float = default_float_, .grad_enabled = grad_enabled()};
  }

  bool grad_enabled() const override {
    return shortcuts_ ? shortcuts_->grad_enabled() : is_true(call(is_grad_enabled_));
  }

  bool requires_grad(nb::handle array) const override {
    if (shortcuts_) return shortcuts_->requires_grad(TorchShortcuts::implementation_of(array));
    return is_true(array.attr("requires_grad"));
  }

  void check_writable(nb::handle array) const override {
    if (ask(&TorchShortcuts::is_inference, is_inference_, array) &&
        !is_true(call(in_inference_mode_))) {
      throw std::invalid_argument(
          "a tensor made in inference mode cannot be written outside it; clone it first");
    }
  }

  void mark_written(nb::handle array) const override {
    if (!shortcuts_) {
      call(increment_version_, checked(PyTuple_Pack(1, array.ptr())));
    } else if (!shortcuts_->is_inference(TorchShortcuts::tensor_of(array))) {
      shortcuts_->bump_version(TorchShortcuts::tensor_of(array));
    }
  }

 private:
  nb::object hook(const char* name) const { return adapter().attr(name); }

  [[noreturn]] void refuse_tensor(nb::handle array) const {
    throw nb::type_error(nb::str(hook("why_unreadable")(array)).c_str());
  }

  dlpack::Tensor borrow(nb::handle array) const {
    dlpack::Tensor tensor{};
    if (shortcuts_ && shortcuts_->describe != nullptr) {
      try {
        shortcuts_->describe(TorchShortcuts::tensor_of(array), &tensor, false);
      } catch (const std::exception&) {
        refuse_tensor(array);
      }
    } else if (table_.borrow(array.ptr(), &tensor) != 0) {
      PyErr_Clear();
      refuse_tensor(array);
    }
    return tensor;
  }

  bool ask(TorchShortcuts::Predicate TorchShortcuts::* shortcut, nb::handle method,
           nb::handle array) const {
    if (shortcuts_) return ((*shortcuts_).*shortcut)(TorchShortcuts::tensor_of(array));
    return is_true(call(method, array));
  }

  bool is_current(Device device) const {
    if (gpu_count_ == 0) gpu_count_ = nb::cast<int>(hook("gpu_count")());
    return gpu_count_ == 1 || nb::cast<int>(call(current_device_)) == device.index;
  }

  bool in_forward_mode() const {
    PyObject* const level = PyDict_GetItem(forward_ad_.ptr(), level_name_.ptr());
    return level == nullptr || PyLong_AsLong(level) >= 0;
  }

  const dlpack::ExchangeTable& table_ = exchange_table(hook("EXCHANGE_TABLE"));
  std::optional<TorchShortcuts> shortcuts_ = TorchShortcuts::find(hook("sample_tensors")());
  nb::object tensor_type_ = hook("ARRAY_TYPE");
  nb::object parameter_type_ = hook("PARAMETER_TYPE");
  nb::object forward_ad_ = hook("FORWARD_AD_GLOBALS");
  nb::object is_neg_ = tensor_type_.attr("is_neg");
  nb::object is_conj_ = tensor_type_.attr("is_conj");
  nb::object is_inference_ = tensor_type_.attr("is_inference");
  nb::object empty_cpu_ = hook("empty_cpu");
  nb::object empty_cuda_ = hook("empty_cuda");
  nb::object current_device_ = hook("current_device");
  nb::object default_float_code_ = hook("default_float");
  nb::object is_grad_enabled_ = hook("is_grad_enabled");
  nb::object in_inference_mode_ = hook("in_inference_mode");
  nb::object check_observers_ = hook("check_observers");
  nb::object increment_version_ = hook("increment_version");
  nb::handle level_name_ = interned("_current_level");
  mutable TupleMaker shapes_;
  mutable TupleMaker strides_;
  mutable int default_scalar_type_ = -1;
  mutable DType default_float_{};
  mutable int gpu_count_ = 0;
};

}  // namespace

std::unique_ptr<Arrays> make_torch_arrays(nb::object adapter) {
  return std::make_unique<TorchArrays>(std::move(adapter));
}

}  // namespace anystride::python
