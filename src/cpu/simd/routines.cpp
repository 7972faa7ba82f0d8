#include "cpu/routines.h"

#include "cpu/simd/bytes.h"
#include "cpu/simd/simd.h"

namespace anystride::cpu::ANYSTRIDE_ISA {
namespace {

void fence() {
#ifdef __x86_64__
  _mm_sfence();
#endif
}

}  // namespace

#define AX_QUOTE(text) #text
#define AX_NAME(isa) AX_QUOTE(isa)

extern constinit const Routines routines = {AX_NAME(ANYSTRIDE_ISA),
                                            vector_bytes,
                                            find_op,
                                            find_cast,
                                            find_lookup,
                                            find_chains,
                                            find_move,
                                            fence,
                                            find_correlate};

}  // namespace anystride::cpu::ANYSTRIDE_ISA
