#pragma once

#include <span>

#include "expr/program.h"
#include "expr/scalar_source.h"

namespace anystride {

/// The value of `source` for this call. Throws if a scalar does not fit its dtype.
ScalarBits evaluate(const ScalarSource& source, std::span<const Argument> arguments);

}  // namespace anystride
