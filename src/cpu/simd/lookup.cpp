#include "cpu/simd/pieces.h"

namespace anystride::cpu::ANYSTRIDE_ISA {
namespace {

/// The entries for the first of `indices`. On Zen 5 a gather instruction takes twice as long.
template <class Index, class Entry, int count>
AX_INLINE Vector<Entry, count> entries(Address table, Address indices) {
  if constexpr (count * sizeof(Entry) == 16) {
    Vector<Entry, count> found{};
#pragma GCC unroll 16
    for (int k = 0; k < count; ++k) found[k] = read<Entry>(table, read<Index>(indices, k));
    return found;
  } else {
    constexpr int half = count / 2;
    return shuffle<count>(entries<Index, Entry, half>(table, indices),
                          entries<Index, Entry, half>(table, indices + half * bytes_of<Index>),
                          [](int k) { return k; });
  }
}

/// The second operand is the table.
template <class Index, class Entry>
struct Lookup : Signature<Entry, Index, Entry> {
  static AX_INLINE void compute(Address out, const Address* in, bool streams) {
    constexpr int lanes = vector_bytes / sizeof(Entry);
    Vector<Entry, lanes> found[Lookup::piece / lanes];
#pragma GCC unroll 16
    for (int i = 0; i < Lookup::piece / lanes; ++i) {
      found[i] = entries<Index, Entry, lanes>(in[1], in[0] + i * lanes * bytes_of<Index>);
    }
    put_vectors(out, found, streams);
  }
};

template <class Index, class Entry>
constexpr Map lookup = map_of<Lookup<Index, Entry>>;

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
