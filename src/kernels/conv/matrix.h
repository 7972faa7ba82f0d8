#pragma once

// What a convolution needs of its machine beyond kernels/threads.h. A chunk is 16 bytes, and a
// matrix is 8 chunks, of which lane l of a warp holds word l % 4 of chunk l / 4.
//
//   multiply_wide(a, b)                    the 64-bit product
//   copy_async<bytes>(to, from, present)   to shared memory: `present` bytes, and then zeros
//   commit_copies()                        closes a batch of this thread's copies
//   await_copies<pending>()                waits until at most so many batches are unfinished
//   load_matrices<count>(row)              lane 8 * m + r gives the address of matrix m's chunk r
//   multiply_matrices<T>(sums, a, b)       for each tile and chunk c, adds to sums[tile][2 * i + j]
//                                          the dot product of row l / 4 of a[2 * c + i] with row
//                                          2 * (l % 4) + j of b[c][tile]

#ifdef __CUDACC__
#include "kernels/vendor/cuda_matrix.h"
#else
#include "shim/host_matrix.h"
#endif
