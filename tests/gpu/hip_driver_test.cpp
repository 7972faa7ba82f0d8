#include <gmock/gmock.h>

#include <stdexcept>

#include "gpu/fake_hip.h"
#include "gpu/hip/driver.h"

namespace anystride::gpu {
namespace {

using test::FakeHip;
using testing::AllOf;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

class HipDriver : public testing::Test {
 protected:
  HipDriver() { fake = {}; }

  const Driver& started() {
    if (!instance) instance = hip::make_driver(library);
    return *instance;
  }

  void launch(int device, Stream stream = nullptr, std::uint32_t blocks = 70000) {
    const std::int64_t parameter = 42;
    started().launch(device,
                     {.kernel = started().load(device, "\177ELF"),
                      .blocks = blocks,
                      .threads = 256,
                      .parameters = std::as_bytes(std::span(&parameter, 1))},
                     stream);
  }

  SharedLibrary library{FAKE_HIP};
  FakeHip& fake = *Import<FakeHip*()>(library, "fake_hip_state")();
  std::unique_ptr<Driver> instance;
};

TEST_F(HipDriver, DescribesDevices) {
  ASSERT_EQ(started().device_count(), 2);
  const auto facts = [&](int device) {
    const GpuDescription& gpu = started().describe(device);
    return std::tuple(gpu.name, gpu.arch, gpu.multiprocessors, gpu.wave_size,
                      gpu.threads_per_multiprocessor, gpu.shared_bytes_per_block, gpu.matrix_unit);
  };
  EXPECT_THAT(facts(0), FieldsAre("MI300X", "gfx942", 228, 64, 2048, 65536, MatrixUnit::mfma));
  EXPECT_THAT(facts(1), FieldsAre("RX 7900 XTX", "gfx1100", 42, 32, 1024, 65536, MatrixUnit::wmma));
}

TEST_F(HipDriver, LaunchesOnTheCallersStream) {
  int stream = 0;
  launch(0, &stream);
  EXPECT_THAT(fake.launches, ElementsAre(FieldsAre(0, &stream, 0, 70000, 256, 42)));
}

TEST_F(HipDriver, RunsOnAnotherDeviceAndLeavesTheCurrentOne) {
  launch(1);
  EXPECT_EQ(fake.launches.at(0).device, 1);
  EXPECT_EQ(fake.current_device, 0);
}

TEST_F(HipDriver, SplitsAGridOfTooManyThreads) {
  for (const std::uint32_t blocks : {(1U << 24) - 1, 1U << 24, (1U << 31) - 1}) {
    fake.launches.clear();
    launch(0, nullptr, blocks);
    std::uint32_t next = 0;
    for (const FakeHip::Launched& part : fake.launches) {
      EXPECT_EQ(part.first_block, next);
      next += part.blocks;
    }
    EXPECT_EQ(next, blocks);
    EXPECT_EQ(fake.launches.size() == 1, blocks < 1U << 24);
  }
}

TEST_F(HipDriver, WorksDuringGraphCapture) {
  fake.capturing = true;
  launch(0);
  started().release(0, started().allocate(0, 16, nullptr), nullptr);
  EXPECT_EQ(fake.launches.size(), 1);
  EXPECT_EQ(fake.allocations, 0);
  EXPECT_EQ(fake.capture_mode, 0);
}

TEST_F(HipDriver, AnyFailureIsAnExceptionThatLeavesNoTrace) {
  for (const char* call : {"hipInit", "hipGetDeviceCount", "hipGetDevicePropertiesR0600",
                           "hipDeviceGetAttribute", "hipGetDevice", "hipSetDevice",
                           "hipModuleLoadData", "hipModuleGetFunction", "hipModuleLaunchKernel"}) {
    SCOPED_TRACE(call);
    instance.reset();
    fake = {};
    fake.failing = call;
    EXPECT_THAT([&] { launch(1); }, ThrowsMessage<std::runtime_error>(HasSubstr("HIP error 999")));
    EXPECT_THAT(std::tie(fake.current_device, fake.capture_mode, fake.last_error),
                FieldsAre(0, 0, 0));
    launch(1);
    EXPECT_EQ(fake.launches.size(), 1);
  }
}

TEST_F(HipDriver, RunningOutOfMemoryIsAnExceptionAndTheNextCallWorks) {
  fake.free_bytes = 1024;
  EXPECT_THAT([&] { started().allocate(1, 4096, nullptr); },
              ThrowsMessage<std::runtime_error>(HasSubstr("4096 bytes on hip:1: out of memory")));
  EXPECT_EQ(fake.last_error, 0);
  started().release(1, started().allocate(1, 16, nullptr), nullptr);
  EXPECT_EQ(fake.allocations, 0);
}

TEST_F(HipDriver, RefusesADeviceThatIsNotThere) {
  EXPECT_THAT([&] { launch(2); }, ThrowsMessage<std::invalid_argument>(HasSubstr("hip:2")));
  EXPECT_THROW(launch(-1), std::invalid_argument);
}

TEST_F(HipDriver, NamesWhatAnOldLibraryLacks) {
  EXPECT_THAT([] { hip::make_driver(SharedLibrary("libm.so.6")); },
              ThrowsMessage<std::runtime_error>(AllOf(HasSubstr("too old"), HasSubstr("hipInit"))));
}

}  // namespace
}  // namespace anystride::gpu
