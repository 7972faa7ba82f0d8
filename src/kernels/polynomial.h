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
template <class... Rest>
AX_INLINE f32 polynomial([[maybe_unused]] f32 x, f32 c0, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return c0;
  } else {
    return mul_add(polynomial(x, rest...), x, c0);
  }
}

}  // namespace anystride::kernels::math
