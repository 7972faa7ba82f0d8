#pragma once

#include <pthread.h>

#include "shim/host_threads.h"

namespace anystride::shim {

/// Where the threads of a warp see each other's registers.
template <unsigned lanes>
class Warp {
 public:
  Warp() { pthread_barrier_init(&barrier_, nullptr, lanes); }

  /// Every lane's `own`. Two boards take turns, so one barrier a call is enough.
  template <class T>
  static const T* share(const T& own) {
    Warp& warp = own_warp();
    static_assert(sizeof(T) * lanes <= sizeof(boards_[0]));
    const unsigned lane = this_thread.index % lanes;
    T* const board = reinterpret_cast<T*>(warp.boards_[warp.turns_[lane] ^= 1]);
    board[lane] = own;
    pthread_barrier_wait(&warp.barrier_);
    return board;
  }

 private:
  static Warp& own_warp() {
    static Warp warps[1024 / lanes];
    return warps[this_thread.index / lanes];
  }

  pthread_barrier_t barrier_{};
  alignas(32) char boards_[2][lanes * 64]{};
  int turns_[lanes]{};
};

}  // namespace anystride::shim
