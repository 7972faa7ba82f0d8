#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace anystride::gpu {

/// A vendor's library, opened at run time. It is never closed, since its threads and exit handlers
/// outlive any owner.
class SharedLibrary {
 public:
  /// A bare name is looked up as the system's loader does. Throws std::runtime_error on failure.
  explicit SharedLibrary(const std::filesystem::path& file);

  /// Empty if `file` cannot be opened.
  static std::optional<SharedLibrary> open(const std::filesystem::path& file);

  /// Empty unless the process has loaded a library of this name already.
  static std::optional<SharedLibrary> already_loaded(const std::string& name);

  std::filesystem::path path() const;

  /// Throws std::runtime_error if the library has no such symbol.
  void* symbol(const char* name) const;

 private:
  explicit SharedLibrary(void* handle) : handle_(handle) {}
  static std::optional<SharedLibrary> try_open(const char* file, int flags);

  void* handle_;
};

/// A C function of a shared library.
template <class Signature>
class Import {
 public:
  Import(const SharedLibrary& library, const char* name)
      : function_(reinterpret_cast<Signature*>(library.symbol(name))) {}

  /// Converts wherever it is called, so arguments are checked against `Signature` itself.
  operator Signature*() const { return function_; }

 private:
  Signature* function_;
};

/// Folders to search for a vendor's compiler, in the order that they were added.
std::vector<std::filesystem::path> library_folders();
void add_library_folder(const std::filesystem::path& folder);

}  // namespace anystride::gpu
