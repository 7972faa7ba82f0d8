#pragma once

#include "kernels/convert.h"
#include "kernels/words.h"

// Moves one vector of each operand between memory and the expression. Every kernel family uses
// this, and differs only in its cursor, which says where a vector's elements lie:
//
//   cursor.memory(operand)         its `Memory`
//   cursor.offset(operand, lane)   the byte offset of an element
//   cursor.lanes_left_in_row()     for `two_rows` and `straddling`

namespace anystride::kernels {

/// The expression works on two elements at once, to use the hardware's packed conversions.
template <class T>
struct Pair {
  T a;
  T b;
};

template <class To, class From>
AX_INLINE Pair<To> cast_both(Pair<From> from) {
  Pair<To> to;
  cast_pair<To>(from.a, from.b, to.a, to.b);
  return to;
}

/// A launch's scalar, in the lowest bytes.
struct alignas(16) ScalarSlot {
  u64 words[2];

  template <class T>
  AX_INLINE Pair<T> as() const {
    T value;
    if constexpr (sizeof(T) == 16) {
      value = bit_cast<T>(*this);
    } else {
      value = bit_cast<T>(static_cast<Bits<T>>(words[0]));
    }
    return {value, value};
  }
};

/// An operand's bytes are those from `base + low` up to `base + high`. `base` is 16-byte aligned.
template <class Index>
struct Memory {
  char* base;
  Index low;
  Index high;

  AX_INLINE bool holds(Index offset) const { return offset - low < high - low; }
};

/// A flat operand's offset is a multiple of the index being walked, and takes no division.
/// Each index of an operand has `width` adjacent elements, as a pixel has channels. A load needs
/// only those whose bits are set in `used`.
template <int number_, class T, bool is_store_, Mode mode_, bool is_flat_ = true, int width_ = 1,
          u32 used_ = 1, bool reversed_ = false, bool nontemporal_ = false>
struct Operand {
  using Element = T;
  static constexpr int number = number_;
  static constexpr bool is_store = is_store_;
  static constexpr Mode mode = mode_;
  static constexpr bool is_flat = is_flat_;
  static constexpr int width = width_;
  static constexpr u32 used = used_;
  static constexpr bool reversed = reversed_;
  static constexpr bool nontemporal = nontemporal_;
};

/// A load of `count` adjacent elements. It is asked for in one place and taken in another, so that
/// a thread can have many in flight.
template <class T, int count, bool aligned, int width, u32 used, bool nontemporal>
struct Window {
  static constexpr int bytes = count * sizeof(T);
  static constexpr int chunk = access_size(bytes);
  static constexpr int covered = aligned ? bytes : bytes + chunk;
  /// Whether whole chunks could reach past the operand's first or last element.
  static constexpr bool guarded = !aligned || (used >> (width - 1)) == 0;

  Array<u32, covered / 4> words;

  template <class Index>
  static AX_INLINE bool is_safe(const Memory<Index>& memory, Index start) {
    return !guarded || (memory.holds(start) && start + covered <= memory.high);
  }

  template <class Index>
  AX_INLINE void request(const Memory<Index>& memory, Index offset) {
    const Index start = aligned ? offset : offset & ~Index{chunk - 1};
    if (is_safe(memory, start))
      words = load_words<covered / 4, chunk, nontemporal>(memory.base + start);
  }

  template <class Index>
  AX_INLINE Array<u32, bytes / 4> take(const Memory<Index>& memory, Index offset) const {
    Array<u32, bytes / 4> result{};
    if (is_safe(memory, aligned ? offset : offset & ~Index{chunk - 1})) {
      if constexpr (aligned) {
        result = words;
      } else {
        result = shift_down<bytes / 4>(words, static_cast<u32>(offset), sizeof(T) >= 4);
      }
    } else {
      AX_ROLLED
      for (u32 index = 0; index < count; ++index) {
        const Index at = offset + index * static_cast<u32>(sizeof(T));
        shift_in(result, memory.holds(at) ? load_element<T>(memory.base + at) : T{});
      }
    }
    return result;
  }
};

/// One vector of one operand.
template <class Op, int lanes>
struct Register {
  using T = typename Op::Element;
  static constexpr int width = Op::width;
  static constexpr bool is_aligned = Op::mode != Mode::shifted && Op::mode != Mode::straddling;
  static constexpr bool is_wide =
      lanes > 1 && (Op::mode == Mode::vector || !is_aligned ||
                    (Op::mode == Mode::staged && lanes * sizeof(T) >= 4));
  static constexpr bool is_uniform = Op::mode == Mode::broadcast || Op::mode == Mode::two_rows;
  static constexpr int first_lane = Op::reversed ? lanes - 1 : 0;

  Conditional<is_wide, Window<T, lanes * width, is_aligned, width, Op::used, Op::nontemporal>, char>
      window, next_row;
  Array<T, lanes * width> elements;
  Array<Pair<T>, width> pairs;

  template <class Cursor>
  AX_INLINE void request(const Cursor& cursor) {
    if constexpr (!Op::is_store) {
      const auto memory = cursor.memory(Op{});
      if constexpr (is_wide) {
        window.request(memory, cursor.offset(Op{}, first_lane));
        if constexpr (Op::mode == Mode::straddling) {
          if (cursor.lanes_left_in_row() < lanes) next_row.request(memory, next_row_offset(cursor));
        }
      } else {
        AX_UNROLL
        for (int lane = 0; lane < lanes; ++lane) {
          const bool is_second_row = Op::mode == Mode::two_rows && lane == lanes - 1;
          if (!is_uniform || lane == 0 || is_second_row) {
            load_lane(lane, memory.base, cursor.offset(Op{}, lane));
          }
        }
      }
    }
  }

  /// Where the vector would start if all of it lay in the row of its last lane.
  template <class Cursor>
  static AX_INLINE auto next_row_offset(const Cursor& cursor) {
    return cursor.offset(Op{}, lanes - 1) - static_cast<u32>((lanes - 1) * sizeof(T));
  }

  template <class Index>
  AX_INLINE void load_lane(int lane, const char* base, Index offset) {
    if constexpr (Op::mode == Mode::position) {
      elements.at[lane] = static_cast<T>(offset);
    } else {
      AX_UNROLL
      for (int member = 0; member < width; ++member) {
        const char* address = base + offset + member * sizeof(T);
        const bool is_used = ((Op::used >> member) & 1) != 0;
        elements.at[lane * width + member] = is_used ? load_element<T>(address) : T{};
      }
    }
  }

  template <class Cursor>
  AX_INLINE void take(const Cursor& cursor) {
    if constexpr (!Op::is_store && is_wide) {
      auto words = window.take(cursor.memory(Op{}), cursor.offset(Op{}, first_lane));
      if constexpr (Op::mode == Mode::straddling) {
        if (const int left = cursor.lanes_left_in_row(); left < lanes) {
          splice(words, next_row.take(cursor.memory(Op{}), next_row_offset(cursor)),
                 left * sizeof(T));
        }
      }
      elements = unpack<T>(words);
    } else if constexpr (!Op::is_store && is_uniform) {
      AX_UNROLL
      for (int lane = 1; lane < lanes; ++lane) {
        bool in_first_row = true;
        if constexpr (Op::mode == Mode::two_rows) in_first_row = lane < cursor.lanes_left_in_row();
        elements.at[lane] = in_first_row ? elements.at[0] : elements.at[lanes - 1];
      }
    }
  }

  AX_INLINE T& element(int lane, int member) {
    return elements.at[(is_wide && Op::reversed ? lanes - 1 - lane : lane) * width + member];
  }

  /// Copies two lanes between `elements` and `pairs`: in for a load, and out for a store.
  template <bool outward>
  AX_INLINE void exchange(int a, int b) {
    AX_UNROLL
    for (int member = 0; member < width; ++member) {
      if constexpr (!outward && !Op::is_store) {
        pairs.at[member] = {element(a, member), element(b, member)};
      } else if constexpr (outward && Op::is_store) {
        element(b, member) = pairs.at[member].b;
        element(a, member) = pairs.at[member].a;
      }
    }
  }

  template <class Cursor>
  AX_INLINE void store(const Cursor& cursor) {
    if constexpr (Op::is_store) {
      char* const base = cursor.memory(Op{}).base;
      if constexpr (is_wide) {
        store_words<Op::nontemporal>(base + cursor.offset(Op{}, first_lane), pack(elements));
      } else {
        AX_UNROLL
        for (int index = 0; index < lanes * width; ++index) {
          store_element(base + cursor.offset(Op{}, index / width) + index % width * sizeof(T),
                        elements.at[index]);
        }
      }
    }
  }
};

/// One vector of every operand.
template <class Expression, int lanes, class... Ops>
struct Registers : Register<Ops, lanes>... {
  template <class Cursor>
  AX_INLINE void load(const Cursor& cursor) {
    (Register<Ops, lanes>::request(cursor), ...);
  }

  template <class Cursor>
  AX_INLINE void compute(const Cursor& cursor, const ScalarSlot* scalars) {
    (Register<Ops, lanes>::take(cursor), ...);
    AX_UNROLL
    for (int a = 0; a < lanes; a += 2) {
      const int b = lanes > 1 ? a + 1 : a;
      (Register<Ops, lanes>::template exchange<false>(a, b), ...);
      Expression::compute(scalars, Register<Ops, lanes>::pairs.at...);
      (Register<Ops, lanes>::template exchange<true>(a, b), ...);
    }
  }

  template <class Cursor>
  AX_INLINE void store(const Cursor& cursor) {
    (Register<Ops, lanes>::store(cursor), ...);
  }
};

/// Loads, computes and stores one element.
template <class Expression, class... Ops, class Cursor>
AX_INLINE void run_element(const Cursor& cursor, const ScalarSlot* scalars) {
  Registers<Expression, 1, Ops...> registers;
  registers.load(cursor);
  registers.compute(cursor, scalars);
  registers.store(cursor);
}

}  // namespace anystride::kernels
