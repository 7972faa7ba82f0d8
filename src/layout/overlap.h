#pragma once

#include "layout/layout.h"

// Exact for the layouts that slicing and permuting make. The general problem is NP-complete, so a
// search that runs too long answers "yes".

namespace anystride {

/// Whether an element of `a` shares a byte with one of `b`. Offsets count from one address.
bool may_overlap(const Layout& a, int a_size, const Layout& b, int b_size);

/// Whether two elements of `layout` share a byte.
bool may_overlap_itself(const Layout& layout, int element_size);

}  // namespace anystride
