#pragma once

#include <span>

#include "anystride/derivative.h"

namespace anystride {

/// Reverse-mode differentiation. A stage recomputes what it needs from the function's arguments,
/// which costs no memory traffic once it is fused.
Derivative differentiate(const Graph& graph, const Options& options,
                         std::span<const Argument> arguments, const DerivativeRequest& request);

}  // namespace anystride
