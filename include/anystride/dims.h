#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>

namespace anystride {

inline constexpr int max_rank = 16;

/// One integer an axis, held inline so that describing an array never allocates.
/// Growing past `max_rank` throws std::invalid_argument.
class Dims {
 public:
  Dims() = default;
  Dims(std::initializer_list<std::int64_t> values) : Dims(std::span(values)) {}
  Dims(std::span<const std::int64_t> values) {
    resize(values.size());
    std::ranges::copy(values, begin());
  }

  static Dims filled(int size, std::int64_t value) {
    Dims dims;
    dims.resize(size);
    std::ranges::fill(dims, value);
    return dims;
  }

  int size() const { return size_; }
  bool empty() const { return size_ == 0; }
  std::int64_t* begin() { return values_.data(); }
  std::int64_t* end() { return begin() + size_; }
  const std::int64_t* begin() const { return values_.data(); }
  const std::int64_t* end() const { return begin() + size_; }
  std::int64_t& operator[](std::int64_t axis) { return values_[axis]; }
  std::int64_t operator[](std::int64_t axis) const { return values_[axis]; }
  std::int64_t& back() { return values_[size_ - 1]; }
  std::int64_t back() const { return values_[size_ - 1]; }

  void push_back(std::int64_t value) {
    resize(size_ + 1);
    back() = value;
  }
  void insert(int axis, std::int64_t value) {
    push_back(value);
    std::rotate(begin() + axis, end() - 1, end());
  }
  void erase(int axis) {
    std::rotate(begin() + axis, begin() + axis + 1, end());
    --size_;
  }

  friend bool operator==(const Dims& a, const Dims& b) { return std::ranges::equal(a, b); }

 private:
  [[noreturn]] static void refuse_rank(std::size_t rank);

  void resize(std::size_t size) {
    if (size > max_rank) refuse_rank(size);
    size_ = static_cast<int>(size);
  }

  std::array<std::int64_t, max_rank> values_{};
  int size_ = 0;
};

/// "[4, 3]"
std::string to_string(const Dims& dims);

}  // namespace anystride
