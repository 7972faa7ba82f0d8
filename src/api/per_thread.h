#pragma once

namespace anystride {

/// This thread's own `T`. In a shared library each look-up is a call, which g++ repeats at every
/// use of a thread_local that it can see.
template <class T>
[[gnu::noinline]] T& per_thread() {
  thread_local T instance;
  return instance;
}

}  // namespace anystride
