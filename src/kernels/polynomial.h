#pragma once

#include "kernels/types.h"

#ifdef __CUDACC__
#include "kernels/vendor/cuda_math.h"
#elif defined(AX_AMD)
#include "kernels/vendor/hip_math.h"
#else
#include "kernels/vendor/host_math.h"
#endif

namespace anystride::kernels::math {

/// c0 + c1 x + c2 x^2 + ...
template <class T, class... Rest>
AX_INLINE T polynomial([[maybe_unused]] T x, T c0, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return c0;
  } else {
    return mul_add(polynomial(x, rest...), x, c0);
  }
}

}  // namespace anystride::kernels::math
