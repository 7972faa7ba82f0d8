#include "cpu/threads.h"

#include <gmock/gmock.h>
#include <sched.h>
#include <unistd.h>

#include <atomic>
#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <thread>

#include "cpu/arrays.h"

namespace anystride::cpu {
namespace {

namespace fs = std::filesystem;

/// Transposes enough to keep every thread busy.
bool transposes_right() {
  Random random(1);
  const Dims shape = {701, 903};
  Array in(DType::uint32, {shape, {4, 4 * 701}}, random);
  Array out(DType::uint32, row_major_layout(shape, 4), random);
  LoopBuilder builder;
  builder.store(out, builder.load(in));
  builder.run_on_threads();
  for (std::int64_t i = 0, count = element_count(shape); i < count; ++i) {
    if (out.get<std::uint32_t>(i) != in.get<std::uint32_t>(i)) return false;
  }
  return true;
}

TEST(Threads, RunEachTaskOnce) {
  for (const int tasks : {1, 3, 1000}) {
    std::vector<std::atomic<int>> runs(tasks);
    run_in_parallel(tasks, 4, [&](std::int64_t task) { ++runs[task]; });
    EXPECT_EQ(std::count(runs.begin(), runs.end(), 1), tasks);
  }
}

TEST(Threads, PassAnExceptionToTheCaller) {
  const auto fail_last = [](std::int64_t task) {
    if (task == 3) throw std::runtime_error("last");
  };
  EXPECT_THROW(run_in_parallel(4, 4, fail_last), std::runtime_error);
}

TEST(Threads, ServeSeveralCallersAtOnce) {
  std::array<std::jthread, 4> callers;
  for (std::jthread& caller : callers)
    caller = std::jthread([] { EXPECT_TRUE(transposes_right()); });
}

TEST(Threads, AreNotAwaitedInAForkedChild) {
  ASSERT_TRUE(transposes_right());
  const auto child = [] {
    alarm(60);
    _exit(thread_count() == 1 && transposes_right() ? 0 : 1);
  };
  EXPECT_EXIT(child(), testing::ExitedWithCode(0), "");
}

TEST(Threads, FollowTheCallersAffinity) {
  const std::jthread pinned([] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    EXPECT_EQ(thread_count(), 1);
  });
}

class Quota : public testing::Test {
 protected:
  void TearDown() override { fs::remove_all(mount); }

  void write(const fs::path& file, const char* contents) const {
    fs::create_directories((mount / file).parent_path());
    std::ofstream(mount / file) << contents;
  }

  fs::path mount = fs::path(testing::TempDir()) / ("anystride-cgroup-" + std::to_string(getpid()));
};

TEST_F(Quota, IsTheLeastOfTheEnclosingGroupsRoundedUp) {
  write("pods/one/cpu.max", "max 100000\n");
  EXPECT_EQ(cpu_quota(mount, "0::/pods/one\n"), std::nullopt);
  write("pods/cpu.max", "250000 100000\n");
  write("cpu.max", "800000 100000\n");
  EXPECT_EQ(cpu_quota(mount, "0::/pods/one\n"), 3);
  EXPECT_EQ(cpu_quota(mount, "0::/\n"), 8);
}

TEST_F(Quota, IsReadFromVersionOneGroups) {
  const std::string membership = "5:cpuset:/other\n4:cpu,cpuacct:/docker/abc\n";
  write("cpu/cpu.cfs_period_us", "100000\n");
  write("cpu/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(cpu_quota(mount, membership), std::nullopt);
  write("cpu/cpu.cfs_quota_us", "50000\n");
  EXPECT_EQ(cpu_quota(mount, membership), 1);
}

TEST(InstructionSet, ThatTheProcessorLacksIsRefusedWithThoseItHas) {
  EXPECT_THAT([] { routines_named("mmx"); },
              testing::ThrowsMessage<std::runtime_error>(
                  testing::HasSubstr(supported_routines()[0]->name)));
}

}  // namespace
}  // namespace anystride::cpu
