#pragma once

// What a convolution needs of its machine beyond kernels/threads.h.
//
// A warp multiplies 2 * `pixel_lanes` pixels by a bank of 2 * `tiles` * `filter_lanes` filters.
// A thread gets pixels `lane_pixel()` and that plus `pixel_lanes`, and 2 * `tiles` adjacent filters
// from 2 * tiles * `lane_filters()` on: conv/packing.cpp permutes the weights so.
// sums[tile][2 * half + j] is that pixel's filter 2 * tile + j.
//
//   MatrixProduct                  does that with matrix instructions; see kernels/conv/product.h
//   add_dot<T>(a, b, sum)          adds the dot product of a word of each factor
//   keep_loads_below()             stops the compiler from hoisting loads, where it would spill
//   synchronize_warp()             orders a warp's accesses to shared memory, where a plan asks
//   has_mixed_signs                whether either takes unsigned pixels with signed weights
//   has_async_copy                 whether there are these:
//     copy_async<bytes>(to, from, present)   to shared memory: `present` bytes, and then zeros
//     commit_copies()                        closes a batch of this thread's copies
//     await_copies<pending>()                waits until at most so many batches are unfinished
//   load_from_buffer<Piece>(first, size, offset)   where a plan asks: zeros if `offset` is outside

#include "kernels/conv/arguments.h"
#include "kernels/words.h"

#ifdef AX_AMD
#include "kernels/vendor/hip_matrix.h"
#else
#include "kernels/vendor/cuda_product.h"
#endif

namespace anystride::kernels {

inline constexpr int warp_lanes = pixel_lanes * filter_lanes;
inline constexpr int warp_pixels = 2 * pixel_lanes;

}  // namespace anystride::kernels
