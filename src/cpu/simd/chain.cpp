#include "cpu/simd/float8.h"
#include "cpu/simd/floats.h"
#include "cpu/simd/function.h"
#include "cpu/simd/simd.h"

// Each link is a function that ends by calling the next. The compiler makes that a jump, and the
// accumulator stays in the eight registers that carry vector arguments.

namespace anystride::cpu::ANYSTRIDE_ISA {

#ifdef AX_HAS_FLOAT_VECTORS

namespace {

/// A piece is so many `vectors`, throughout this file. Only AVX-512 has both counts.
constexpr int many_vectors = 8;
constexpr int few_vectors = granule / lanes < many_vectors ? granule / lanes : many_vectors;

#define AX_POSITION const Link *link, const Place *places, std::int64_t row, std::int64_t column
#define AX_HELD \
  Floats x0, Floats x1, Floats x2, Floats x3, Floats x4, Floats x5, Floats x6, Floats x7

/// Both return the link after the next store.
using Start = const Link* (*)(AX_POSITION);
using Step = const Link* (*)(AX_POSITION, AX_HELD);

struct Uniform {};

template <class T>
AX_INLINE Address locate(const Place& place, std::int64_t row, std::int64_t column) {
  return place.first + row * place.pitch + (is_same<T, Uniform> ? 0 : column * bytes_of<T>);
}

/// The same, for a value that is about to be read.
template <int vectors, class T>
AX_INLINE Address fetch(const Place& place, std::int64_t row, std::int64_t column) {
  const Address array = locate<T>(place, row, column);
  if constexpr (!is_same<T, Uniform>)
    prefetch_bytes<vectors * lanes * sizeof(T)>(array + place.ahead);
  return array;
}

template <class T>
AX_INLINE Floats operand(Address array, int vector) {
  if constexpr (is_same<T, Uniform>) {
    return read<f32>(array) - Floats{};
  } else {
    return load_floats<T>(array, vector);
  }
}

/// Goes on to the next link, with compute(i) as the accumulator's vector i.
template <int vectors, class Compute>
AX_INLINE const Link* go_on(AX_POSITION, Compute compute) {
  const auto at = [&](int i) AX_LAMBDA { return i < vectors ? compute(i) : Floats{}; };
  const Floats x[] = {at(0), at(1), at(2), at(3), at(4), at(5), at(6), at(7)};
  return reinterpret_cast<Step>(link[1].handler)(link + 1, places, row, column, x[0], x[1], x[2],
                                                 x[3], x[4], x[5], x[6], x[7]);
}

template <int vectors, class T>
const Link* load(AX_POSITION) {
  const Address array = fetch<vectors, T>(places[link->values[0]], row, column);
  if constexpr (fits_f16<T>) {
    Floats x[vectors];
    widen_float8<T>(x, array);
    return go_on<vectors>(link, places, row, column, [&](int i) { return x[i]; });
  } else {
    return go_on<vectors>(link, places, row, column, [=](int i) { return operand<T>(array, i); });
  }
}

template <int vectors, class T>
const Link* store(AX_POSITION, AX_HELD) {
  const Floats held[] = {x0, x1, x2, x3, x4, x5, x6, x7};
  Floats x[vectors];
#pragma GCC unroll 8
  for (int i = 0; i < vectors; ++i) x[i] = held[i];
  const Place& place = places[link->values[0]];
  if constexpr (fits_f16<T>) {
    narrow_float8<T>(locate<T>(place, row, column), x, place.streams);
  } else {
    store_floats<T>(locate<T>(place, row, column), x, place.streams);
  }
  return link + 1;
}

template <int vectors>
const Link* keep(AX_POSITION, AX_HELD) {
  const Floats x[] = {x0, x1, x2, x3, x4, x5, x6, x7};
  const Address array = locate<f32>(places[link->values[0]], row, column);
  return go_on<vectors>(link, places, row, column, [&](int i) {
    write(array, i, x[i]);
    return x[i];
  });
}

template <Op op, class... More>
AX_INLINE Floats on_lanes(Floats x, More... more) {
  if constexpr (op == Op::add || op == Op::sub || op == Op::mul || op == Op::div) {
    return Function<op>::apply(x, more...);
  } else {
    Floats result;
    for (int lane = 0; lane < lanes; ++lane)
      result[lane] = Function<op>::apply(x[lane], more[lane]...);
    return result;
  }
}

/// The other operand, a `T`, comes second unless `swaps`.
template <int vectors, Op op, class T, bool swaps>
const Link* binary(AX_POSITION, AX_HELD) {
  const Floats x[] = {x0, x1, x2, x3, x4, x5, x6, x7};
  const Address array = fetch<vectors, T>(places[link->values[0]], row, column);
  return go_on<vectors>(link, places, row, column, [&](int i) AX_LAMBDA {
    const Floats y = operand<T>(array, i);
    return on_lanes<op>(swaps ? y : x[i], swaps ? x[i] : y);
  });
}

/// `k` counts the other operands, which are uniform.
template <int vectors, Op op, int... k>
const Link* general(AX_POSITION, AX_HELD) {
  const Floats x[] = {x0, x1, x2, x3, x4, x5, x6, x7};
  return go_on<vectors>(link, places, row, column, [&](int i) AX_LAMBDA {
    return on_lanes<op>(x[i],
                        operand<Uniform>(locate<Uniform>(places[link->values[k]], row, 0), i)...);
  });
}

template <int vectors>
void run(const Place* places, const Link* links, Extent extent) {
  for (std::int64_t row = 0; row < extent.rows; ++row) {
    cover<vectors * lanes>(extent.columns, [&](std::int64_t column) {
      for (const Link* link = links; link->handler != nullptr;) {
        link = reinterpret_cast<Start>(link->handler)(link, places, row, column);
      }
    });
  }
}

template <class Routine>
Handler erased(Routine* routine) {
  return reinterpret_cast<Handler>(routine);
}

template <int vectors>
Handler find_load(Other other) {
  if (other.is_uniform) return erased(load<vectors, Uniform>);
  return with_type(other.dtype, []<class T>(T) -> Handler {
    if constexpr (loads_as_floats<T> || fits_f16<T>) return erased(load<vectors, T>);
    return nullptr;
  });
}

template <int vectors>
Handler find_store(DType dtype) {
  return with_type(dtype, []<class T>(T) -> Handler {
    if constexpr (stores_from_floats<T> || fits_f16<T>) return erased(store<vectors, T>);
    return nullptr;
  });
}

template <int vectors, Op op, bool swaps>
Handler find_binary(Other other) {
  if (other.is_uniform) return erased(binary<vectors, op, Uniform, swaps>);
  return with_type(other.dtype, []<class T>(T) -> Handler {
    constexpr bool is_common = op == Op::add || op == Op::sub || op == Op::mul || op == Op::div;
    if constexpr (is_same<T, f32> || (is_common && loads_as_floats<T>) ||
                  (is_one_of<T, f16, bf16> && (op == Op::maximum || op == Op::minimum))) {
      return erased(binary<vectors, op, T, swaps>);
    }
    return nullptr;
  });
}

/// Whether an op on f32 is a few instructions. The others gain little from a chain.
consteval bool is_short(Op op) {
  const OpInfo row = info(op);
  const bool divides = op == Op::div || op == Op::trunc_divide || op == Op::reciprocal ||
                       op == Op::sqrt || op == Op::softsign || op == Op::hardsigmoid ||
                       op == Op::hardswish;
  const bool gives_f32 =
      row.typing != Typing::compare && row.typing != Typing::select && row.typing != Typing::fill;
  return row.accepts(Category::floating) && gives_f32 && (divides || row.cost <= 6) &&
         op != Op::exp2;
}

template <int vectors>
Handler find_apply(Op wanted, Other other, bool swaps) {
  return with_function(wanted, [=]<Op op>(Function<op>) -> Handler {
    constexpr int arity = info(op).arity;
    if constexpr (!is_short(op)) {
      return nullptr;
    } else if constexpr (op == Op::sub || op == Op::div) {
      return swaps ? find_binary<vectors, op, true>(other) : find_binary<vectors, op, false>(other);
    } else if constexpr (arity == 2) {
      return swaps && op != Op::add && op != Op::mul ? nullptr
                                                     : find_binary<vectors, op, false>(other);
    } else if constexpr (arity == 1) {
      return erased(general<vectors, op>);
    } else if constexpr (arity == 3) {
      return erased(general<vectors, op, 0, 1>);
    } else {
      return erased(general<vectors, op, 0, 1, 2>);
    }
  });
}

template <int vectors>
Handler find_keep() {
  return erased(keep<vectors>);
}

template <int vectors>
constexpr Chains chains{find_load<vectors>, find_apply<vectors>, find_store<vectors>,
                        find_keep<vectors>, run<vectors>,        vectors * lanes};

}  // namespace

const Chains* find_chains(std::int64_t row_length) {
  static_assert(many_vectors * lanes <= max_piece);
  // A long piece spreads the cost of the jumps, but a ragged row computes up to one piece twice.
  const std::int64_t excess = -row_length & (many_vectors * lanes - 1);
  return excess <= row_length / 8 ? &chains<many_vectors> : &chains<few_vectors>;
}

#else

const Chains* find_chains(std::int64_t /*row_length*/) { return nullptr; }

#endif

}  // namespace anystride::cpu::ANYSTRIDE_ISA
