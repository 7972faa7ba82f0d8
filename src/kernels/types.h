#pragma once

// The element types. Like all of src/kernels, this includes no standard or vendor header, because
// a GPU's run-time compiler has none.

#ifdef __CUDACC__
#define AX_INLINE __device__ __forceinline__
#elif defined(__HIP__)
#define AX_AMD
#define AX_INLINE __attribute__((device, always_inline)) inline
#else
// A function that is always inlined leaves no symbol, so the linker cannot hand the copy built for
// one instruction set to the code built for another.
#define AX_INLINE __attribute__((always_inline)) inline
#endif

namespace anystride::kernels {

using i8 = signed char;
using i16 = short;
using i32 = int;
using i64 = long long;
using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using f32 = float;
using f64 = double;

// Narrow floats are storage only: `cast` turns them into f32 for arithmetic.
// clang-format off
struct f16 { u16 bits; };
struct bf16 { u16 bits; };
struct f8e4m3fn { u8 bits; };
struct f8e5m2 { u8 bits; };
struct f8e4m3fnuz { u8 bits; };
struct f8e5m2fnuz { u8 bits; };
// clang-format on

template <class Real>
struct Complex {
  Real re;
  Real im;
};
using c64 = Complex<f32>;
using c128 = Complex<f64>;

template <class A, class B>
inline constexpr bool is_same = false;
template <class A>
inline constexpr bool is_same<A, A> = true;

template <class T, class... Candidates>
inline constexpr bool is_one_of = (is_same<T, Candidates> || ...);

template <bool condition, class A, class B>
struct Choice {
  using Type = A;
};
template <class A, class B>
struct Choice<false, A, B> {
  using Type = B;
};
template <bool condition, class A, class B>
using Conditional = typename Choice<condition, A, B>::Type;

template <class T>
inline constexpr bool is_bool = is_same<T, bool>;
template <class T>
inline constexpr bool is_signed = is_one_of<T, i8, i16, i32, i64>;
template <class T>
inline constexpr bool is_integer = is_signed<T> || is_one_of<T, u8, u16, u32, u64>;
/// The floats that have arithmetic.
template <class T>
inline constexpr bool is_float = is_one_of<T, f32, f64>;
template <class T>
inline constexpr bool is_narrow = is_one_of<T, f16, bf16, f8e4m3fn, f8e5m2, f8e4m3fnuz, f8e5m2fnuz>;
template <class T>
inline constexpr bool is_complex = is_one_of<T, c64, c128>;

template <class T>
inline constexpr int bit_count = 8 * sizeof(T);

/// The unsigned integer of T's size, for sizes up to 8.
template <class T>
using Bits = Conditional<sizeof(T) == 1, u8,
                         Conditional<sizeof(T) == 2, u16, Conditional<sizeof(T) == 4, u32, u64>>>;

/// The range of an integer type.
template <class T>
inline constexpr T highest = static_cast<T>(~u64{0} >> (64 - bit_count<T> + is_signed<T>));
template <class T>
inline constexpr T lowest = static_cast<T>(~highest<T>);

template <class To, class From>
AX_INLINE To bit_cast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  return __builtin_bit_cast(To, from);
}

/// A pointer among a kernel's arguments. Unless AMD's compiler knows it to be global, it uses flat
/// accesses, which return out of order and so cannot be awaited one by one.
struct GlobalAddress {
#ifdef __HIP__
  __attribute__((address_space(1))) char* pointer;
  AX_INLINE operator char*() const { return (char*)pointer; }
#else
  char* pointer;
  AX_INLINE operator char*() const { return pointer; }
#endif
};

template <class Float>
AX_INLINE Float infinity() {
  return static_cast<Float>(bit_cast<f32>(0x7f800000U));
}

}  // namespace anystride::kernels
