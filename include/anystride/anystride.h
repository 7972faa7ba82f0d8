#pragma once

// IWYU pragma: begin_exports
#include "anystride/conv.h"
#include "anystride/derivative.h"
#include "anystride/fuse.h"
#include "anystride/system.h"
#include "anystride/transform.h"
// IWYU pragma: end_exports
