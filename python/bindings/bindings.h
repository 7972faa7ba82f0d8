#pragma once

#include <nanobind/nanobind.h>

namespace anystride::python {

/// The class that fused functions derive from.
void bind_dispatcher(nanobind::module_& module);

/// Proxies, and the functions that add to the active trace.
void bind_tracing(nanobind::module_& module);

/// The backward pass of a call.
void bind_tape(nanobind::module_& module);

/// The table of functions that the PyTorch bridge calls.
void bind_engine(nanobind::module_& module);

/// The compiled half of `Conv2d`.
void bind_conv(nanobind::module_& module);

/// Devices, the compiler and the cache.
void bind_system(nanobind::module_& module);

}  // namespace anystride::python
