#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "gpu/cuda/api.h"

namespace anystride::test {

/// The state of a test double of libcuda. It has a Hopper and an Ampere GPU, and refuses what the
/// real driver refuses: work with no context, and unsafe calls during a graph capture.
struct FakeCuda {
  struct Context {
    int device;
    int retained = 0;
  };
  struct Launched {
    const Context* context;
    void* kernel;
    void* stream;
    unsigned blocks;
    unsigned threads;
    bool may_overlap;
    std::int64_t parameter;
  };

  int version = 13000;
  gpu::cuda::Status init_status = 0;
  std::size_t free_bytes = 1024;
  bool capturing = false;
  int capture_mode = 0;
  std::array<Context, 2> primary{{{0}, {1}}};
  std::vector<Context*> context_stack;
  std::vector<Launched> launches;
  int allocations = 0;
};

}  // namespace anystride::test
