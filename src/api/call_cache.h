#pragma once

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

  struct KeyHash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  struct Table {
    std::shared_mutex mutex;
    std::unordered_map<std::string, Prepared, KeyHash, std::equal_to<>> calls;
  };

  std::shared_ptr<Table> table_ = std::make_shared<Table>();
};

}  // namespace anystride
