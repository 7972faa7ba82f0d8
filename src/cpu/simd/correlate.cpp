#include "cpu/simd/simd.h"

// The one file here that is built to contract products and sums into FMA.

namespace anystride::cpu::ANYSTRIDE_ISA {
namespace {

/// With 4 filters, 12 sums, 3 inputs and a weight fill AVX2's 16 registers.
constexpr int vectors = 3;

template <class T, int filters>
void correlate(const Correlation& work) {
  constexpr int lanes = vector_bytes / sizeof(T);
  static_assert(correlated_positions % (vectors * lanes) == 0);
  using V = Vector<T, lanes>;
  using Loose [[gnu::may_alias, gnu::aligned(4)]] = V;

  // Positions are the outer loop, so that their input stays in L1 for all the banks.
  for (std::int64_t first = 0; first < work.positions; first += vectors * lanes) {
    const Address input = work.input + first * bytes_of<T>;
    const T* weights = reinterpret_cast<const T*>(work.weights);
    for (std::int64_t bank = 0; bank < work.banks; ++bank) {
      V sums[filters][vectors];
#pragma GCC unroll 12
      for (int each = 0; each < filters * vectors; ++each) {
        sums[each / vectors][each % vectors] =
            read<T>(work.bias, bank * filters + each / vectors) - V{};
      }
#pragma GCC unroll 1
      for (std::int64_t tap = 0; tap < work.taps; ++tap, weights += filters) {
        const Loose* values = reinterpret_cast<const Loose*>(input + work.offsets[tap]);
        const V loaded[vectors] = {values[0], values[1], values[2]};
#pragma GCC unroll 12
        for (int each = 0; each < filters * vectors; ++each) {
          sums[each / vectors][each % vectors] += weights[each / vectors] * loaded[each % vectors];
        }
      }
#pragma GCC unroll 12
      for (int each = 0; each < filters * vectors; ++each) {
        const Address plane = work.sums + (bank * filters + each / vectors) * work.plane_bytes;
        reinterpret_cast<Loose*>(plane + first * bytes_of<T>)[each % vectors] =
            sums[each / vectors][each % vectors];
      }
    }
  }
}

}  // namespace

Correlate find_correlate(DType dtype, int filters) {
  if (dtype == DType::int32)
    return filters == 1 ? correlate<u32, 1> : correlate<u32, correlated_filters>;
  return filters == 1 ? correlate<f32, 1> : correlate<f32, correlated_filters>;
}

}  // namespace anystride::cpu::ANYSTRIDE_ISA
