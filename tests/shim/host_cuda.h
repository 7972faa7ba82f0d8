#pragma once

// NVIDIA's instructions on the host. See kernels/vendor/cuda_product.h.

#include "kernels/convert.h"
#include "kernels/words.h"
#include "shim/host_warp.h"

namespace anystride::shim {

/// Copies land only when they are awaited, and until then their targets hold NaN, so that a missing
/// wait or barrier gives wrong results.
struct PendingCopies {
  struct Copy {
    char* to;
    const char* from;
    int bytes;
    int present;
    int batch;
  };
  static constexpr int capacity = 1024;

  Copy copies[capacity];
  int issued = 0;
  int landed = 0;
  int batch = 0;
};

inline thread_local PendingCopies pending_copies;

}  // namespace anystride::shim

namespace anystride::kernels {

template <int bytes>
void copy_async(char* to, const char* from, int present) {
  shim::PendingCopies& queue = shim::pending_copies;
  const u64 addresses = bit_cast<u64>(to) | (present > 0 ? bit_cast<u64>(from) : 0);
  if (addresses % bytes != 0 || present > bytes || queue.issued - queue.landed == queue.capacity) {
    __builtin_trap();
  }
  __builtin_memset(to, 0xff, bytes);
  queue.copies[queue.issued++ % queue.capacity] = {to, from, bytes, present, queue.batch};
}

inline void commit_copies() { ++shim::pending_copies.batch; }

template <int pending>
void await_copies() {
  shim::PendingCopies& queue = shim::pending_copies;
  for (; queue.landed < queue.issued; ++queue.landed) {
    const auto& copy = queue.copies[queue.landed % queue.capacity];
    if (copy.batch >= queue.batch - pending) return;
    for (int byte = 0; byte < copy.bytes; ++byte) {
      copy.to[byte] = byte < copy.present ? copy.from[byte] : char{0};
    }
  }
}

inline void synchronize_warp() { shim::Warp<32>::share(0); }

template <int count>
Array<u32, count> load_matrices(const char* row) {
  const u32 lane = thread_index() % 32;
  const auto* rows =
      shim::Warp<32>::share(lane < 8 * count ? load_words<4, 16>(row) : Array<u32, 4>{});
  Array<u32, count> words;
  for (int matrix = 0; matrix < count; ++matrix) {
    words.at[matrix] = rows[8 * matrix + lane / 4].at[lane % 4];
  }
  return words;
}

template <class Sum, class A, class B>
Sum dot_words(u32 a, u32 b) {
  const auto left = bit_cast<Array<A, 4 / sizeof(A)>>(a);
  const auto right = bit_cast<Array<B, 4 / sizeof(B)>>(b);
  Sum sum = 0;
  for (u32 each = 0; each < 4 / sizeof(A); ++each) {
    sum += cast<Sum>(left.at[each]) * cast<Sum>(right.at[each]);
  }
  return sum;
}

template <class T, int chunks, int tiles, class Sum>
void multiply_matrices(Sum (&sums)[tiles][4], const Array<u32, 2 * chunks>& a,
                       const Array<Array<u32, tiles>, chunks>& b) {
  struct Registers {
    Array<u32, 2 * chunks> a;
    Array<Array<u32, tiles>, chunks> b;
  };
  const Registers* lanes = shim::Warp<32>::share(Registers{a, b});
  const u32 lane = thread_index() % 32;
  for (int index = 0; index < 4 * tiles; ++index) {
    const Registers* pixel = lanes + lane / 4 * 4;
    const Registers* filter = lanes + (lane % 4 * 2 + index % 2) * 4;
    for (int word = 0; word < 4 * chunks; ++word) {
      sums[index / 4][index % 4] += dot_words<Sum, T, Conditional<is_same<T, u8>, i8, T>>(
          pixel[word % 4].a.at[word / 4 * 2 + index % 4 / 2],
          filter[word % 4].b.at[word / 4].at[index / 4]);
    }
  }
}

}  // namespace anystride::kernels
