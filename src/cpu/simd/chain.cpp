#include "cpu/simd/floats.h"
#include "cpu/simd/simd.h"
#include "kernels/ops.h"

namespace anystride::cpu::ANYSTRIDE_ISA {

#ifdef AX_HAS_FLOAT_VECTORS

namespace {

template <Action action, class T>
AX_INLINE void act(Granule& held, Address array) {
#pragma GCC unroll 16
  for (int i = 0; i < granule / lanes; ++i) {
    Floats& x = held[i];
    if constexpr (action == Action::store || action == Action::stream) {
      if (i == 0) store_floats<T, action == Action::stream>(array, held);
    } else if constexpr (action == Action::neg) {
      x = ops::neg(x);
    } else if constexpr (action == Action::relu) {
      x = ops::relu(x);
    } else {
      const Floats y = load_floats<T>(array, i);
      if constexpr (action == Action::load) x = y;
      if constexpr (action == Action::add) x = ops::add(x, y);
      if constexpr (action == Action::sub) x = ops::sub(x, y);
      if constexpr (action == Action::sub_from) x = ops::sub(y, x);
      if constexpr (action == Action::mul) x = ops::mul(x, y);
      if constexpr (action == Action::div) x = ops::div(x, y);
    }
  }
}

#define AX_CASE(action, T, dtype)                                            \
  case link_code(Action::action, DType::dtype):                              \
    act<Action::action, T>(held, values[link->value] + start * bytes_of<T>); \
    break;
#define AX_WRITES(action) \
  AX_CASE(action, f32, float32) AX_CASE(action, bf16, bfloat16) AX_CASE(action, f16, float16)
#define AX_READS(action) \
  AX_WRITES(action)      \
  AX_CASE(action, u8, uint8) AX_CASE(action, i8, int8) AX_CASE(action, bool, boolean)

void run(const Link* first, const Link* last, const Address* values, std::int64_t granules) {
  Granule held = {};
  for (std::int64_t start = 0; start < granules * granule; start += granule) {
    for (const Link* link = first; link != last; ++link) {
      switch (link->code) {
        // clang-format off
        AX_READS(load) AX_READS(add) AX_READS(sub) AX_READS(sub_from) AX_READS(mul) AX_READS(div)
        AX_CASE(neg, f32, float32) AX_CASE(relu, f32, float32)
        AX_WRITES(store) AX_WRITES(stream)
        default: __builtin_unreachable();
        // clang-format on
      }
    }
  }
}

}  // namespace

Chain find_chain() { return run; }

#else

Chain find_chain() { return nullptr; }

#endif

}  // namespace anystride::cpu::ANYSTRIDE_ISA
