#include "cpu/routines.h"

#include "cpu/simd/bytes.h"
#include "cpu/simd/simd.h"

namespace anystride::cpu::ANYSTRIDE_ISA {
namespace {

void copy(Address to, Address from, std::int64_t bytes) { copy_bytes(to, from, bytes); }
void stream(Address to, Address from, std::int64_t bytes) { stream_bytes(to, from, bytes); }

void fence() {
#ifdef __x86_64__
  _mm_sfence();
#endif
}

}  // namespace

#define AX_QUOTE(text) #text
#define AX_NAME(isa) AX_QUOTE(isa)

extern constinit const Routines routines = {AX_NAME(ANYSTRIDE_ISA),
                                            find_op,
                                            find_cast,
                                            find_lookup,
                                            find_chain,
                                            find_move,
                                            copy,
                                            stream,
                                            fence,
                                            find_correlate};

}  // namespace anystride::cpu::ANYSTRIDE_ISA
