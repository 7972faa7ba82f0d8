#include "cpu/routines.h"

#include "cpu/simd/bytes.h"
#include "cpu/simd/simd.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace anystride::cpu::ANYSTRIDE_ISA {
namespace {

void copy(Address to, Address from, std::int64_t bytes) { copy_bytes(to, from, bytes); }

#ifdef __x86_64__

using Register = Vector<i64, vector_bytes / 8>;

AX_INLINE void stream_register(Address to, Register value) {
#if defined(__AVX512F__)
  _mm512_stream_si512(reinterpret_cast<__m512i*>(to), value);
#elif defined(__AVX2__)
  _mm256_stream_si256(reinterpret_cast<__m256i*>(to), value);
#else
  _mm_stream_si128(reinterpret_cast<__m128i*>(to), value);
#endif
}

/// Only whole cache lines stream: memory would have to be read to merge a part of one.
void stream(Address to, Address from, std::int64_t bytes) {
  std::int64_t at = -to & (cache_line - 1);
  if (at > bytes) at = bytes;
  if (at != 0) copy_bytes(to, from, at);
  for (; at + cache_line <= bytes; at += cache_line) {
    for (int part = 0; part < cache_line; part += vector_bytes) {
      stream_register(to + at + part, read<Register>(from + at + part));
    }
  }
  if (at != bytes) copy_bytes(to + at, from + at, bytes - at);
}

void fence() { _mm_sfence(); }

#else

// Arm cores notice by themselves that whole lines are being overwritten.
constexpr auto stream = copy;
void fence() {}

#endif

}  // namespace

#define AX_QUOTE(text) #text
#define AX_NAME(isa) AX_QUOTE(isa)

extern constinit const Routines routines = {
    AX_NAME(ANYSTRIDE_ISA), find_op, find_cast, find_move, copy, stream, fence};

}  // namespace anystride::cpu::ANYSTRIDE_ISA
