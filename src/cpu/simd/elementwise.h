#pragma once

#include "cpu/simd/pieces.h"
#include "cpu/simd/simd.h"

// Kernels that the compiler vectorises from a scalar function, `F::apply`.

namespace anystride::cpu::ANYSTRIDE_ISA {

template <class F, class... In>
using ResultOf = decltype(F::apply(In{}...));

/// A piece of complex numbers, as two arrays. Left to separate the parts, g++ shuffles across
/// the vector or gives up. Shuffles stay within `span` bytes, which reorders the elements if that
/// is less than a vector.
template <class T, int count, int span>
struct Parts {
  using Real = decltype(T::re);
  static constexpr int width = vector_bytes / sizeof(Real);
  static constexpr int group = span / sizeof(Real);
  using V = Vector<Real, width>;
  static_assert(count % width == 0);

  Parts() = default;
  AX_INLINE explicit Parts(Address array) {
#pragma GCC unroll 16
    for (int i = 0; i < count / width; ++i) {
      const V a = read<V>(array, 2 * i);
      const V b = read<V>(array, 2 * i + 1);
      re[i] = shuffle<width>(a, b, [](int k) { return source(k); });
      im[i] = shuffle<width>(a, b, [](int k) { return source(k) + 1; });
    }
  }

  AX_INLINE void join(Address array) const {
#pragma GCC unroll 16
    for (int i = 0; i < count / width; ++i) {
      write(array, 2 * i, interleave<Real, group, 0>(re[i], im[i]));
      write(array, 2 * i + 1, interleave<Real, group, 1>(re[i], im[i]));
    }
  }

  AX_INLINE T operator[](int i) const {
    return {read<Real>(reinterpret_cast<Address>(re), i),
            read<Real>(reinterpret_cast<Address>(im), i)};
  }
  AX_INLINE void set(int i, T value) {
    write(reinterpret_cast<Address>(re), i, value.re);
    write(reinterpret_cast<Address>(im), i, value.im);
  }

  static constexpr int source(int k) {
    return k / group * group + 2 * k % group + (k % group < group / 2 ? 0 : width);
  }

  V re[count / width];
  V im[count / width];
};

template <class T>
struct InPlace {
  AX_INLINE explicit InPlace(Address array) : array(array) {}
  AX_INLINE T operator[](int i) const { return read<T>(array, i); }
  Address array;
};

template <class F, class... In>
struct Elementwise : Signature<ResultOf<F, In...>, In...> {
  using Out = ResultOf<F, In...>;
  using Elementwise::Signature::piece;
  static constexpr bool splits =
      ((is_complex<In> && (!is_complex<Out> || is_same<In, Out>)) && ...);
  static constexpr bool joins = splits && (is_same<In, Out> && ...);

  template <class T>
  using Operand = Conditional<splits, Parts<T, piece, joins ? 16 : vector_bytes>, InPlace<T>>;

  /// visit(operands...), each of which gives its element i as operand[i].
  template <class Visit>
  static AX_INLINE auto with_operands(const Address* in, Visit visit) {
    return [&]<std::size_t... k>(std::index_sequence<k...>)
               AX_LAMBDA { return visit(Operand<In>(in[k])...); }(std::index_sequence_for<In...>());
  }

  static AX_INLINE void compute(Address out, const Address* in, bool streams) {
    put_piece<Out, piece>(out, streams, [&](Address results) AX_LAMBDA {
      with_operands(in, [&](const auto&... operands) AX_LAMBDA {
        if constexpr (joins) {
          Operand<Out> parts;
          AX_EACH_ELEMENT(i, piece) parts.set(i, F::apply(operands[i]...));
          parts.join(results);
        } else {
          AX_EACH_ELEMENT(i, piece) write(results, i, F::apply(operands[i]...));
        }
      });
    });
  }
};

/// `Quick` gives what `General` does for the elements that it `fits`. It takes each piece that has
/// no others.
template <class Quick, class General, class... In>
struct WithShortcut : Elementwise<General, In...> {
  static AX_INLINE void compute(Address out, const Address* in, bool streams) {
    using Widest = Conditional<((sizeof(In) >= 8 && !is_same<In, c64>) || ...), u64, u32>;
    Widest misfits = 0;
    WithShortcut::with_operands(in, [&](const auto&... operands) AX_LAMBDA {
      AX_EACH_ELEMENT(i, WithShortcut::piece)
      misfits |= Quick::fits(operands[i]...) ? Widest{0} : ~Widest{0};
    });
    if (misfits == 0) [[likely]] {
      Elementwise<Quick, In...>::compute(out, in, streams);
    } else {
      Elementwise<General, In...>::compute(out, in, streams);
    }
  }
};

}  // namespace anystride::cpu::ANYSTRIDE_ISA
