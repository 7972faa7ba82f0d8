#include "plan/gpu_description.h"

#include <algorithm>
#include <cctype>

#include "layout/text.h"

namespace anystride {

GpuDescription typical_gpu(std::string_view arch) {
  const bool is_nvidia = arch.starts_with("sm_") && arch.size() >= 5 && arch.size() <= 6 &&
                         std::ranges::all_of(arch.substr(3), [](unsigned char character) {
                           return std::isdigit(character) != 0;
                         });
  if (!is_nvidia) refuse("explain: \"", arch, "\" is not an architecture such as \"sm_90\"");
  // An H100's figures. Plans depend on them only through where small calls end.
  return {.name = std::string(arch),
          .arch = std::string(arch),
          .multiprocessors = 132,
          .wave_size = 32,
          .threads_per_multiprocessor = 2048,
          .shared_bytes_per_multiprocessor = 228 * 1024};
}

}  // namespace anystride
