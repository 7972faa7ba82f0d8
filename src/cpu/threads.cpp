#include "cpu/threads.h"

#include <omp.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <climits>
#include <cstdlib>
#include <exception>
#include <fstream>
#include <mutex>
#include <sstream>

#include "layout/layout.h"

namespace anystride::cpu {
namespace {

std::string contents(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

/// Whether this process was forked and has run no new program since.
bool began_as_fork() {
  constexpr unsigned forked_without_exec = 0x40;
  const std::string status = contents("/proc/self/stat");
  std::istringstream fields(status.substr(status.rfind(')') + 1));
  std::string skipped;
  for (int field = 0; field < 6; ++field) fields >> skipped;
  unsigned flags = 0;
  fields >> flags;
  return (flags & forked_without_exec) != 0;
}

// In a forked child, libgomp waits for ever for the parent's threads. Another library may have
// started them, so this is set up on loading, and the fork may even have come before that.
std::atomic<bool> forked = [] {
  pthread_atfork(nullptr, nullptr, [] { forked = true; });
  return began_as_fork();
}();

/// Version 2 of control groups keeps both numbers in one file, and version 1 in two.
std::optional<int> quota_of_group(const std::string& folder) {
  std::istringstream numbers(contents(folder + "/cpu.max") +
                             contents(folder + "/cpu.cfs_quota_us") + ' ' +
                             contents(folder + "/cpu.cfs_period_us"));
  std::int64_t quota = 0;
  std::int64_t period = 0;
  if (!(numbers >> quota >> period) || quota <= 0 || period <= 0) return std::nullopt;
  return std::min<std::int64_t>(ceil_div(quota, period), INT_MAX);
}

/// The calling thread's affinity, as of a millisecond ago at most. Reading it is a system call.
int allowed_processors() {
  using Clock = std::chrono::steady_clock;
  thread_local Clock::time_point expiry;
  thread_local int count = 0;
  if (const Clock::time_point now = Clock::now(); now >= expiry) {
    // libgomp reads the affinity into a buffer that all callers share.
    static std::mutex mutex;
    const std::scoped_lock lock(mutex);
    count = omp_get_num_procs();
    expiry = now + std::chrono::milliseconds(1);
  }
  return count;
}

}  // namespace

std::optional<int> cpu_quota(const std::string& mount, const std::string& membership) {
  std::optional<int> least;
  std::istringstream lines(membership);
  std::string id;
  std::string controllers;
  std::string path;
  while (std::getline(lines, id, ':') && std::getline(lines, controllers, ':') &&
         std::getline(lines, path)) {
    const bool unified = controllers.empty();
    if (!unified && !(',' + controllers + ',').contains(",cpu,")) continue;
    // A limit on any enclosing group applies too.
    for (path += '/'; path.contains('/');) {
      path.erase(path.rfind('/'));
      const auto quota = quota_of_group(mount + (unified ? "" : "/cpu") + path);
      if (quota && (!least || *quota < *least)) least = quota;
    }
  }
  return least;
}

int thread_count() {
  if (forked) return 1;
  static const int quota =
      std::getenv("OMP_NUM_THREADS") != nullptr
          ? INT_MAX
          : cpu_quota("/sys/fs/cgroup", contents("/proc/self/cgroup")).value_or(INT_MAX);
  return std::min({omp_get_max_threads(), allowed_processors(), quota});
}

void run_in_parallel(std::int64_t tasks, int threads,
                     const std::function<void(std::int64_t)>& work) {
  std::atomic<std::int64_t> claimed = 0;
  std::exception_ptr failure;
  // The team keeps its size however few the tasks: libgomp ends the threads that one leaves out.
#pragma omp parallel num_threads(threads)
  try {
    // A thread's first task is fixed, so that repeated calls find their data in its cache.
    const int team = omp_get_num_threads();
    for (std::int64_t task = omp_get_thread_num(); task < tasks; task = team + claimed++)
      work(task);
  } catch (...) {
#pragma omp critical(anystride_failure)
    failure = std::current_exception();
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace anystride::cpu
