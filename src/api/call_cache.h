#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <shared_mutex>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>

namespace anystride {

/// Prepared calls by their signature's key. Any thread may use it.
template <class Prepared>
class CallCache {
 public:
  std::optional<Prepared> find(std::string_view key) const {
    const std::shared_lock lock(table_->mutex);
    const auto known = table_->calls.find(key);
    if (known == table_->calls.end()) return std::nullopt;
    return known->second;
  }

  /// Drops the oldest call of any cache's if there are too many.
  void keep(std::string_view key, const Prepared& call) {
    static std::mutex order_mutex;
    // Never destroyed, since other threads may still be calling at exit.
    static auto& order = *new std::deque<std::pair<std::weak_ptr<Table>, std::string>>;
    const std::scoped_lock order_lock(order_mutex);
    if (order.size() == capacity) {
      if (const std::shared_ptr<Table> owner = order.front().first.lock()) {
        const std::unique_lock lock(owner->mutex);
        owner->calls.erase(order.front().second);
      }
      order.pop_front();
    }
    const std::unique_lock lock(table_->mutex);
    if (table_->calls.emplace(key, call).second) order.emplace_back(table_, key);
  }

 private:
  // Over all caches. A plan takes a few kilobytes, and microseconds to make again. Kernels are
  // cached apart.
  static constexpr std::size_t capacity = 8192;

  /// A key is whole words. std::hash, which takes any length, spent 130 instructions on nine.
  struct KeyHash {
    using is_transparent = void;

    std::size_t operator()(std::string_view key) const {
      std::uint64_t state = 0;
      for (std::uint64_t word = 0; key.size() >= sizeof word; key.remove_prefix(sizeof word)) {
        std::memcpy(&word, key.data(), sizeof word);
        state = std::rotl(state, 23) + word * 0x9e3779b97f4a7c15;
      }
      return state;
    }
  };

  struct Table {
    std::shared_mutex mutex;
    std::unordered_map<std::string, Prepared, KeyHash, std::equal_to<>> calls;
  };

  std::shared_ptr<Table> table_ = std::make_shared<Table>();
};

}  // namespace anystride
