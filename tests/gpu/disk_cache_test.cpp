#include "gpu/disk_cache.h"

#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <fstream>
#include <sstream>

#include "gpu/scratch.h"

namespace anystride::gpu {
namespace {

namespace fs = std::filesystem;
using test::ScratchVariable;

/// Starts a process that exits with 0 if `body` returns true.
template <class Body>
pid_t spawn(const Body& body) {
  const pid_t child = fork();
  if (child == 0) _exit(body() ? 0 : 1);
  return child;
}

int status_of(pid_t child) {
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

void limit_file_size(rlim_t bytes) {
  const rlimit limit{bytes, bytes};
  setrlimit(RLIMIT_FSIZE, &limit);
}

class DiskCacheTest : public testing::Test {
 protected:
  fs::path only_file() const { return fs::directory_iterator(directory)->path(); }

  std::string read_file() const {
    return (std::ostringstream() << std::ifstream(only_file()).rdbuf()).str();
  }

  test::ScratchFolder scratch;
  fs::path directory = scratch.path() / "missing" / "cache";
  DiskCache cache{directory};
  std::string code{"machine\0\ncode", 13};
};

TEST_F(DiskCacheTest, GivesBackWhatWasStoredUnderTheSameKey) {
  EXPECT_EQ(cache.load("key"), std::nullopt);
  cache.store("key", code);
  EXPECT_EQ(DiskCache(directory).load("key"), code);
  EXPECT_EQ(cache.load("other key"), std::nullopt);
}

TEST_F(DiskCacheTest, MissesAnEntryCutAtAnyLengthOrAlteredAtAnyByte) {
  cache.store("key", code);
  const std::string whole = read_file();
  for (std::size_t at = 0; at < whole.size(); ++at) {
    std::string altered = whole;
    altered[at] ^= 1;
    for (const std::string& damaged : {whole.substr(0, at), altered, whole + "more"}) {
      std::ofstream(only_file()) << damaged;
      ASSERT_EQ(cache.load("key"), std::nullopt) << damaged;
    }
  }
  cache.store("key", code);
  EXPECT_EQ(cache.load("key"), code);
}

TEST_F(DiskCacheTest, MissesAnEntryOfAnotherKeyUnderTheSameName) {
  cache.store("one", code);
  const std::string entry_of_one = read_file();
  cache.clear();
  cache.store("two", "other code");
  std::ofstream(only_file()) << entry_of_one;
  EXPECT_EQ(cache.load("two"), std::nullopt);
}

TEST_F(DiskCacheTest, IsPrivateWhateverTheUmask) {
  const mode_t old_umask = umask(0);
  DiskCache(directory / "").store("key", code);
  umask(old_umask);
  EXPECT_EQ(fs::status(directory).permissions(), fs::perms::owner_all);
  EXPECT_EQ(fs::status(only_file()).permissions(), fs::perms::owner_read | fs::perms::owner_write);
}

TEST_F(DiskCacheTest, DoesNotUseAFolderThatOthersCanWrite) {
  cache.store("key", code);
  fs::permissions(directory, fs::perms::group_write, fs::perm_options::add);
  cache.store("second key", code);
  EXPECT_EQ(cache.load("key"), std::nullopt);
  EXPECT_TRUE(cache.info().untrusted);
  EXPECT_EQ(cache.info().entries, 1);
}

TEST_F(DiskCacheTest, DoesNotLoadAnEntryThatOthersCanWrite) {
  cache.store("key", code);
  fs::permissions(only_file(), fs::perms::others_write, fs::perm_options::add);
  EXPECT_EQ(cache.load("key"), std::nullopt);
}

TEST_F(DiskCacheTest, DoesNotFollowALink) {
  cache.store("key", code);
  const fs::path entry = only_file();
  fs::rename(entry, scratch.path() / "elsewhere");
  fs::create_symlink(scratch.path() / "elsewhere", entry);
  EXPECT_EQ(cache.load("key"), std::nullopt);
}

TEST_F(DiskCacheTest, DropsTheLeastRecentlyUsedEntriesToStayUnderItsCapacity) {
  const DiskCache small(directory, 2500);
  const std::string kilobyte(1000, 'x');
  small.store("used", kilobyte);
  small.store("idle", kilobyte);
  for (const auto& file : fs::directory_iterator(directory)) {
    fs::last_write_time(file, file.last_write_time() - std::chrono::hours(1));
  }
  ASSERT_TRUE(small.load("used"));
  small.store("new", kilobyte);
  EXPECT_TRUE(small.load("used") && small.load("new"));
  EXPECT_FALSE(small.load("idle"));
  EXPECT_LE(small.info().bytes, 2500);
}

TEST_F(DiskCacheTest, SixteenProcessesStartingColdNeverSeeAPartialEntry) {
  const std::string large(1 << 16, 'x');
  std::vector<pid_t> children(16);
  for (pid_t& child : children) {
    child = spawn([&] {
      bool right = true;
      for (int round = 0; round < 10; ++round) {
        cache.store("key", large);
        right &= cache.load("key") == large;
      }
      return right;
    });
  }
  for (const pid_t child : children) EXPECT_EQ(status_of(child), 0);
  EXPECT_EQ(cache.info().entries, 1);
}

TEST_F(DiskCacheTest, AFullDiskLeavesNothingBehind) {
  const pid_t child = spawn([&] {
    limit_file_size(8);
    cache.store("key", code);
    return true;
  });
  EXPECT_EQ(status_of(child), 0);
  EXPECT_TRUE(fs::is_empty(directory));
}

TEST_F(DiskCacheTest, AKillInMidWriteLeavesTheOldEntry) {
  cache.store("key", code);
  const pid_t child = spawn([&] {
    signal(SIGXFSZ, [](int) { raise(SIGKILL); });
    limit_file_size(0);
    cache.store("key", "new code");
    return true;
  });
  EXPECT_TRUE(WIFSIGNALED(status_of(child)));
  EXPECT_EQ(cache.load("key"), code);
  cache.clear();
  EXPECT_TRUE(fs::is_empty(directory));
}

TEST_F(DiskCacheTest, ClearingLeavesOtherFiles) {
  cache.store("key", code);
  std::ofstream(directory / "notes.txt") << "mine";
  cache.clear();
  EXPECT_EQ(cache.info().entries, 0);
  EXPECT_EQ(only_file().filename(), "notes.txt");
}

TEST_F(DiskCacheTest, KeepsNothingWithoutAHomeThatCanBeWritten) {
  const ScratchVariable chosen("ANYSTRIDE_CACHE_DIR", nullptr);
  const ScratchVariable caches("XDG_CACHE_HOME", nullptr);
  // Nothing can be made under a file, even by root, whom a read-only folder would not stop.
  const fs::path file = scratch.path() / "file";
  std::ofstream(file) << "not a folder";
  for (const char* home : {static_cast<const char*>(nullptr), "", "relative", file.c_str()}) {
    const ScratchVariable variable("HOME", home);
    const DiskCache homeless = DiskCache::from_environment();
    homeless.store("key", code);
    EXPECT_EQ(homeless.load("key"), std::nullopt);
    EXPECT_EQ(homeless.info().entries, 0);
  }
}

TEST_F(DiskCacheTest, TheMostSpecificVariableChoosesTheFolder) {
  const auto folder = [](const char* chosen, const char* caches) {
    const ScratchVariable first("ANYSTRIDE_CACHE_DIR", chosen);
    const ScratchVariable second("XDG_CACHE_HOME", caches);
    const ScratchVariable third("HOME", "/home/me");
    return DiskCache::from_environment().info().directory;
  };
  EXPECT_EQ(folder("/chosen", "/caches"), "/chosen");
  EXPECT_EQ(folder("", "/caches"), "");
  EXPECT_EQ(folder(nullptr, "/caches"), "/caches/anystride");
  EXPECT_EQ(folder(nullptr, nullptr), "/home/me/.cache/anystride");
}

}  // namespace
}  // namespace anystride::gpu
