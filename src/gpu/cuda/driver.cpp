#include "gpu/cuda/driver.h"

#include <array>
#include <atomic>
#include <stdexcept>
#include <string>
#include <vector>

#include "gpu/cuda/api.h"
#include "gpu/relaxed_capture.h"
#include "layout/text.h"

namespace anystride::gpu::cuda {
namespace {

[[noreturn, gnu::cold]] void fail(const Api& api, Status status, const char* action) {
  const char* reason = nullptr;
  if (api.error_string(status, &reason) != success) reason = "unknown error";
  throw std::runtime_error(text(action, ": ", reason, " (CUDA error ", status, ")"));
}

void check(const Api& api, Status status, const char* action) {
  if (status != success) [[unlikely]] {
    fail(api, status, action);
  }
}

int version_of(const Api& api) {
  int version = 0;
  check(api, api.version(&version), "reading the driver's version");
  return version;
}

struct Gpu {
  DeviceHandle handle = 0;
  GpuDescription description;
  bool overlaps_launches = false;
  /// Retained only when needed, as a context takes hundreds of megabytes of the device's memory.
  mutable std::atomic<Context> primary_context = nullptr;
};

/// Keeps the caller's context if it is on this GPU, and otherwise borrows the primary one, which
/// the CUDA runtime uses too.
class OnGpu {
 public:
  OnGpu(const Api& api, const Gpu& gpu) : api_(api) {
    DeviceHandle current = 0;
    if (api.current_device(&current) == success && current == gpu.handle) [[likely]] {
      return;
    }
    Context context = gpu.primary_context.load();
    if (context == nullptr) {
      // Threads that race here are all given the same context.
      const RelaxedCapture relaxed(api.swap_capture_mode);
      check(api, api.retain_primary(&context, gpu.handle), "opening the device");
      gpu.primary_context.store(context);
    }
    check(api, api.push_context(context), "selecting the device");
    pushed_ = true;
  }
  OnGpu(const OnGpu&) = delete;
  OnGpu& operator=(const OnGpu&) = delete;
  ~OnGpu() {
    Context popped = nullptr;
    if (pushed_) api_.pop_context(&popped);
  }

 private:
  const Api& api_;
  bool pushed_ = false;
};

class CudaDriver final : public Driver {
 public:
  explicit CudaDriver(const SharedLibrary& library) : api_{library} {
    check(api_, api_.init(0), "starting the NVIDIA driver");
    int count = 0;
    check(api_, api_.device_count(&count), "counting devices");
    gpus_ = std::vector<Gpu>(count);
    for (int index = 0; index < count; ++index) query(index, gpus_[index]);
  }

  int device_count() const override { return static_cast<int>(gpus_.size()); }

  const GpuDescription& describe(int device) const override { return gpu(device).description; }

  /// The handle belongs to no context: the driver finds its copy in that of each launch.
  KernelHandle load(int device, std::string_view binary) const override {
    const OnGpu on_gpu(api_, gpu(device));
    const RelaxedCapture relaxed(api_.swap_capture_mode);
    const std::string aligned(binary);
    void* library = nullptr;
    void* kernel = nullptr;
    void* function = nullptr;
    check(api_,
          api_.load_library(&library, aligned.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0),
          "loading a kernel");
    check(api_, api_.kernel(&kernel, library, entry_name), "finding a kernel's entry");
    // Loading is lazy. Finish it now, so that it cannot fail between two launches of one call.
    check(api_, api_.function(&function, kernel), "loading a kernel");
    return kernel;
  }

  void allow_shared_bytes(int device, KernelHandle kernel, std::uint32_t bytes) const override {
    const OnGpu on_gpu(api_, gpu(device));
    const RelaxedCapture relaxed(api_.swap_capture_mode);
    check(api_,
          api_.set_kernel_attribute(max_dynamic_shared_bytes, static_cast<int>(bytes), kernel,
                                    gpu(device).handle),
          "raising a kernel's limit of shared memory");
  }

  void launch(int device, const Launch& launch, Stream stream) const override {
    const Gpu& target = gpu(device);
    const OnGpu on_gpu(api_, target);
    const LaunchConfig config{.grid = {launch.blocks, 1, 1},
                              .block = {launch.threads, 1, 1},
                              .shared_bytes = launch.shared_bytes,
                              .stream = stream,
                              .attributes = &programmatic_stream_serialization,
                              .attribute_count = target.overlaps_launches ? 1U : 0U};
    void* parameter = const_cast<std::byte*>(launch.parameters.data());
    check(api_, api_.launch(&config, launch.kernel, &parameter, nullptr), "launching a kernel");
  }

  void* allocate(int device, std::size_t bytes, Stream stream) const override {
    const OnGpu on_gpu(api_, gpu(device));
    const RelaxedCapture relaxed(api_.swap_capture_mode);
    void* memory = nullptr;
    const Status status = api_.allocate(&memory, bytes, stream);
    if (status != success) {
      fail(api_, status, text("allocating ", bytes, " bytes on cuda:", device).c_str());
    }
    return memory;
  }

  void release(int device, void* memory, Stream stream) const noexcept override {
    try {
      const OnGpu on_gpu(api_, gpu(device));
      const RelaxedCapture relaxed(api_.swap_capture_mode);
      api_.release(memory, stream);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
      // The context that gave this memory is lost, and the memory with it. The next call says so.
    }
  }

 private:
  const Gpu& gpu(int device) const {
    if (device < 0 || device >= device_count()) [[unlikely]] {
      refuse("there is no device cuda:", device, " (the driver sees ", device_count(), ")");
    }
    return gpus_[device];
  }

  void query(int index, Gpu& gpu) const {
    check(api_, api_.device(&gpu.handle, index), "finding a device");
    const auto attribute = [&](Attribute which) {
      int value = 0;
      check(api_, api_.attribute(&value, which, gpu.handle), "describing a device");
      return value;
    };
    std::array<char, 256> name{};
    check(api_, api_.device_name(name.data(), name.size() - 1, gpu.handle), "naming a device");
    const int major = attribute(Attribute::capability_major);
    GpuDescription& described = gpu.description;
    described = typical_gpu(text("sm_", major, attribute(Attribute::capability_minor)));
    described.name = name.data();
    described.multiprocessors = attribute(Attribute::multiprocessors);
    described.threads_per_multiprocessor = attribute(Attribute::threads_per_multiprocessor);
    described.shared_bytes_per_multiprocessor =
        attribute(Attribute::shared_bytes_per_multiprocessor);
    described.most_shared_bytes_per_block = attribute(Attribute::most_shared_bytes_per_block);
    described.cache_bytes = attribute(Attribute::l2_bytes);
    // Before 12.3, a graph cannot capture a launch that overlaps the previous one.
    gpu.overlaps_launches = major >= 9 && version_of(api_) >= version_number(12, 3);
  }

  Api api_;
  std::vector<Gpu> gpus_;
};

SharedLibrary installed_library() {
  try {
    return SharedLibrary(driver_library);
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(text("no NVIDIA driver is installed (", error.what(), ")"));
  }
}

}  // namespace

std::unique_ptr<Driver> make_driver(const SharedLibrary& library) {
  return std::make_unique<CudaDriver>(library);
}

const Driver& driver() {
  // Never destroyed: another thread may still be launching while the process exits.
  static const Driver* const instance = make_driver(installed_library()).release();
  return *instance;
}

std::optional<int> driver_major_version() {
  const auto library = SharedLibrary::open(driver_library);
  if (!library) return std::nullopt;
  const Import<Status(int*)> read_version(*library, "cuDriverGetVersion");
  int version = 0;
  if (read_version(&version) != success) return std::nullopt;
  return version / version_number(1, 0);
}

}  // namespace anystride::gpu::cuda
