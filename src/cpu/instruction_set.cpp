#include "cpu/instruction_set.h"

#include <cstdlib>
#include <stdexcept>
#include <string>
#include <vector>

#include "layout/text.h"

namespace anystride::cpu {

// Those that cmake/cpu.cmake builds for this architecture are defined in simd/routines.cpp.
// clang-format off
namespace sse2 { extern const Routines routines; }
namespace avx2 { extern const Routines routines; }
namespace avx512 { extern const Routines routines; }
namespace neon { extern const Routines routines; }
namespace portable { extern const Routines routines; }
// clang-format on

namespace {

std::vector<const Routines*> detect() {
#if defined(__x86_64__)
  __builtin_cpu_init();
  std::vector supported = {&sse2::routines};
  // Every processor with these two also has F16C, for which clang has no such test.
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return supported;
  supported.push_back(&avx2::routines);
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) {
    supported.push_back(&avx512::routines);
  }
  return supported;
#elif defined(__aarch64__)
  return {&neon::routines};
#else
  return {&portable::routines};
#endif
}

}  // namespace

std::span<const Routines* const> supported_routines() {
  static const std::vector<const Routines*> supported = detect();
  return supported;
}

const Routines& routines_named(std::string_view name) {
  std::string names;
  for (const Routines* routines : supported_routines()) {
    if (routines->name == name) return *routines;
    names += text(names.empty() ? "" : ", ", routines->name);
  }
  throw std::runtime_error(
      text("ANYSTRIDE_CPU: this processor cannot run '", name, "'; it can run ", names));
}

const Routines& chosen_routines() {
  static const Routines* const chosen = [] {
    const char* name = std::getenv("ANYSTRIDE_CPU");
    return name != nullptr && *name != '\0' ? &routines_named(name) : supported_routines().back();
  }();
  return *chosen;
}

bool is_intel() {
#if defined(__x86_64__)
  __builtin_cpu_init();
  return __builtin_cpu_is("intel");
#else
  return false;
#endif
}

}  // namespace anystride::cpu
