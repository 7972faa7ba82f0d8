#pragma once

// What a kernel needs of its machine. The tests supply a host version, so that kernels run under
// sanitizers.
//
//   AX_ENTRY(name, Kernel, threads[, resident blocks])   the entry that calls Kernel::run
//   thread_index(), block_index(), synchronize_block(), shared_memory()
//   wait_for_previous_kernel()      before the first access to global memory
//   prefetch(address)               a hint
//   keep_loads_above()              so is this: the loads so far are issued before any is awaited
//   multiply_high(a, b)
//   multiply_wide(a, b)             the 64-bit product
//   funnel_shift(low, high, bits)   the low word of (high:low) >> (bits % 32)
//
// A plan asks for these only if the GPU's description has them:
//
//   copy_async<bytes>(shared, global), wait_for_copies()   4, 8 or 16 aligned bytes
//   load_nontemporal(chunk), store_nontemporal(chunk, value)

#define AX_PRAGMA(text) _Pragma(#text)
#define AX_UNROLL AX_UNROLL_BY()
#define AX_ROLLED AX_UNROLL_BY(1)

#ifdef __CUDACC__
#include "kernels/vendor/cuda_threads.h"
#elif defined(__HIP__)
#include "kernels/vendor/hip_threads.h"
#else
#include "shim/host_threads.h"
#endif
