#pragma once

#include <c10/core/Device.h>
#include <c10/util/Exception.h>
#include <c10/util/SmallVector.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <span>
#include <utility>

#include "dtypes.h"
#include "engine.h"

#ifdef ANYSTRIDE_CUDA
// Part of PyTorch's stable C interface. Its C++ counterpart needs the CUDA toolkit's headers.
extern "C" std::int32_t aoti_torch_get_current_cuda_stream(std::int32_t device, void** stream);
#endif

namespace anystride::bridge {

/// PyTorch's ROCm builds call their GPUs CUDA, in dispatch keys, stubs and symbols alike.
#ifdef ANYSTRIDE_ROCM
inline constexpr bool is_rocm = true;
#else
inline constexpr bool is_rocm = false;
#endif

/// What became of a call. `_bridge.py` has the same list.
enum class Outcome : std::uint8_t { taken, small, as_fast, not_identical, failed };
inline constexpr int outcome_count = static_cast<int>(Outcome::failed) + 1;

/// One op on one kind of device. Once installed, a hook stays, and `active` turns it on and off:
/// PyTorch's dispatch tables cannot be changed safely while another thread uses them.
struct Hook {
  const char* op;  ///< As the engine names it.
  std::atomic<bool> active = false;
  std::atomic<std::int64_t> min_elements = 0;
  std::array<std::atomic<std::int64_t>, outcome_count> calls{};

  /// Whether `attempt`, which gives an `Outcome`, did the work. If not, PyTorch has yet to.
  template <class Attempt>
  bool offer(std::int64_t elements, const Attempt& attempt) {
    if (!active.load(std::memory_order_relaxed)) return false;
    Outcome outcome = Outcome::small;
    if (elements > 0 && elements >= min_elements.load(std::memory_order_relaxed)) {
      try {
        outcome = attempt();
      } catch (const c10::Error&) {
        outcome = Outcome::not_identical;  // PyTorch's kernel raises it in its own words.
      }
    }
    calls[static_cast<int>(outcome)].fetch_add(1, std::memory_order_relaxed);
    return outcome == Outcome::taken;
  }
};

inline const engine::Table* engine_table = nullptr;
inline std::array<int, static_cast<int>(ScalarType::NumOptions)> dtype_codes;

inline void connect(const engine::Table* table) {
  engine_table = table;
  for (const auto& [dtype, name] : dtype_names) {
    dtype_codes[static_cast<int>(dtype)] = table->dtype_named(name);
  }
}

/// An array as the engine is given it.
struct Strided {
  void* data;
  ScalarType dtype;
  c10::SmallVector<std::int64_t, 6> shape;
  c10::SmallVector<std::int64_t, 6> byte_strides;

  /// From its first byte to just past its last. PyTorch has no negative strides.
  std::pair<const char*, const char*> span() const {
    auto bytes = static_cast<std::int64_t>(c10::elementSize(dtype));
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      bytes += (shape[axis] - 1) * byte_strides[axis];
    }
    return {static_cast<const char*>(data), static_cast<const char*>(data) + bytes};
  }

  /// Whether writing to this could change an element of `input` before PyTorch has read it.
  bool may_clobber(const Strided& input) const {
    if (data == input.data && dtype == input.dtype && shape == input.shape &&
        byte_strides == input.byte_strides) {
      return false;
    }
    return span().first < input.span().second && input.span().first < span().second;
  }
};

/// A call to the engine, built up an operand at a time.
class Launch {
 public:
  Launch(c10::Device device, Strided output) : device_(device) { add(std::move(output)); }

  void add(Strided array) {
    operands_.push_back({.data = array.data,
                         .dtype = dtype_codes[static_cast<int>(array.dtype)],
                         .rank = static_cast<int>(array.shape.size())});
    arrays_.push_back(std::move(array));
  }
  void add(double number) { operands_.push_back({.is_number = true, .number = number}); }

  Outcome run(const char* op, std::span<const std::int64_t> integers = {}) {
    // A failure that lasts, such as a missing compiler, would otherwise be paid for on each call.
    static std::atomic<bool> has_failed = false;
    if (has_failed.load(std::memory_order_relaxed)) return Outcome::failed;
    const auto clobbered = [&](const Strided& input) { return arrays_[0].may_clobber(input); };
    if (std::any_of(arrays_.begin() + 1, arrays_.end(), clobbered)) return Outcome::not_identical;

    const Strided* array = arrays_.begin();
    for (engine::Operand& operand : operands_) {
      if (operand.is_number) continue;
      operand.shape = array->shape.data();
      operand.byte_strides = array->byte_strides.data();
      ++array;
    }
    const engine::Request request{.op = op,
                                  .integers = integers.data(),
                                  .integer_count = static_cast<int>(integers.size()),
                                  .operands = operands_.data(),
                                  .operand_count = static_cast<int>(operands_.size()),
                                  .device = device_.is_cpu() ? engine::on_cpu : device_.index(),
                                  .is_rocm = is_rocm,
                                  .stream = current_stream()};
    const engine::Status status = engine_table->run(&request);
    if (status == engine::Status::done) return Outcome::taken;
    if (status == engine::Status::refused) return Outcome::not_identical;
    if (!has_failed.exchange(true)) {
      TORCH_WARN("anystride: PyTorch's own kernels run from now on, since one of ours failed: ",
                 engine_table->last_error());
    }
    return Outcome::failed;
  }

 private:
  void* current_stream() const {
    void* stream = nullptr;
#ifdef ANYSTRIDE_CUDA
    TORCH_CHECK(device_.is_cpu() ||
                aoti_torch_get_current_cuda_stream(device_.index(), &stream) == 0);
#endif
    return stream;
  }

  c10::Device device_;
  c10::SmallVector<Strided, 4> arrays_;
  c10::SmallVector<engine::Operand, 4> operands_;
};

}  // namespace anystride::bridge
