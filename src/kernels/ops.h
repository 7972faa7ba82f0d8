#pragma once

// Namespace `ops`: the one definition of each row of anystride/op_table.h, for every back end.
// Operands share one type, which is no narrow float. No input is undefined behaviour.

#include "kernels/ops/activations.h"
#include "kernels/ops/arithmetic.h"
#include "kernels/ops/division.h"
#include "kernels/ops/elementary.h"
#include "kernels/ops/logic.h"
#include "kernels/ops/selection.h"
