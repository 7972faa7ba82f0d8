#include "gpu/kernel_cache.h"

#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <thread>
#include <vector>

#include "gpu/kernel_headers.h"
#include "gpu/scratch.h"
#include "layout/text.h"

namespace anystride::gpu {
namespace {

namespace fs = std::filesystem;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::StartsWith;
using testing::ThrowsMessage;

class KernelCache : public testing::Test {
 protected:
  /// Leaves an entry on disk, and nothing in this process's memory.
  void compile_in_another_process() const {
    const pid_t child = fork();
    if (child == 0) _exit(binary_for(source, "sm_90").empty() ? 1 : 0);
    int status = -1;
    waitpid(child, &status, 0);
    ASSERT_EQ(status, 0);
  }

  KernelCounts counted() const {
    const KernelCounts now = kernel_counts();
    return {now.compiled - before.compiled, now.loaded_from_disk - before.loaded_from_disk};
  }

  test::ScratchFolder scratch;
  test::ScratchVariable directory{"ANYSTRIDE_CACHE_DIR", scratch.path().c_str()};
  KernelCounts before = kernel_counts();
  /// New to this process, since it names the scratch folder.
  std::string source = text("extern \"C\" __global__ void ", entry_name,
                            "(int* x) { *x = 1; }  // ", scratch.path().string());
};

TEST_F(KernelCache, CompilesOnceHoweverManyThreadsAsk) {
  std::vector<std::string> binaries(8);
  std::vector<std::jthread> threads;
  threads.reserve(binaries.size());
  for (std::string& binary : binaries) {
    threads.emplace_back([&] { binary = binary_for(source, "sm_90"); });
  }
  threads.clear();
  EXPECT_THAT(binaries, testing::Each(StartsWith("\177ELF")));
  EXPECT_THAT(counted(), FieldsAre(1, 0));
}

TEST_F(KernelCache, LoadsWhatAnotherProcessCompiled) {
  compile_in_another_process();
  EXPECT_THAT(binary_for(source, "sm_90"), StartsWith("\177ELF"));
  EXPECT_THAT(counted(), FieldsAre(0, 1));
}

TEST_F(KernelCache, RecompilesATruncatedEntryAndReplacesIt) {
  compile_in_another_process();
  const fs::path entry = fs::directory_iterator(scratch.path())->path();
  const auto size = fs::file_size(entry);
  fs::resize_file(entry, size / 2);
  EXPECT_THAT(binary_for(source, "sm_90"), StartsWith("\177ELF"));
  EXPECT_THAT(counted(), FieldsAre(1, 0));
  EXPECT_EQ(fs::file_size(entry), size);
}

TEST_F(KernelCache, RunsFromMemoryWithoutADiskCache) {
  const test::ScratchVariable off("ANYSTRIDE_CACHE_DIR", "");
  EXPECT_EQ(binary_for(source, "sm_90"), binary_for(source, "sm_90"));
  EXPECT_THAT(counted(), FieldsAre(1, 0));
}

TEST_F(KernelCache, KeepsArchitecturesApart) {
  EXPECT_NE(binary_for(source, "sm_90"), binary_for(source, "sm_80"));
  EXPECT_THAT(counted(), FieldsAre(2, 0));
}

TEST_F(KernelCache, ALaterMinorArchitectureGetsCodeThatItCanRun) {
  EXPECT_EQ(binary_for(source, "sm_99"), binary_for(source, "sm_90"));
}

TEST_F(KernelCache, NamesAnArchitectureThatItCannotCompileFor) {
  EXPECT_THAT([&] { binary_for(source, "sm_10"); },
              ThrowsMessage<std::runtime_error>(HasSubstr("cannot compile for sm_10")));
  EXPECT_THAT([&] { binary_for(source, "hopper"); },
              ThrowsMessage<std::invalid_argument>(HasSubstr("hopper")));
}

TEST_F(KernelCache, ReportsTheCompilersLogEachTimeAndStoresNothing) {
  for (int attempt = 0; attempt < 2; ++attempt) {
    EXPECT_THAT([] { binary_for("int x = undeclared_name;", "sm_90"); },
                ThrowsMessage<std::runtime_error>(HasSubstr("undeclared_name")));
  }
  EXPECT_TRUE(fs::is_empty(scratch.path()));
}

TEST_F(KernelCache, EveryDeviceHeaderCanBeFound) {
  ASSERT_FALSE(kernel_headers().empty());
  for (const KernelHeader& header : kernel_headers()) {
    EXPECT_THAT(header.name, StartsWith("kernels/"));
    source += text("\n#if !__has_include(\"", header.name, "\")\n#error missing\n#endif\n");
  }
  EXPECT_THAT(binary_for(source, "sm_90"), StartsWith("\177ELF"));
}

}  // namespace
}  // namespace anystride::gpu
