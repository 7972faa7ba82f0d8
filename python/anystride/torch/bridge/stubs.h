#pragma once

#include <ATen/TensorIterator.h>
#include <ATen/native/BinaryOps.h>
#include <ATen/native/Copy.h>
#include <ATen/native/DispatchStub.h>
#include <ATen/native/TensorCompare.h>
#include <ATen/native/UnaryOps.h>

#include <atomic>
#include <optional>

#include "hook.h"

// Ops that PyTorch runs through a stub: a pointer for each device, called with a TensorIterator.
// By then the arguments are checked and the result is allocated, so errors and strides are
// PyTorch's own.

namespace anystride::bridge {

using at::TensorIteratorBase;
using c10::DeviceType;

enum class Rule : std::uint8_t { copy, arithmetic, division, negation, comparison, selection };

/// An iterator lists the fastest axis first.
inline Strided strided(const TensorIteratorBase& iter, int operand) {
  const c10::IntArrayRef shape = iter.shape();
  const c10::IntArrayRef strides = iter.strides(operand);
  return {iter.data_ptr(operand),
          iter.dtype(operand),
          {shape.rbegin(), shape.rend()},
          {strides.rbegin(), strides.rend()}};
}

/// A number, or a CPU tensor of one element, that accompanies tensors on a GPU.
inline bool is_host_number(const TensorIteratorBase& iter, int operand) {
  return iter.device(operand) != iter.device(0) && iter.is_cpu_scalar(operand);
}

/// Whether PyTorch's kernel uses vector accesses, and so already runs at the speed of memory.
inline bool is_vectorised(const TensorIteratorBase& iter, Rule rule) {
  // On a CPU the iterator has cast the operands already, and nothing is known to be as fast.
  if (iter.device(0).is_cpu() || iter.ndim() > 1) return false;
  std::optional<ScalarType> shared;
  for (int operand = iter.ntensors() - 1; operand >= 0; --operand) {
    if (is_host_number(iter, operand)) continue;
    if (iter.ndim() == 1 && iter.strides(operand)[0] != iter.element_size(operand)) return false;
    const ScalarType dtype = iter.dtype(operand);
    const bool is_mask = operand == (rule == Rule::selection ? 1 : 0) &&
                         dtype == ScalarType::Bool &&
                         (rule == Rule::selection || rule == Rule::comparison);
    const bool narrows =
        rule == Rule::copy && shared == ScalarType::Float && is_16_bit_float(dtype);
    if (is_mask || narrows) continue;
    if (shared.value_or(dtype) != dtype) return false;
    shared = dtype;
  }
  return true;
}

/// Ours then beat even a vectorised kernel, by starting on what the last op left in the cache.
inline bool overflows_cache(const TensorIteratorBase& iter) {
  constexpr std::int64_t cached_bytes = 32 << 20;
  std::int64_t bytes = 0;
  for (int operand = 0; operand < iter.ntensors(); ++operand) {
    if (!is_host_number(iter, operand)) bytes += iter.numel() * iter.element_size(operand);
  }
  return bytes > cached_bytes;
}

inline bool computes_alike(const TensorIteratorBase& iter, Rule rule) {
  if (rule == Rule::copy) return casts_alike(iter.dtype(1), iter.dtype(0));
  if (rule == Rule::selection) {
    return iter.dtype(1) == ScalarType::Bool && is_arithmetic(iter.dtype(0)) &&
           iter.dtype(2) == iter.dtype(0) && iter.dtype(3) == iter.dtype(0);
  }
  const ScalarType common = rule == Rule::negation ? iter.dtype(0) : iter.common_dtype();
  if (!is_arithmetic(common) || (common == ScalarType::Bool && rule != Rule::comparison)) {
    return false;
  }
  const bool floating = c10::isFloatingType(common);
  if (rule == Rule::division && !floating) return false;

  // The engine sees 0-d tensors broadcast, and so would give them a say in promotion.
  ScalarType promoted = ScalarType::Bool;
  for (int input = 1; input < iter.ntensors(); ++input) {
    if (is_host_number(iter, input)) {
      // PyTorch multiplies by a divisor's reciprocal, and wraps integers that do not fit.
      if (rule == Rule::division || !floating) return false;
      continue;
    }
    // On a CPU, whether a number rounds to 16 bits first depends on the op and the side.
    if (iter.is_cpu_scalar(input) && is_16_bit_float(common)) return false;
    if (!is_arithmetic(iter.dtype(input)) || !casts_alike(iter.dtype(input), common)) return false;
    promoted = c10::promoteTypes(promoted, iter.dtype(input));
  }
  return promoted == common &&
         casts_alike(rule == Rule::comparison ? ScalarType::Bool : common, iter.dtype(0));
}

inline Outcome run(TensorIteratorBase& iter, const char* op, Rule rule) {
  const bool takes_numbers = rule == Rule::arithmetic || rule == Rule::comparison;
  for (int operand = 0; operand < iter.ntensors(); ++operand) {
    const bool elsewhere = iter.device(operand) != iter.device(0);
    if (elsewhere && rule == Rule::copy) return Outcome::as_fast;
    if (iter.tensor_base(operand).is_neg() ||
        (elsewhere && !(takes_numbers && is_host_number(iter, operand)))) {
      return Outcome::not_identical;
    }
  }
  if (is_vectorised(iter, rule) && !overflows_cache(iter)) return Outcome::as_fast;
  if (!computes_alike(iter, rule)) return Outcome::not_identical;

  Launch launch(iter.device(0), strided(iter, 0));
  for (int input = 1; input < iter.ntensors(); ++input) {
    if (!is_host_number(iter, input)) {
      launch.add(strided(iter, input));
    } else if (iter.common_dtype() == ScalarType::Double) {
      launch.add(iter.scalar_value<double>(input));
    } else {
      launch.add(iter.scalar_value<float>(input));
    }
  }
  const Outcome outcome = launch.run(op);
  if (outcome == Outcome::taken) iter.cast_outputs();
  return outcome;
}

inline bool offer(Hook& hook, TensorIteratorBase& iter, Rule rule) {
  return hook.offer(iter.numel(), [&] { return run(iter, hook.op, rule); });
}

/// Puts `Takes`, a function of the stub's arguments that says if it did the work, ahead of the
/// stub's kernel.
template <DeviceType device, auto& stub, class Takes,
          class Kernel = typename std::remove_reference_t<decltype(stub)>::FnPtr>
struct Interposer;

template <DeviceType device, auto& stub, class Takes, class... Arguments>
struct Interposer<device, stub, Takes, void (*)(Arguments...)> {
  static inline void (*stock)(Arguments...) = nullptr;

  static void kernel(Arguments... arguments) {
    if (!Takes{}(arguments...)) stock(arguments...);
  }

  /// False if the stub is empty. A CPU's stays so until its op has run once, and in 2.11 for ever.
  static bool install() {
    if (stock != nullptr) return true;
    // A stub has no getter, but this is its only member.
    static_assert(sizeof(stub) == sizeof(at::native::DispatchStubImpl));
    auto& pointers = reinterpret_cast<at::native::DispatchStubImpl&>(stub);
    const auto interpose = [](auto&& pointer) {
      stock = reinterpret_cast<decltype(stock)>(pointer.load());
      if (stock != nullptr) pointer.store(reinterpret_cast<void*>(&kernel));
      return stock != nullptr;
    };
    if (device == DeviceType::CPU) return interpose(pointers.cpu_dispatch_ptr);
    return interpose(std::atomic_ref(pointers.cuda_dispatch_ptr));
  }
};

}  // namespace anystride::bridge
