#include "gpu/cuda/driver.h"

#include <gmock/gmock.h>

#include <stdexcept>

#include "gpu/fake_cuda.h"

namespace anystride::gpu {
namespace {

using test::FakeCuda;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

class CudaDriver : public testing::Test {
 protected:
  CudaDriver() { fake = {}; }

  const Driver& started() {
    if (!instance) instance = cuda::make_driver(library);
    return *instance;
  }

  FakeCuda::Launched launch(int device, Stream stream = nullptr) {
    const std::int64_t parameter = 42;
    started().launch(device,
                     {.kernel = started().load(device, "\177ELF"),
                      .blocks = 70000,
                      .threads = 128,
                      .parameters = std::as_bytes(std::span(&parameter, 1))},
                     stream);
    return fake.launches.back();
  }

  SharedLibrary library{FAKE_CUDA};
  FakeCuda& fake = *Import<FakeCuda*()>(library, "fake_cuda_state")();
  std::unique_ptr<Driver> instance;
};

TEST_F(CudaDriver, DescribesDevicesWithoutOpeningThem) {
  ASSERT_EQ(started().device_count(), 2);
  EXPECT_EQ(started().describe(0).arch, "sm_90");
  const GpuDescription& gpu = started().describe(1);
  EXPECT_THAT(std::tie(gpu.name, gpu.arch, gpu.multiprocessors, gpu.threads_per_multiprocessor),
              testing::FieldsAre("Ampere", "sm_86", 84, 1536));
  EXPECT_THAT(std::tie(gpu.shared_bytes_per_multiprocessor, gpu.most_shared_bytes_per_block,
                       gpu.cache_bytes),
              testing::FieldsAre(102400, 101376, 6 << 20));
  EXPECT_EQ(fake.primary[0].retained + fake.primary[1].retained, 0);
}

TEST_F(CudaDriver, LaunchesOnTheCallersStreamInTheCallersContext) {
  FakeCuda::Context own{.device = 0};
  fake.context_stack = {&own};
  int stream = 0;
  EXPECT_THAT(launch(0, &stream), testing::FieldsAre(&own, &fake, &stream, 70000, 128, true, 42));
  EXPECT_EQ(fake.primary[0].retained, 0);
}

TEST_F(CudaDriver, BorrowsThePrimaryContextInAThreadThatHasNone) {
  EXPECT_EQ(launch(0).context, &fake.primary.at(0));
  EXPECT_THAT(fake.context_stack, IsEmpty());
  EXPECT_EQ(fake.primary[0].retained, 1);
}

TEST_F(CudaDriver, RunsOnAnotherDeviceAndLeavesTheCurrentOne) {
  fake.context_stack = {&fake.primary.at(0)};
  EXPECT_EQ(launch(1).context, &fake.primary.at(1));
  EXPECT_THAT(fake.context_stack, ElementsAre(&fake.primary.at(0)));
}

TEST_F(CudaDriver, DoesNotOverlapLaunchesBeforeHopper) { EXPECT_FALSE(launch(1).may_overlap); }

TEST_F(CudaDriver, DoesNotOverlapLaunchesThatAGraphCouldNotCapture) {
  fake.version = 12020;
  EXPECT_FALSE(launch(0).may_overlap);
}

TEST_F(CudaDriver, WorksDuringGraphCapture) {
  fake.capturing = true;
  launch(0);
  started().release(0, started().allocate(0, 16, nullptr), nullptr);
  EXPECT_EQ(fake.launches.size(), 1);
  EXPECT_EQ(fake.allocations, 0);
  EXPECT_EQ(fake.capture_mode, 0);
}

TEST_F(CudaDriver, RestoresTheThreadAfterAFailure) {
  EXPECT_THROW(started().load(1, "not machine code"), std::runtime_error);
  EXPECT_THAT(fake.context_stack, IsEmpty());
  EXPECT_EQ(fake.capture_mode, 0);
}

TEST_F(CudaDriver, RunningOutOfMemoryIsAnExceptionAndTheNextCallWorks) {
  EXPECT_THAT([&] { started().allocate(0, 4096, nullptr); },
              ThrowsMessage<std::runtime_error>(HasSubstr("4096 bytes on cuda:0: out of memory")));
  EXPECT_NE(started().allocate(0, 16, nullptr), nullptr);
}

TEST_F(CudaDriver, RefusesADeviceThatIsNotThere) {
  EXPECT_THAT([&] { launch(2); }, ThrowsMessage<std::invalid_argument>(HasSubstr("cuda:2")));
  EXPECT_THROW(launch(-1), std::invalid_argument);
}

TEST_F(CudaDriver, SaysWhyItCannotStart) {
  fake.init_status = 100;
  EXPECT_THAT([&] { started(); }, ThrowsMessage<std::runtime_error>(HasSubstr("no CUDA-capable")));
}

TEST_F(CudaDriver, NamesWhatAnOldLibraryLacks) {
  EXPECT_THAT([] { cuda::make_driver(SharedLibrary("libm.so.6")); },
              ThrowsMessage<std::runtime_error>(AllOf(HasSubstr("too old"), HasSubstr("cuInit"))));
}

}  // namespace
}  // namespace anystride::gpu
