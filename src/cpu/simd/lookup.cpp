#include "cpu/simd/pieces.h"

namespace anystride::cpu::ANYSTRIDE_ISA {
namespace {

/// The second operand is the table.
template <class Index, class Entry>
struct Lookup : Signature<Entry, Index, Entry> {
  static AX_INLINE void compute(Address out, const Address* in, bool /*streams*/) {
    // Memory accesses are the limit, so several indices arrive in one word.
    constexpr int group = 4;
    using Indices = Word<group * sizeof(Index)>;
#pragma GCC unroll 4
    for (int i = 0; i < Lookup::piece / group; ++i) {
      const auto packed = read<Indices>(in[0], i);
      for (int k = 0; k < group; ++k) {
        const auto index = static_cast<Index>(packed >> k * bit_count<Index>);
        write(out, i * group + k, read<Entry>(in[1], index));
      }
    }
  }
};

/// Entries are written one by one, and reading them back as vectors to stream would stall.
template <class Index, class Entry>
constexpr Map lookup = {run_pieces<Lookup<Index, Entry>>, Lookup<Index, Entry>::piece, false};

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
