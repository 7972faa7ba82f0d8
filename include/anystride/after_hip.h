#pragma once

// HIP's headers define `__noinline__`, which breaks libstdc++'s <format> if that comes after them.
// <complex> and <filesystem> include it, so this goes before either.

#ifdef __noinline__
#pragma push_macro("__noinline__")
#undef __noinline__
#include <format>
#pragma pop_macro("__noinline__")
#endif
