#pragma once

// What a kernel needs of its machine: thread numbers, barriers, shared memory and a few
// instructions. The tests supply a host version, so that kernels run under sanitizers.

#ifdef __CUDACC__
#include "kernels/vendor/cuda_threads.h"
#else
#include "shim/host_threads.h"
#endif
