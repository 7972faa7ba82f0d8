// Threads that call at once get right answers, and ThreadSanitizer, which fails the run if it finds
// a race, finds none. All of them start each kind of work together, with its caches cold.

#include <algorithm>
#include <atomic>
#include <barrier>
#include <cmath>
#include <cstdio>
#include <thread>
#include <vector>

#include "anystride/anystride.h"

namespace anystride {
namespace {

constexpr int thread_count = 4;

View floats(std::vector<float>& values) {
  return {values.data(), DType::float32, {std::ssize(values)}};
}

/// More layouts than the cache of plans holds, so that some are dropped while others run.
bool shares_plans(int thread) {
  static const Function scaled = fuse([](auto x, auto by) { return x * by; });
  for (int call = 0; call < 2500; ++call) {
    for (const int stride : {call % 8, call * thread_count + thread}) {
      float x = 2;
      const View view(&x, DType::float32, {1}, Dims{stride});
      scaled({view, call}, {view});
      if (x != 2.0F * static_cast<float>(call)) return false;
    }
  }
  return true;
}

/// Each function is new, and dies, while all look up the same table.
bool shares_tables(int /*thread*/) {
  const std::vector<std::uint8_t> bytes(1000, 3);
  std::vector<float> out(bytes.size());
  for (int call = 0; call < 20; ++call) {
    fuse([](auto x) { return sin(x); })({View(bytes.data(), DType::uint8, {1000})}, {floats(out)});
    if (std::abs(out.back() - std::sin(3.0F)) > 1e-6F) return false;
  }
  return true;
}

bool copies_through_a_temporary(int thread) {
  std::vector<float> x = {0, static_cast<float>(thread), 0, 0};
  copy(View(x.data(), DType::float32, {2, 2}, {1, 2}), View(x.data(), DType::float32, {2, 2}));
  return x[1] == 0 && x[2] == static_cast<float>(thread);
}

bool shares_derivatives(int /*thread*/) {
  static const Function squared = fuse([](auto x) { return x * x; });
  for (int count = 1; count < 300; ++count) {
    std::vector<float> x(count);
    const auto derivative =
        squared.derivative(std::vector<Argument>{floats(x)}, {.wanted = {true}, .given = {true}});
    if (derivative->gradients.at(0).empty()) return false;
  }
  return true;
}

bool shares_a_convolution(int thread) {
  static const std::vector<float> weights(9, 1);
  static const Conv2d layer(View(weights.data(), DType::float32, {1, 1, 3, 3}), std::nullopt);
  for (std::int64_t width = 1; width < 20; ++width) {
    const std::vector<float> x(3 * (width + 2), static_cast<float>(thread));
    std::vector<float> out(width);
    layer({View(x.data(), DType::float32, {1, 1, 3, width + 2})},
          View(out.data(), DType::float32, {1, 1, 1, width}));
    if (std::ranges::count(out, 9 * thread) != width) return false;
  }
  return true;
}

}  // namespace
}  // namespace anystride

int main() {
  using namespace anystride;
  std::barrier together(thread_count);
  std::atomic<int> failures = 0;
  std::vector<std::jthread> threads(thread_count);
  for (int thread = 0; thread < thread_count; ++thread) {
    threads[thread] = std::jthread([&, thread] {
      int number = 0;
      for (const auto work : {shares_plans, shares_tables, copies_through_a_temporary,
                              shares_derivatives, shares_a_convolution}) {
        together.arrive_and_wait();
        ++number;
        if (work(thread)) continue;
        std::printf("thread %d has a wrong answer in work number %d\n", thread, number);
        ++failures;
      }
    });
  }
  threads.clear();
  return failures == 0 ? 0 : 1;
}
