// The one translation unit of the bridge, since PyTorch's headers take most of its build time.
// `_build.py` compiles it against the installed PyTorch, and `_bridge.py` calls it through ctypes.

#include <ATen/core/Tensor.h>
#include <torch/library.h>

// These rely on the declarations above.
#include <ATen/ops/add_cpu_dispatch.h>
#include <ATen/ops/cat_cpu_dispatch.h>
#include <ATen/ops/masked_fill_compositeexplicitautograd_dispatch.h>
#include <ATen/ops/masked_fill_cpu_dispatch.h>
#include <ATen/ops/roll_cpu_dispatch.h>

#ifdef ANYSTRIDE_CUDA
#include <ATen/ops/add_cuda_dispatch.h>
#include <ATen/ops/cat_cuda_dispatch.h>
#include <ATen/ops/masked_fill_cuda_dispatch.h>
#include <ATen/ops/roll_cuda_dispatch.h>
#endif

#include <string_view>

#include "operators.h"
#include "stubs.h"

// PyTorch's own kernel for `device`, called without the dispatcher.
#ifdef ANYSTRIDE_CUDA
#define ANYSTRIDE_STOCK(call) (device == DeviceType::CUDA ? at::cuda::call : at::cpu::call)
#else
#define ANYSTRIDE_STOCK(call) at::cpu::call
#endif

namespace anystride::bridge {
namespace {

using c10::Scalar;
namespace native = at::native;

bool is_integer(const Scalar& scalar, std::int64_t value) {
  return scalar.isIntegral(/*includeBool=*/false) && scalar.equal(value);
}

/// For shapes that broadcast. Others give some number, and fail later.
std::int64_t broadcast_elements(c10::IntArrayRef a, c10::IntArrayRef b) {
  std::uint64_t elements = 1;
  for (std::size_t back = 1; back <= std::max(a.size(), b.size()); ++back) {
    const std::int64_t extent = back <= a.size() ? a[a.size() - back] : 1;
    elements *= extent == 1 && back <= b.size() ? b[b.size() - back] : extent;
  }
  return static_cast<std::int64_t>(elements);
}

/// Replacing a kernel is what the user asked for, but the dispatcher warns of it.
struct Silence : c10::WarningHandler {
  void process(const c10::Warning& /*warning*/) override {}
};

template <DeviceType device>
class Hooks {
 public:
  struct Entry {
    Hook* hook;
    bool (*install)();
  };

  static Entry find(std::string_view op) {
    const std::array entries{
        through<native::copy_stub, copy_, Rule::copy>(),
        through<native::mul_stub, mul_, Rule::arithmetic>(),
        through<native::div_true_stub, div_, Rule::division>(),
        through<native::neg_stub, neg_, Rule::negation>(),
        through<native::eq_stub, eq_, Rule::comparison>(),
        through<native::ne_stub, ne_, Rule::comparison>(),
        through<native::lt_stub, lt_, Rule::comparison>(),
        through<native::le_stub, le_, Rule::comparison>(),
        through<native::gt_stub, gt_, Rule::comparison>(),
        through<native::ge_stub, ge_, Rule::comparison>(),
        through<native::where_kernel, where_, Rule::selection>(),
        Entry{&sub_, Interposer<device, native::add_stub, TakesDifference>::install},
        Entry{&add_,
              [] {
                return replace<add>("add.Tensor") && replace<add_in_place>("add_.Tensor") &&
                       replace<add_out>("add.out");
              }},
        Entry{&masked_fill_,
              [] {
                return replace<masked_fill>("masked_fill.Scalar") &&
                       replace<masked_fill_in_place>("masked_fill_.Scalar");
              }},
        Entry{&cat_, [] { return replace<cat>("cat"); }},
        Entry{&roll_, [] { return replace<roll>("roll"); }},
    };
    const auto found = std::ranges::find(entries, op, [](Entry entry) { return entry.hook->op; });
    return found == entries.end() ? Entry{} : *found;
  }

 private:
  static inline Hook copy_{"copy"}, add_{"add"}, sub_{"sub"}, mul_{"mul"}, div_{"div"}, neg_{"neg"},
      eq_{"eq"}, ne_{"ne"}, lt_{"lt"}, le_{"le"}, gt_{"gt"}, ge_{"ge"}, where_{"where"},
      masked_fill_{"masked_fill"}, cat_{"cat"}, roll_{"roll"};

  template <Hook& hook, Rule rule>
  struct Takes {
    bool operator()(TensorIteratorBase& iter, bool /*non_blocking*/ = false) const {
      return offer(hook, iter, rule);
    }
  };

  template <auto& stub, Hook& hook, Rule rule>
  static Entry through() {
    return {&hook, Interposer<device, stub, Takes<hook, rule>>::install};
  }

  /// PyTorch subtracts by adding with an alpha of -1. With any other alpha it may use FMA.
  struct TakesDifference {
    bool operator()(TensorIteratorBase& iter, const Scalar& alpha) const {
      return is_integer(alpha, -1) && offer(sub_, iter, Rule::arithmetic);
    }
  };

  template <auto kernel>
  static bool replace(const char* name) {
    // Never destroyed, since that would take the kernel out again while threads may be in it.
    static torch::Library* library = nullptr;
    if (library != nullptr) return true;
    Silence silence;
    const c10::WarningUtils::WarningHandlerGuard guard(&silence);
    const auto key = device == DeviceType::CUDA ? c10::DispatchKey::CUDA : c10::DispatchKey::CPU;
    library = new torch::Library(torch::Library::IMPL, "aten", key, __FILE__, __LINE__);
    library->impl(name, TORCH_FN(kernel));
    return true;
  }

  /// On a GPU, PyTorch's addition skips its stub. This makes the same iterator, and offers it.
  static bool add_into(Tensor& out, const Tensor& self, const Tensor& other, const Scalar& alpha) {
    return add_.offer(broadcast_elements(self.sizes(), other.sizes()), [&] {
      const at::DimVector shape = at::infer_size_dimvector(self.sizes(), other.sizes());
      if (!is_integer(alpha, 1) || (out.defined() && out.sizes() != c10::IntArrayRef(shape))) {
        return Outcome::not_identical;
      }
      if (self.sizes() == other.sizes() && self.dtype() == other.dtype() && self.is_contiguous() &&
          other.is_contiguous() && (!out.defined() || out.is_same(self))) {
        return Outcome::as_fast;
      }
      at::TensorIterator iter = at::TensorIterator::borrowing_binary_op(out, self, other);
      const Outcome outcome = run(iter, "add", Rule::arithmetic);
      if (outcome == Outcome::taken && !out.defined()) out = iter.output();
      return outcome;
    });
  }

  static Tensor add(const Tensor& self, const Tensor& other, const Scalar& alpha) {
    if (Tensor result; add_into(result, self, other, alpha)) return result;
    return ANYSTRIDE_STOCK(add(self, other, alpha));
  }

  static Tensor& add_in_place(Tensor& self, const Tensor& other, const Scalar& alpha) {
    return add_into(self, self, other, alpha) ? self : ANYSTRIDE_STOCK(add_(self, other, alpha));
  }

  static Tensor& add_out(const Tensor& self, const Tensor& other, const Scalar& alpha,
                         Tensor& out) {
    if (add_into(out, self, other, alpha)) return out;
    return ANYSTRIDE_STOCK(add_outf(self, other, alpha, out));
  }

  static bool fill_into(Tensor& out, const Tensor& self, const Tensor& mask, const Scalar& value) {
    return masked_fill_.offer(self.numel(),
                              [&] { return bridge::masked_fill(self, mask, value, out); });
  }

  static Tensor masked_fill(const Tensor& self, const Tensor& mask, const Scalar& value) {
    if (Tensor result; fill_into(result, self, mask, value)) return result;
    return at::compositeexplicitautograd::masked_fill(self, mask, value);
  }

  static Tensor& masked_fill_in_place(Tensor& self, const Tensor& mask, const Scalar& value) {
    if (fill_into(self, self, mask, value)) return self;
    return ANYSTRIDE_STOCK(masked_fill_(self, mask, value));
  }

  static Tensor cat(const at::ITensorListRef& tensors, std::int64_t dim) {
    std::int64_t elements = 0;
    for (const Tensor& part : tensors) elements += part.defined() ? part.numel() : 0;
    if (Tensor result; cat_.offer(elements, [&] { return bridge::cat(tensors, dim, result); })) {
      return result;
    }
    return ANYSTRIDE_STOCK(cat(tensors, dim));
  }

  static Tensor roll(const Tensor& self, c10::SymIntArrayRef shifts, c10::IntArrayRef dims) {
    if (Tensor result;
        roll_.offer(self.numel(), [&] { return bridge::roll(self, shifts, dims, result); })) {
      return result;
    }
    return ANYSTRIDE_STOCK(roll_symint(self, shifts, dims));
  }
};

template <class Action>
auto with_hook(bool on_gpu, const char* op, const Action& action) {
  return on_gpu ? action(Hooks<DeviceType::CUDA>::find(op))
                : action(Hooks<DeviceType::CPU>::find(op));
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

void anystride_connect(const engine::Table* table) { connect(table); }

/// Leaves the hook inactive. False if this PyTorch has no place for it.
bool anystride_install(bool on_gpu, const char* op) {
  try {
    return with_hook(on_gpu, op, [](auto entry) { return entry.install(); });
  } catch (const std::exception&) {
    return false;
  }
}

void anystride_set(bool on_gpu, const char* op, bool active, std::int64_t min_elements) {
  with_hook(on_gpu, op, [&](auto entry) {
    entry.hook->min_elements = min_elements;
    entry.hook->active = active;
  });
}

std::int64_t anystride_calls(bool on_gpu, const char* op, int outcome) {
  return with_hook(on_gpu, op, [&](auto entry) { return entry.hook->calls.at(outcome).load(); });
}
}
#pragma GCC visibility pop

}  // namespace anystride::bridge
