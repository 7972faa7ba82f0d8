#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "anystride/system.h"

namespace anystride::gpu {

/// Machine code that outlives the process, one file an entry. Any number of processes may share it.
/// It only ever saves time: a damaged entry is a miss, and a failed write is dropped. Entries are
/// run as code, so none is read from a place that another user could have written.
class DiskCache {
 public:
  static constexpr std::int64_t default_capacity = std::int64_t{64} << 20;

  /// An empty `directory` keeps nothing.
  explicit DiskCache(std::filesystem::path directory, std::int64_t capacity = default_capacity)
      : directory_(std::move(directory)), capacity_(capacity) {}

  /// In $ANYSTRIDE_CACHE_DIR, or else $XDG_CACHE_HOME/anystride or ~/.cache/anystride.
  static DiskCache from_environment();

  std::optional<std::string> load(std::string_view key) const;

  /// Then drops the entries used least recently, until the rest fit.
  void store(std::string_view key, std::string_view value) const;

  CacheInfo info() const;

  /// Leaves any other files alone. Throws std::runtime_error if an entry cannot be removed.
  void clear() const;

 private:
  std::filesystem::path path_of(std::string_view key) const;
  bool trusted() const;
  void trim() const;

  std::filesystem::path directory_;
  std::int64_t capacity_;
};

}  // namespace anystride::gpu
