#include "cpu/simd/simd.h"

// The one file here that is built to contract products and sums into FMA.

namespace anystride::cpu::ANYSTRIDE_ISA {
namespace {

/// With their operands, so many vectors of sums fill AVX2's 16 registers.
constexpr int sum_vectors = 12;
constexpr int lanes = vector_bytes / 4;
/// AVX-512 has the registers for twice as many, and then needs half as many loads as products.
constexpr bool doubles_sums = vector_bytes == 64;
constexpr int bank_pair = 2 * correlated_filters;

/// Asks for a few more cache lines at each step, so that memory works while the products do.
class Fetcher {
 public:
  AX_INLINE Fetcher(const Upcoming& upcoming, std::int64_t steps)
      : upcoming_(upcoming), share_((upcoming.count << fraction_bits) / steps) {}

  AX_INLINE void step(std::int64_t steps = 1) {
    due_ += steps * share_;
    const std::int64_t end =
        due_ >> fraction_bits < upcoming_.count ? due_ >> fraction_bits : upcoming_.count;
    for (; next_ < end; ++next_) {
      __builtin_prefetch(reinterpret_cast<const void*>(upcoming_.base + upcoming_.lines[next_]), 0,
                         2);
    }
  }

 private:
  static constexpr int fraction_bits = 16;

  const Upcoming& upcoming_;
  std::int64_t share_;
  std::int64_t due_ = 0;
  std::int64_t next_ = 0;
};

/// The sums of `rows` x `columns` vectors. Each tap multiplies scalar(tap, row) by
/// vector(tap, column), and put(row, column, sum) takes the results, a row at a time.
template <class V, int rows, int columns, class Start, class Scalar, class VectorAt, class Put>
AX_INLINE void outer_products(std::int64_t taps, Start start, Scalar scalar, VectorAt vector,
                              Put put) {
  V sums[rows * columns];
#pragma GCC unroll 24
  for (int each = 0; each < rows * columns; ++each)
    sums[each] = start(each / columns, each % columns);
  std::int64_t tap = 0;
  do {
    V loaded[columns];
#pragma GCC unroll 6
    for (int column = 0; column < columns; ++column) loaded[column] = vector(tap, column);
#pragma GCC unroll 24
    for (int each = 0; each < rows * columns; ++each) {
      sums[each] += scalar(tap, each / columns) * loaded[each % columns];
    }
  } while (++tap < taps);
#pragma GCC unroll 24
  for (int each = 0; each < rows * columns; ++each) put(each / columns, each % columns, sums[each]);
}

/// The first weight of a filter. Its others follow at intervals of a bank.
AX_INLINE Address weights_of(const Correlation& work, std::int64_t filter) {
  const std::int64_t bank = work.bank_filters;
  return work.weights + 4 * ((filter & -bank) * work.taps + (filter & (bank - 1)));
}

/// A lone filter needs more vectors in flight to hide a product's latency.
template <int filters>
constexpr int planar_vectors = sum_vectors / (filters == 1 && !doubles_sums ? 2 : planar_filters);

/// One run of positions from `first` on, for so many `filters` from `filter` on.
template <class T, int filters>
AX_INLINE void along_some_positions(const Correlation& work, std::int64_t first,
                                    std::int64_t filter) {
  constexpr int bank = filters == 1 ? 1 : correlated_filters;
  using V = Vector<T, lanes>;
  const Address input = work.input + 4 * first;
  const Address weights = weights_of(work, filter);
  const Address sums = work.sums + filter * work.sum_pitch + 4 * first;
  outer_products<V, filters, planar_vectors<filters>>(
      work.taps, [&](int k, int) { return read<T>(work.bias, filter + k) - V{}; },
      [&](std::int64_t tap, int k) { return read<T>(weights, tap * bank + k); },
      [&](std::int64_t tap, int i) { return read<V>(input + work.offsets[tap], i); },
      [&](int k, int i, V sum) { write(sums + k * work.sum_pitch, i, sum); });
}

template <class T, int filters>
void along_positions(const Correlation& given) {
  constexpr int run = planar_vectors<filters> * lanes;
  static_assert(correlated_positions % run == 0);
  const Correlation work = given;
  const std::int64_t steps = (work.positions / run + 1) * ((work.filters + filters - 1) / filters);
  Fetcher fetchers[] = {{work.upcoming[0], steps}, {work.upcoming[1], steps}};

  // Positions are the outer loop, so that their input stays in L1 for all the filters.
  for (std::int64_t first = 0; first < work.positions; first += run) {
    std::int64_t filter = 0;
    if constexpr (doubles_sums && filters > 1) {
      for (; filter + filters < work.filters; filter += std::int64_t{2} * filters) {
        for (Fetcher& fetcher : fetchers) fetcher.step(2);
        along_some_positions<T, 2 * filters>(work, first, filter);
      }
    }
    for (; filter < work.filters; filter += filters) {
      for (Fetcher& fetcher : fetchers) fetcher.step();
      along_some_positions<T, filters>(work, first, filter);
    }
  }
}

/// What a tap reads for position `p`. Six pointers, and the rest at one distance from them, fit the
/// general registers.
AX_INLINE Address under_tap(const Correlation& work, Address input, std::int64_t tap, int p) {
  return input + p % 6 * work.input_pitch + (work.offsets[tap] + p / 6 * 6 * work.input_pitch);
}

/// So many `filters`, from `filter` on.
template <class T, int filters>
AX_INLINE void along_some_filters(const Correlation& work, std::int64_t filter,
                                  Fetcher (&fetchers)[2]) {
  constexpr int width = filters % lanes == 0 ? lanes : interleaved_filters;
  constexpr int vectors = filters / width;
  constexpr int run = filters == bank_pair ? sum_vectors : sum_vectors / vectors;
  using V = Vector<T, width>;
  const Address banks[] = {weights_of(work, filter), weights_of(work, filter + correlated_filters)};
  for (std::int64_t first = 0; first < work.positions; first += run) {
    for (Fetcher& fetcher : fetchers) fetcher.step(run * (filters == bank_pair ? 2 : 1));
    const Address input = work.input + first * work.input_pitch;
    const Address sums = work.sums + first * work.sum_pitch + 4 * filter;
    outer_products<V, run, vectors>(
        work.taps, [&](int, int i) { return read<V>(work.bias + 4 * filter, i); },
        [&](std::int64_t tap, int p) { return read<T>(under_tap(work, input, tap, p)); },
        [&](std::int64_t tap, int i) {
          constexpr int per_bank = correlated_filters / width;
          return read<V>(banks[i / per_bank], tap * per_bank + i % per_bank);
        },
        [&](int p, int i, V sum) { write(sums + p * work.sum_pitch, i, sum); });
  }
}

/// A bank at a time, whose weights stay in L1. The last goes first, as it may run into the next
/// position's sums.
template <class T>
void along_filters(const Correlation& given) {
  const Correlation work = given;
  std::int64_t filter = (work.filters - 1) & -correlated_filters;
  const bool ends_in_half = work.filters - filter <= interleaved_filters;
  // Alone, half a bank takes a load for each product.
  const bool joins = ends_in_half && filter > 0 && lanes == interleaved_filters;
  if (joins) filter -= correlated_filters;
  const std::int64_t steps = work.positions * (filter / correlated_filters + 1);
  Fetcher fetchers[] = {{work.upcoming[0], steps}, {work.upcoming[1], steps}};
  if (joins) {
    along_some_filters<T, correlated_filters + interleaved_filters>(work, filter, fetchers);
  } else if (ends_in_half) {
    along_some_filters<T, interleaved_filters>(work, filter, fetchers);
  }
  filter -= ends_in_half ? correlated_filters : 0;
  if constexpr (doubles_sums) {
    for (; filter >= correlated_filters; filter -= bank_pair) {
      along_some_filters<T, bank_pair>(work, filter - correlated_filters, fetchers);
    }
  }
  for (; filter >= 0; filter -= correlated_filters) {
    along_some_filters<T, correlated_filters>(work, filter, fetchers);
  }
}

template <class T>
void depthwise(const Correlation& given) {
  using V = Vector<T, lanes>;
  const Correlation work = given;
  const std::int64_t steps = (work.positions / sum_vectors + 1) * (work.filters / lanes);
  Fetcher fetchers[] = {{work.upcoming[0], steps}, {work.upcoming[1], steps}};
  for (std::int64_t first = 0; first < work.positions; first += sum_vectors) {
    cover<lanes>(work.filters, [&](std::int64_t filter) AX_LAMBDA {
      for (Fetcher& fetcher : fetchers) fetcher.step();
      const Address input = work.input + first * work.input_pitch + 4 * filter;
      const Address sums = work.sums + first * work.sum_pitch + 4 * filter;
      outer_products<V, sum_vectors, 1>(
          work.taps, [&](int, int) { return read<V>(work.bias + 4 * filter); },
          [&](std::int64_t tap, int p) { return read<V>(under_tap(work, input, tap, p)); },
          [&](std::int64_t tap, int) {
            return read<V>(work.weights + 4 * (tap * work.filters + filter));
          },
          [&](int p, int, V sum) { write(sums + p * work.sum_pitch, 0, sum); });
    });
  }
}

template <class T>
Correlate find(int bank_filters, bool interleaves) {
  if (interleaves) return bank_filters == 1 ? depthwise<T> : along_filters<T>;
  return bank_filters == 1 ? along_positions<T, 1> : along_positions<T, planar_filters>;
}

}  // namespace

Correlate find_correlate(DType dtype, int bank_filters, bool interleaves) {
  return dtype == DType::int32 ? find<u32>(bank_filters, interleaves)
                               : find<f32>(bank_filters, interleaves);
}

}  // namespace anystride::cpu::ANYSTRIDE_ISA
