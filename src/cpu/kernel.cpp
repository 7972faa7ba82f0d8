#include "cpu/kernel.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "cpu/float_mode.h"
#include "cpu/rewrites.h"
#include "cpu/schedule.h"
#include "cpu/worker.h"

namespace anystride::cpu {
namespace {

/// In the units of `Schedule::work`. Less than this a thread does not repay waking it.
constexpr double min_task = 256 << 10;
/// Work is dealt out in pieces of about this size, so that a slow core holds up no other.
constexpr double max_task = 8 << 20;

}  // namespace

Kernel::Kernel(const Loop& loop, const Routines& routines)
    : schedule_(std::make_shared<const Schedule>(with_idle_loads_pinned(loop), routines,
                                                 thread_count())) {}

void Kernel::run(std::span<std::byte* const> memory, std::span<const ScalarBits> scalars) const {
  const Schedule& schedule = *schedule_;
  const std::int64_t tiles = schedule.tile_count;
  const int threads = schedule.work < 2 * min_task || tiles == 1 ? 1 : thread_count();
  if (threads == 1) {
    run_tiles(schedule, memory, scalars, 0, tiles);
    return;
  }
  const double rounds = std::floor(schedule.work / max_task / threads) + 1;
  const auto tasks = static_cast<std::int64_t>(
      std::min({rounds * threads, schedule.work / min_task, static_cast<double>(tiles)}));
  const auto start = [&](std::int64_t task) {
    return task * (tiles / tasks) + std::min(task, tiles % tasks);
  };
  const auto work = [&](std::int64_t task) {
    run_tiles(schedule, memory, scalars, start(task), start(task + 1));
  };
  run_in_parallel(tasks, threads, std::cref(work));
}

std::string Kernel::describe() const { return to_string(*schedule_); }

ScalarBits cast_scalar(ScalarBits value, DType from, DType to) {
  if (from == to) return value;
  const Map map = chosen_routines().cast(from, to);
  if (map.run == nullptr)
    return cast_scalar(cast_scalar(value, from, DType::float32), DType::float32, to);
  ScalarBits in[granule];
  ScalarBits out[granule];
  in[0] = value;
  const IeeeMode ieee;
  const Place places[] = {{reinterpret_cast<Address>(out)}, {reinterpret_cast<Address>(in)}};
  map.run(places, std::array{0, 1}.data(), {1, map.piece});
  ScalarBits result;
  std::memcpy(result.bytes.data(), out, size_of(to));
  return result;
}

std::string_view instruction_set() { return chosen_routines().name; }

}  // namespace anystride::cpu
