#include "cpu/simd/simd.h"

namespace anystride::cpu::ANYSTRIDE_ISA {
namespace {

/// Memory accesses are the limit, so several indices arrive in one word.
template <class Index, class Entry>
void lookup(Address out, Address indices, Address table, Address, Address, std::int64_t granules) {
  constexpr int group = 4;
  using Indices = Word<group * sizeof(Index)>;
  for (std::int64_t i = 0; i < granules * (granule / group); ++i) {
    const auto packed = read<Indices>(indices, i);
    for (int k = 0; k < group; ++k) {
      const auto index = static_cast<Index>(packed >> k * bit_count<Index>);
      write(out, i * group + k, read<Entry>(table, index));
    }
  }
}

template <class Index>
Map find(int entry_size) {
  if (entry_size == 1) return lookup<Index, u8>;
  if (entry_size == 2) return lookup<Index, u16>;
  return entry_size == 4 ? lookup<Index, u32> : lookup<Index, u64>;
}

}  // namespace

Map find_lookup(int index_size, int entry_size) {
  return index_size == 1 ? find<u8>(entry_size) : find<u16>(entry_size);
}

}  // namespace anystride::cpu::ANYSTRIDE_ISA
