#include "gpu/shared_library.h"

#include <dlfcn.h>
#include <link.h>

#include <cstdlib>
#include <mutex>
#include <stdexcept>

#include "layout/text.h"

namespace anystride::gpu {
namespace {

constexpr int open_flags = RTLD_NOW | RTLD_LOCAL;

struct Folders {
  std::mutex mutex;
  std::vector<std::filesystem::path> paths;
};

Folders& folders() {
  static Folders instance;
  return instance;
}

}  // namespace

SharedLibrary::SharedLibrary(const std::filesystem::path& file)
    : handle_(dlopen(file.c_str(), open_flags)) {
  if (handle_ == nullptr) throw std::runtime_error(dlerror());
}

std::optional<SharedLibrary> SharedLibrary::try_open(const char* file, int flags) {
  void* handle = dlopen(file, flags);
  if (handle == nullptr) return std::nullopt;
  return SharedLibrary(handle);
}

std::optional<SharedLibrary> SharedLibrary::open(const std::filesystem::path& file) {
  return try_open(file.c_str(), open_flags);
}

std::optional<SharedLibrary> SharedLibrary::already_loaded(const std::string& name) {
  return try_open(name.c_str(), open_flags | RTLD_NOLOAD);
}

std::filesystem::path SharedLibrary::path() const {
  link_map* map = nullptr;
  if (dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&map)) != 0) {
    throw std::runtime_error(dlerror());
  }
  return std::filesystem::weakly_canonical(map->l_name);
}

void* SharedLibrary::symbol(const char* name) const {
  void* address = dlsym(handle_, name);
  if (address == nullptr) {
    throw std::runtime_error(text(path().string(), " is too old: it has no ", name));
  }
  return address;
}

void add_library_folder(const std::filesystem::path& folder) {
  const std::scoped_lock lock(folders().mutex);
  folders().paths.push_back(folder);
}

std::vector<std::filesystem::path> search_folders(std::initializer_list<const char*> variables,
                                                  const std::filesystem::path& usual_toolkit,
                                                  const char* subfolder) {
  const std::scoped_lock lock(folders().mutex);
  std::vector<std::filesystem::path> paths = folders().paths;
  for (const char* variable : variables) {
    if (const char* toolkit = std::getenv(variable); toolkit != nullptr && *toolkit != '\0') {
      paths.push_back(std::filesystem::path(toolkit) / subfolder);
    }
  }
  paths.insert(paths.end(), {std::filesystem::path(), usual_toolkit / subfolder});
  return paths;
}

SharedLibrary find_library(std::span<const std::string> names,
                           std::span<const std::filesystem::path> folders,
                           const std::string& missing) {
  for (const std::string& name : names) {
    if (const auto library = SharedLibrary::already_loaded(name)) return *library;
  }
  std::optional<std::filesystem::path> unloadable;
  for (const std::filesystem::path& folder : folders) {
    for (const std::string& name : names) {
      if (const auto library = SharedLibrary::open(folder / name)) return *library;
      std::error_code unreadable;
      if (!unloadable && !folder.empty() && exists(folder / name, unreadable))
        unloadable = folder / name;
    }
  }
  if (unloadable) return SharedLibrary(*unloadable);
  throw std::runtime_error(missing);
}

}  // namespace anystride::gpu
