// Feeds g++'s coverage callback to libFuzzer, which otherwise needs clang. The fuzzer can then link
// the library as it is built for users.

#include <array>
#include <cstdint>

namespace {

[[gnu::section("__libfuzzer_extra_counters"), gnu::used]] std::array<std::uint8_t, 1 << 16> hits;

}  // namespace

// The linker's --wrap sends the callback here, since libFuzzer's own only reports an error.
extern "C" void count_block() asm("__wrap___sanitizer_cov_trace_pc");

extern "C" void count_block() {
  const auto address = reinterpret_cast<std::uintptr_t>(__builtin_return_address(0));
  ++hits[(address ^ (address >> 16)) % hits.size()];
}
