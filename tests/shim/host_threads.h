#pragma once

// The host's stand-in for a vendor's threads header, under which GPU kernels run on the CPU.

#include "kernels/types.h"

#define AX_UNROLL_BY(count)
#define AX_ENTRY(name, Kernel, ...)                                                         \
  extern "C" __attribute__((visibility("default"))) void name(const void* arguments,        \
                                                              const shim::Thread* thread) { \
    shim::this_thread = *thread;                                                            \
    Kernel::run(*static_cast<const Kernel::Arguments*>(arguments));                         \
  }

namespace anystride::shim {

/// What a GPU thread would know. The launcher sets it before each block.
struct Thread {
  unsigned index = 0;
  unsigned block = 0;

  char* shared_memory = nullptr;
  void (*wait)(void* barrier) = nullptr;
  void* barrier = nullptr;
};

inline thread_local Thread this_thread;

}  // namespace anystride::shim

namespace anystride::kernels {

AX_INLINE u32 thread_index() { return shim::this_thread.index; }
AX_INLINE u32 block_index() { return shim::this_thread.block; }

AX_INLINE void synchronize_block() { shim::this_thread.wait(shim::this_thread.barrier); }
AX_INLINE char* shared_memory() { return shim::this_thread.shared_memory; }
AX_INLINE void wait_for_previous_kernel() {}
AX_INLINE void keep_loads_above() {}

template <int bytes>
AX_INLINE void copy_async(char* shared, const char* global) {
  __builtin_memcpy(__builtin_assume_aligned(shared, bytes), __builtin_assume_aligned(global, bytes),
                   bytes);
}
AX_INLINE void wait_for_copies() {}

/// Reads, so that ASan checks the address.
AX_INLINE void prefetch(const volatile char* address) { static_cast<void>(*address); }

template <class Chunk>
AX_INLINE Chunk load_nontemporal(const Chunk* chunk) {
  return *chunk;
}

template <class Chunk>
AX_INLINE void store_nontemporal(Chunk* chunk, Chunk value) {
  *chunk = value;
}

AX_INLINE i64 multiply_wide(i32 a, i32 b) { return i64{a} * b; }

template <class Word>
AX_INLINE Word multiply_high(Word a, Word b) {
  return static_cast<Word>((__uint128_t{a} * b) >> bit_count<Word>);
}

AX_INLINE u32 funnel_shift(u32 low, u32 high, u32 bits) {
  return static_cast<u32>(((u64{high} << 32) | low) >> (bits % 32));
}

}  // namespace anystride::kernels
