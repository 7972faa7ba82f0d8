#pragma once

#include <bit>
#include <cstdint>

namespace anystride {

/// Law: n / divisor == (high(n * multiplier) + n) >> shift for n < 2^(bits - 1), where `high` takes
/// the upper `bits` bits of the product. The bound keeps the sum within `bits` bits.
struct MagicDivisor {
  std::uint64_t multiplier = 0;
  int shift = 0;

  constexpr std::uint64_t quotient(std::uint64_t n, int bits) const {
    return (static_cast<std::uint64_t>((__uint128_t{n} * multiplier) >> bits) + n) >> shift;
  }
};

/// `bits` is 32 or 64, and 0 < divisor <= 2^(bits - 1).
constexpr MagicDivisor magic_divisor(std::uint64_t divisor, int bits) {
  const int shift = static_cast<int>(std::bit_width(divisor - 1));
  const __uint128_t excess = (__uint128_t{1} << shift) - divisor;
  return {static_cast<std::uint64_t>((excess << bits) / divisor) + 1, shift};
}

}  // namespace anystride
