#pragma once

#include <filesystem>
#include <initializer_list>
#include <optional>
#include <span>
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
  Import(const SharedLibrary& library, const std::string& name)
      : function_(reinterpret_cast<Signature*>(library.symbol(name.c_str()))) {}

  /// Converts wherever it is called, so arguments are checked against `Signature` itself.
  operator Signature*() const { return function_; }

 private:
  Signature* function_;
};

void add_library_folder(const std::filesystem::path& folder);

/// Where a vendor's libraries may be: the folders that were added, `subfolder` of each toolkit that
/// `variables` name, the loader's own search as an empty path, and the toolkit's usual place.
std::vector<std::filesystem::path> search_folders(std::initializer_list<const char*> variables,
                                                  const std::filesystem::path& usual_toolkit,
                                                  const char* subfolder);

/// The first of `names` that the process has loaded, or else the first that loads from a folder.
/// Otherwise throws std::runtime_error: with the loader's reason if one is there, or `missing`.
SharedLibrary find_library(std::span<const std::string> names,
                           std::span<const std::filesystem::path> folders,
                           const std::string& missing);

}  // namespace anystride::gpu
