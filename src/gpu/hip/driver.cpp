#include "gpu/hip/driver.h"

#include <algorithm>
#include <array>
#include <list>
#include <mutex>
#include <stdexcept>
#include <string>
#include <vector>

#include "gpu/hip/api.h"
#include "gpu/hip/libraries.h"
#include "gpu/relaxed_capture.h"
#include "layout/text.h"

namespace anystride::gpu::hip {
namespace {

[[noreturn, gnu::cold]] void fail(const Api& api, Status status, const char* action) {
  // HIP keeps the error too, and PyTorch would blame its next kernel for it.
  api.take_last_error();
  throw std::runtime_error(
      text(action, ": ", api.error_string(status), " (HIP error ", status, ")"));
}

void check(const Api& api, Status status, const char* action) {
  if (status != success) [[unlikely]] {
    fail(api, status, action);
  }
}

/// Makes a device the thread's current one, for as long as this lives.
class OnGpu {
 public:
  OnGpu(const Api& api, int device) : api_(api), device_(device) {
    check(api, api.current_device(&previous_), "reading the current device");
    if (previous_ != device) check(api, api.set_device(device), "selecting the device");
  }
  OnGpu(const OnGpu&) = delete;
  OnGpu& operator=(const OnGpu&) = delete;
  ~OnGpu() {
    if (previous_ != device_) api_.set_device(previous_);
  }

 private:
  const Api& api_;
  int device_;
  int previous_ = 0;
};

class HipDriver final : public Driver {
 public:
  explicit HipDriver(const SharedLibrary& library) : api_{library} {
    check(api_, api_.init(0), "starting AMD's runtime");
    int count = 0;
    check(api_, api_.device_count(&count), "counting devices");
    for (int device = 0; device < count; ++device) gpus_.push_back(query(device));
  }

  int device_count() const override { return static_cast<int>(gpus_.size()); }

  const GpuDescription& describe(int device) const override { return gpus_[checked(device)]; }

  /// A module belongs to the device that is current when it is loaded.
  KernelHandle load(int device, std::string_view binary) const override {
    const OnGpu on_gpu(api_, checked(device));
    const RelaxedCapture relaxed(api_.swap_capture_mode);
    void* module = nullptr;
    void* kernel = nullptr;
    check(api_, api_.load_module(&module, keep(binary)), "loading a kernel");
    check(api_, api_.kernel(&kernel, module, entry_name), "finding a kernel's entry");
    return kernel;
  }

  /// Any launch may take all of a block's LDS.
  void allow_shared_bytes(int /*device*/, KernelHandle /*kernel*/,
                          std::uint32_t /*bytes*/) const override {}

  /// A grid that has too many threads for HIP goes in parts, each told its first block.
  void launch(int device, const Launch& launch, Stream stream) const override {
    const OnGpu on_gpu(api_, checked(device));
    const std::uint64_t most = (grid_thread_limit - 1) / launch.threads;
    for (std::uint32_t first = 0; first < launch.blocks;) {
      const auto blocks =
          static_cast<std::uint32_t>(std::min<std::uint64_t>(launch.blocks - first, most));
      std::array<void*, 2> parameters{&first, const_cast<std::byte*>(launch.parameters.data())};
      check(api_,
            api_.launch(launch.kernel, blocks, 1, 1, launch.threads, 1, 1, launch.shared_bytes,
                        stream, parameters.data(), nullptr),
            "launching a kernel");
      first += blocks;
    }
  }

  void* allocate(int device, std::size_t bytes, Stream stream) const override {
    const OnGpu on_gpu(api_, checked(device));
    const RelaxedCapture relaxed(api_.swap_capture_mode);
    void* memory = nullptr;
    const Status status = api_.allocate(&memory, bytes, stream);
    if (status != success) {
      fail(api_, status, text("allocating ", bytes, " bytes on ", Device::hip(device)).c_str());
    }
    return memory;
  }

  void release(int device, void* memory, Stream stream) const noexcept override {
    try {
      const OnGpu on_gpu(api_, checked(device));
      const RelaxedCapture relaxed(api_.swap_capture_mode);
      check(api_, api_.release(memory, stream), "freeing memory");
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
      // The device that gave this memory is lost, and the memory with it. The next call says so.
    }
  }

 private:
  int checked(int device) const {
    if (device < 0 || device >= device_count()) [[unlikely]] {
      refuse("there is no device ", Device::hip(device), " (HIP sees ", device_count(), ")");
    }
    return device;
  }

  /// HIP does not promise to copy a code object.
  const char* keep(std::string_view binary) const {
    const std::scoped_lock lock(mutex_);
    return binaries_.emplace_back(binary).data();
  }

  GpuDescription query(int device) const {
    DeviceProperties properties{};
    check(api_, api_.properties(&properties, device), "describing a device");
    const auto attribute = [&](Attribute which) {
      int value = 0;
      check(api_, api_.attribute(&value, which, device), "describing a device");
      return value;
    };
    const std::string_view target = properties.target.data();
    GpuDescription gpu = typical_gpu(target.substr(0, target.find(':')));
    gpu.name = properties.name.data();
    gpu.multiprocessors = attribute(Attribute::multiprocessors);
    gpu.wave_size = attribute(Attribute::warp_size);
    gpu.threads_per_multiprocessor = attribute(Attribute::threads_per_multiprocessor);
    gpu.shared_bytes_per_block = attribute(Attribute::shared_bytes_per_block);
    gpu.most_shared_bytes_per_block = gpu.shared_bytes_per_block;
    return gpu;
  }

  Api api_;
  std::vector<GpuDescription> gpus_;
  mutable std::mutex mutex_;
  mutable std::list<std::string> binaries_;
};

}  // namespace

std::unique_ptr<Driver> make_driver(const SharedLibrary& library) {
  return std::make_unique<HipDriver>(library);
}

const Driver& driver() {
  // Never destroyed: another thread may still be launching while the process exits.
  static const Driver* const instance = make_driver(find_rocm_library("amdhip64")).release();
  return *instance;
}

}  // namespace anystride::gpu::hip
