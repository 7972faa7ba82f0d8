#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

namespace anystride::cpu {

/// Threads that a large call uses: OpenMP's count, limited by the calling thread's affinity and,
/// unless OMP_NUM_THREADS is set, by the container's CPU quota. A forked child has one.
int thread_count();

/// The CPUs' worth of time, rounded up, that the control groups under `mount` allow a process whose
/// /proc/self/cgroup reads `membership`. Nothing if they set no limit.
std::optional<int> cpu_quota(const std::string& mount, const std::string& membership);

/// Runs work(0), ..., work(tasks - 1), each once, and rethrows an exception from any of them.
void run_in_parallel(std::int64_t tasks, int threads,
                     const std::function<void(std::int64_t)>& work);

}  // namespace anystride::cpu
