#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "anystride/view.h"

namespace anystride::gpu {

/// A vendor's run-time compiler. Needs no GPU, and any thread may call it.
class Compiler {
 public:
  virtual ~Compiler() = default;

  /// "NVRTC 13.0"
  virtual std::string name() const = 0;
  virtual std::filesystem::path library() const = 0;

  /// Its build and options: equal fingerprints turn one source into the same machine code.
  virtual std::string fingerprint() const = 0;

  /// Throws std::runtime_error, with the compiler's log, if `source` does not compile.
  virtual std::string compile(const std::string& source, std::string_view arch) const = 0;
};

/// Loads the compiler on first use. Throws std::runtime_error, with the cause, if there is none.
const Compiler& compiler(DeviceKind kind);

}  // namespace anystride::gpu
