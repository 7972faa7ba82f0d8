#include "gpu/disk_cache.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <system_error>
#include <vector>

#include "layout/text.h"

namespace anystride::gpu {
namespace {

namespace fs = std::filesystem;

/// Starts the name of every entry, and of the temporary file that a killed writer leaves.
constexpr std::string_view name_prefix = "anystride-kernel-";

/// FNV-1a. It guards against accidents; file permissions guard against other users.
std::string hash_of(std::string_view bytes) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  return text(hash);
}

/// An entry holds its whole key, so two keys with one hash cannot be confused.
std::string header_of(std::string_view key) { return text(key.size(), "\n", key); }

std::string encode(std::string_view key, std::string_view value) {
  return text(header_of(key), hash_of(value), "\n", value);
}

std::optional<std::string> decode(std::string_view key, std::string_view entry) {
  const std::string header = header_of(key);
  if (!entry.starts_with(header)) return std::nullopt;
  entry.remove_prefix(header.size());
  const std::size_t line_end = entry.find('\n');
  if (line_end == std::string_view::npos) return std::nullopt;
  const std::string_view value = entry.substr(line_end + 1);
  if (entry.substr(0, line_end) != hash_of(value)) return std::nullopt;
  return std::string(value);
}

bool only_we_can_write(const struct stat& status) {
  return status.st_uid == geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

struct File {
  explicit File(int descriptor) : descriptor(descriptor) {}
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() {
    if (descriptor >= 0) close(descriptor);
  }

  int descriptor;
};

struct Listed {
  fs::path path;
  std::int64_t bytes;
  std::pair<std::int64_t, std::int64_t> last_used;
};

std::vector<Listed> list(const fs::path& directory) {
  std::vector<Listed> entries;
  std::error_code error;
  for (fs::directory_iterator file(directory, error); file != end(file); file.increment(error)) {
    struct stat status{};
    if (file->path().filename().string().starts_with(name_prefix) &&
        lstat(file->path().c_str(), &status) == 0) {
      entries.push_back(
          {file->path(), status.st_size, {status.st_mtim.tv_sec, status.st_mtim.tv_nsec}});
    }
  }
  return entries;
}

fs::path absolute_path_in(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr && *value == '/' ? value : "";
}

}  // namespace

DiskCache DiskCache::from_environment() {
  if (const char* chosen = std::getenv("ANYSTRIDE_CACHE_DIR")) return DiskCache(chosen);
  if (const fs::path caches = absolute_path_in("XDG_CACHE_HOME"); !caches.empty()) {
    return DiskCache(caches / "anystride");
  }
  const fs::path home = absolute_path_in("HOME");
  return DiskCache(home.empty() ? home : home / ".cache" / "anystride");
}

fs::path DiskCache::path_of(std::string_view key) const {
  return directory_ / text(name_prefix, hash_of(key));
}

bool DiskCache::trusted() const {
  struct stat status{};
  return stat(directory_.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
         only_we_can_write(status);
}

std::optional<std::string> DiskCache::load(std::string_view key) const {
  if (!trusted()) return std::nullopt;
  // The open file is what gets checked, so swapping the path afterwards gains nothing.
  const File file(open(path_of(key).c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  struct stat status{};
  if (file.descriptor < 0 || fstat(file.descriptor, &status) != 0 || !only_we_can_write(status) ||
      status.st_size > capacity_) {
    return std::nullopt;
  }
  std::string entry(status.st_size, '\0');
  if (read(file.descriptor, entry.data(), entry.size()) != status.st_size) return std::nullopt;
  futimens(file.descriptor, nullptr);  // Marks it as used, for `trim`.
  return decode(key, entry);
}

void DiskCache::store(std::string_view key, std::string_view value) const {
  // A trailing slash would make the directory its own parent, created with everyone's permissions.
  const fs::path parent = (directory_ / "").parent_path().parent_path();
  std::error_code ignored;
  fs::create_directories(parent, ignored);
  mkdir(directory_.c_str(), S_IRWXU);
  if (!trusted()) return;

  const fs::path path = path_of(key);
  std::string temporary = path.string() + ".XXXXXX";
  const File file(mkostemp(temporary.data(), O_CLOEXEC));
  if (file.descriptor < 0) return;
  // No fsync: the checksum catches what a power cut leaves.
  const std::string entry = encode(key, value);
  if (write(file.descriptor, entry.data(), entry.size()) != std::ssize(entry) ||
      rename(temporary.c_str(), path.c_str()) != 0) {
    unlink(temporary.c_str());
  }
  trim();
}

void DiskCache::trim() const {
  std::vector<Listed> entries = list(directory_);
  std::ranges::sort(entries, std::greater(), &Listed::last_used);
  std::int64_t bytes = 0;
  for (const Listed& entry : entries) {
    bytes += entry.bytes;
    if (bytes > capacity_) unlink(entry.path.c_str());
  }
}

CacheInfo DiskCache::info() const {
  std::error_code ignored;
  CacheInfo info{.directory = directory_,
                 .untrusted = fs::exists(directory_, ignored) && !trusted(),
                 .capacity = capacity_};
  for (const Listed& entry : list(directory_)) {
    ++info.entries;
    info.bytes += entry.bytes;
  }
  return info;
}

void DiskCache::clear() const {
  for (const Listed& entry : list(directory_)) fs::remove(entry.path);
}

}  // namespace anystride::gpu
