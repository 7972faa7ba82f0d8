#pragma once

#include "cpu/simd/simd.h"

// Moves a vector of each of 3 or 4 channels between planes and interleaved pixels. AVX2 shuffles
// slowly across the halves of a vector, so here each half has its own run of pixels throughout.

namespace anystride::cpu::ANYSTRIDE_ISA {

/// On Zen 3 the compiler's own shuffles take up to 3 times as long for these, and less for 2.
template <int group>
inline constexpr bool moves_by_halves = vector_bytes == 32 && group > 2;

template <class T, int group>
struct Channels {
  static constexpr int half = 16 / sizeof(T);
  static constexpr int pixels = 2 * half;
  using Half = Vector<T, half>;
  using V = Vector<T, pixels>;

  static AX_INLINE void split(Address planes, std::int64_t pitch, Address interleaved) {
    V v[group];
    each([&]<int k>() AX_LAMBDA {
      v[k] = shuffle<pixels>(read<Half>(interleaved, k), read<Half>(interleaved, group + k),
                             [](int i) { return i; });
    });
    if constexpr (group == 3) {
      rebuild(v, [&]<int channel>() AX_LAMBDA {
        const V mixed = blend(v, [](int k, int i) { return (k * half + i) % 3 == channel; });
        return within_halves(mixed, mixed, [](int i) { return (3 * i + channel) % half; });
      });
    } else {
      const auto deal = [&]<int k>() AX_LAMBDA {
        return within_halves(v[k % 2 * 2], v[k % 2 * 2 + 1], [](int i) { return 2 * i + k / 2; });
      };
      rebuild(v, deal);
      rebuild(v, deal);
    }
    each([&]<int k>() AX_LAMBDA { write(planes + k * pitch, 0, v[k]); });
  }

  static AX_INLINE void weave(Address interleaved, Address planes, std::int64_t pitch) {
    V v[group];
    each([&]<int k>() AX_LAMBDA { v[k] = read<V>(planes + k * pitch); });
    if constexpr (group == 3) {
      rebuild(v, [&]<int channel>() AX_LAMBDA {
        // 3 * 11 is 1 modulo any `half`, so this inverts the shuffle in `split`.
        return within_halves(v[channel], v[channel],
                             [](int i) { return 11 * (i + half - channel) % half; });
      });
      rebuild(v, [&]<int k>() AX_LAMBDA {
        return blend(v, [](int channel, int i) { return (k * half + i) % 3 == channel; });
      });
    } else {
      const auto riffle = [&]<int k>() AX_LAMBDA {
        return interleave<T, half, k % 2>(v[k / 2], v[k / 2 + 2]);
      };
      rebuild(v, riffle);
      rebuild(v, riffle);
    }
    each([&]<int k>() AX_LAMBDA {
      write(interleaved, k, shuffle<half>(v[k], v[k], [](int i) { return i; }));
    });
    each([&]<int k>() AX_LAMBDA {
      write(interleaved, group + k, shuffle<half>(v[k], v[k], [](int i) { return half + i; }));
    });
  }

 private:
  /// visit<k>(), for each k below `group`.
  template <int k = 0, class Visit>
  static AX_INLINE void each(Visit visit) {
    visit.template operator()<k>();
    if constexpr (k + 1 < group) each<k + 1>(visit);
  }

  /// v[k] = make<k>(), all at once.
  template <class Make>
  static AX_INLINE void rebuild(V (&v)[group], Make make) {
    V next[group];
    each([&]<int k>() AX_LAMBDA { next[k] = make.template operator()<k>(); });
    each([&]<int k>() AX_LAMBDA { v[k] = next[k]; });
  }

  /// In each half, lane i is lane source(i) of that half of `a` followed by that of `b`.
  template <class Source>
  static AX_INLINE V within_halves(V a, V b, Source) {
    return shuffle<pixels>(a, b, [](int i) {
      const int source = Source{}(i % half);
      return source / half * pixels + i / half * half + source % half;
    });
  }

  /// In each half, lane i is that of the v[k] for which takes(k, i). As `half` is prime to 3, each
  /// channel is in any one lane of just one of three interleaved vectors.
  template <class Takes>
  static AX_INLINE V blend(const V (&v)[3], Takes) {
    const V two = within_halves(v[0], v[1], [](int i) { return Takes{}(1, i) ? half + i : i; });
    return within_halves(two, v[2], [](int i) { return Takes{}(2, i) ? half + i : i; });
  }
};

}  // namespace anystride::cpu::ANYSTRIDE_ISA
