#pragma once

#include <cstdint>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace anystride::cpu {

/// While it lives, this thread rounds to nearest and keeps subnormals. Loading a library built with
/// -ffast-math turns flushing on, and in some threads only.
class IeeeMode {
 public:
  IeeeMode() : saved_(get()) {
    if ((saved_ & departures) != 0) set(saved_ & ~departures);
  }
  ~IeeeMode() {
    if ((saved_ & departures) != 0) set(saved_);
  }
  IeeeMode(const IeeeMode&) = delete;
  IeeeMode& operator=(const IeeeMode&) = delete;

 private:
#if defined(__x86_64__)
  /// MXCSR's flush-to-zero, rounding and denormals-are-zero fields.
  static constexpr std::uint64_t departures = 0xe040;
  static std::uint64_t get() { return _mm_getcsr(); }
  static void set(std::uint64_t mode) { _mm_setcsr(mode); }
#elif defined(__aarch64__)
  /// FPCR's flush-to-zero and rounding fields.
  static constexpr std::uint64_t departures = 0x1c80000;
  static std::uint64_t get() {
    std::uint64_t mode = 0;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
  }
  static void set(std::uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }
#else
  static constexpr std::uint64_t departures = 0;
  static std::uint64_t get() { return 0; }
  static void set(std::uint64_t /*mode*/) {}
#endif

  std::uint64_t saved_;
};

}  // namespace anystride::cpu
