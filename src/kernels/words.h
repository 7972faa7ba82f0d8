#pragma once

#include "kernels/modes.h"
#include "kernels/threads.h"
#include "kernels/types.h"

// Elements packed into 32-bit registers, which is how wide accesses deliver and take them.

namespace anystride::kernels {

template <class T, int count>
struct Array {
  T at[count];
};

/// What one instruction loads or stores.
template <int bytes>
struct __attribute__((aligned(bytes), may_alias)) Chunk {
  Conditional<bytes == 1, u8, Conditional<bytes == 2, u16, u32>> at[(bytes + 3) / 4];
};

template <class T>
AX_INLINE T load_element(const char* address) {
  const Chunk<sizeof(T)> chunk = *reinterpret_cast<const Chunk<sizeof(T)>*>(address);
  return bit_cast<T>(chunk);
}

template <class T>
AX_INLINE void store_element(char* address, T value) {
  *reinterpret_cast<Chunk<sizeof(T)>*>(address) = bit_cast<Chunk<sizeof(T)>>(value);
}

template <bool nontemporal, int bytes>
AX_INLINE Chunk<bytes> load_chunk(const char* address) {
  const auto* chunk = reinterpret_cast<const Chunk<bytes>*>(address);
  if constexpr (nontemporal) {
    return load_nontemporal(chunk);
  } else {
    return *chunk;
  }
}

template <int count, int chunk_bytes, bool nontemporal = false>
AX_INLINE Array<u32, count> load_words(const char* address) {
  constexpr int step = chunk_bytes / 4;
  Array<u32, count> words;
  AX_UNROLL
  for (int first = 0; first < count; first += step) {
    const auto chunk = load_chunk<nontemporal, chunk_bytes>(address + 4 * first);
    AX_UNROLL
    for (int word = 0; word < step; ++word) words.at[first + word] = chunk.at[word];
  }
  return words;
}

template <bool nontemporal = false, int count>
AX_INLINE void store_words(char* address, const Array<u32, count>& words) {
  constexpr int chunk_bytes = access_size(4 * count);
  constexpr int step = chunk_bytes / 4;
  AX_UNROLL
  for (int first = 0; first < count; first += step) {
    Chunk<chunk_bytes> chunk;
    AX_UNROLL
    for (int word = 0; word < step; ++word) chunk.at[word] = words.at[first + word];
    auto* const target = reinterpret_cast<Chunk<chunk_bytes>*>(address + 4 * first);
    if constexpr (nontemporal) {
      store_nontemporal(target, chunk);
    } else {
      *target = chunk;
    }
  }
}

/// `count` words, starting `bytes` into `words`. Selects stand in for indexing at run time, which
/// would move the array to local memory, as would an inner loop whose length follows the outer.
template <int count, int total>
AX_INLINE Array<u32, count> shift_down(Array<u32, total> words, u32 bytes, bool whole_words) {
  AX_UNROLL
  for (int distance = (total - count) / 2; distance > 0; distance /= 2) {
    const bool moves = (bytes & (4 * distance)) != 0;
    AX_UNROLL
    for (int word = 0; word < total; ++word) {
      if (word + distance >= total) continue;
      // Read first, or LLVM selects between their addresses.
      const u32 moved = words.at[word + distance];
      const u32 kept = words.at[word];
      words.at[word] = moves ? moved : kept;
    }
  }
  Array<u32, count> result;
  AX_UNROLL
  for (int word = 0; word < count; ++word) {
    result.at[word] =
        whole_words ? words.at[word] : funnel_shift(words.at[word], words.at[word + 1], 8 * bytes);
  }
  return result;
}

/// Keeps the first `bytes` of `words`, and takes the rest from `others`.
template <int count>
AX_INLINE void splice(Array<u32, count>& words, const Array<u32, count>& others, int bytes) {
  AX_UNROLL
  for (int word = 0; word < count; ++word) {
    const int kept = bytes - 4 * word;
    const u32 taken = kept >= 4 ? 0 : ~0U << (8 * (kept > 0 ? kept : 0));
    words.at[word] = (words.at[word] & ~taken) | (others.at[word] & taken);
  }
}

/// Drops the lowest element, and puts `value` in as the highest.
template <class T, int count>
AX_INLINE void shift_in(Array<u32, count>& words, T value) {
  if constexpr (sizeof(T) < 4) {
    AX_UNROLL
    for (int word = 0; word < count; ++word) {
      const u32 next = word + 1 < count ? words.at[(word + 1) % count] : bit_cast<Bits<T>>(value);
      words.at[word] = funnel_shift(words.at[word], next, bit_count<T>);
    }
  } else {
    constexpr int size = sizeof(T) / 4;
    const auto added = bit_cast<Array<u32, size>>(value);
    AX_UNROLL
    for (int word = 0; word < count; ++word) {
      const int from = word + size;
      words.at[word] = from < count ? words.at[from % count] : added.at[(from - count) % size];
    }
  }
}

template <class T, int count>
AX_INLINE auto unpack(const Array<u32, count>& words) {
  constexpr int length = 4 * count / sizeof(T);
  if constexpr (sizeof(T) >= 4) {
    return bit_cast<Array<T, length>>(words);
  } else {
    constexpr int per_word = 4 / sizeof(T);
    Array<T, length> elements;
    AX_UNROLL
    for (int index = 0; index < length; ++index) {
      const u32 bits = words.at[index / per_word] >> (index % per_word * bit_count<T>);
      elements.at[index] = bit_cast<T>(static_cast<Bits<T>>(bits));
    }
    return elements;
  }
}

template <class T, int length>
AX_INLINE auto pack(const Array<T, length>& elements) {
  constexpr int count = length * sizeof(T) / 4;
  if constexpr (sizeof(T) >= 4) {
    return bit_cast<Array<u32, count>>(elements);
  } else {
    constexpr int per_word = 4 / sizeof(T);
    Array<u32, count> words{};
    AX_UNROLL
    for (int index = 0; index < length; ++index) {
      const u32 bits = bit_cast<Bits<T>>(elements.at[index]);
      words.at[index / per_word] |= bits << (index % per_word * bit_count<T>);
    }
    return words;
  }
}

}  // namespace anystride::kernels
