#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "gpu/shared_library.h"

namespace anystride::gpu {

/// The calls that NVRTC and hipRTC share, which differ only in their names.
class RtcLibrary {
 public:
  /// `prefix` starts each function's name, and `code` is the vendor's word for machine code there.
  RtcLibrary(const SharedLibrary& library, std::string prefix, std::string code)
      : library_(library), prefix_(std::move(prefix)), code_(std::move(code)) {}

  /// Throws std::runtime_error unless `status` is success.
  void check(int status) const;

  /// Compiles against the embedded device headers. On failure, throws std::runtime_error with
  /// `failure` and the compiler's log.
  std::string compile(const std::string& source, std::span<const char* const> options,
                      const std::string& failure) const;

 private:
  using Program = void*;
  using Strings = const char* const*;
  using SizeOf = int(Program, std::size_t*);
  using Copy = int(Program, char*);

  std::string read(Program program, SizeOf* size_of, Copy* copy) const;

  SharedLibrary library_;
  std::string prefix_;
  std::string code_;

  Import<const char*(int)> error_string_{library_, prefix_ + "GetErrorString"};
  Import<int(Program*, const char* source, const char* name, int, Strings texts, Strings names)>
      create_{library_, prefix_ + "CreateProgram"};
  Import<int(Program*)> destroy_{library_, prefix_ + "DestroyProgram"};
  Import<int(Program, int, Strings options)> compile_{library_, prefix_ + "CompileProgram"};
  Import<SizeOf> log_size_{library_, prefix_ + "GetProgramLogSize"};
  Import<Copy> log_{library_, prefix_ + "GetProgramLog"};
  Import<SizeOf> binary_size_{library_, prefix_ + "Get" + code_ + "Size"};
  Import<Copy> binary_{library_, prefix_ + "Get" + code_};
};

}  // namespace anystride::gpu
