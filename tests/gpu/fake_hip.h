#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace anystride::test {

/// The state of a test double of libamdhip64. It has an MI300X and an RX 7900 XTX, and refuses what
/// the real runtime refuses: a kernel on another device than its module's, a grid of 2^32 threads,
/// too much LDS, and unsafe calls during a graph capture.
struct FakeHip {
  struct Launched {
    int device;
    void* stream;
    std::uint32_t first_block;
    unsigned blocks;
    unsigned threads;
    std::int64_t parameter;
  };

  std::string failing;  ///< The next call of this name fails.
  int last_error = 0;
  int current_device = 0;
  std::size_t free_bytes = 1 << 20;
  bool capturing = false;
  int capture_mode = 0;
  int modules = 0;
  std::vector<Launched> launches;
  int allocations = 0;
};

}  // namespace anystride::test
