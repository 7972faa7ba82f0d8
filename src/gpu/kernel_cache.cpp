#include "gpu/kernel_cache.h"

#include <atomic>
#include <mutex>
#include <optional>
#include <unordered_map>

#include "gpu/compiler.h"
#include "gpu/disk_cache.h"
#include "gpu/kernel_headers.h"
#include "layout/text.h"

namespace anystride::gpu {
namespace {

/// Makes each key's value once. Different keys are made in parallel, and a failure is not kept.
template <class Value>
class Memo {
 public:
  template <class Make>
  Value get(const std::string& key, const Make& make) {
    Slot& slot = slot_of(key);
    const std::scoped_lock lock(slot.mutex);
    if (!slot.value) slot.value = make();
    return *slot.value;
  }

 private:
  struct Slot {
    std::mutex mutex;
    std::optional<Value> value;
  };

  Slot& slot_of(const std::string& key) {
    const std::scoped_lock lock(mutex_);
    return slots_[key];
  }

  std::mutex mutex_;
  std::unordered_map<std::string, Slot> slots_;
};

struct MemoryCache {
  Memo<std::string> binaries;
  Memo<KernelHandle> kernels;
  std::atomic<std::int64_t> compiled = 0;
  std::atomic<std::int64_t> loaded_from_disk = 0;
};

MemoryCache& memory_cache() {
  // Never destroyed: another thread may still be compiling while the process exits.
  static auto* const instance = new MemoryCache;
  return *instance;
}

std::string load_or_compile(const std::string& source, std::string_view arch) {
  const Compiler& vendor_compiler = compiler(vendor_of(arch));
  const std::string key =
      text(vendor_compiler.fingerprint(), "\n", kernel_headers_hash(), "\n", arch, "\n", source);
  const DiskCache disk = DiskCache::from_environment();
  if (std::optional<std::string> stored = disk.load(key)) {
    ++memory_cache().loaded_from_disk;
    return *std::move(stored);
  }
  std::string binary = vendor_compiler.compile(source, arch);
  ++memory_cache().compiled;
  disk.store(key, binary);
  return binary;
}

}  // namespace

std::string binary_for(const std::string& source, std::string_view arch) {
  return memory_cache().binaries.get(text(arch, "\n", source),
                                     [&] { return load_or_compile(source, arch); });
}

KernelHandle kernel_for(const std::string& source, Device device) {
  const Driver& vendor_driver = driver(device.kind);
  const std::string& arch = vendor_driver.describe(device.index).arch;
  return memory_cache().kernels.get(text(device.index, " ", arch, "\n", source), [&] {
    return vendor_driver.load(device.index, binary_for(source, arch));
  });
}

KernelCounts kernel_counts() {
  return {.compiled = memory_cache().compiled, .loaded_from_disk = memory_cache().loaded_from_disk};
}

}  // namespace anystride::gpu
