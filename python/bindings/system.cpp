#include "anystride/system.h"

#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

namespace anystride::python {
namespace {

namespace nb = nanobind;
namespace fs = std::filesystem;

/// Where the vendors' wheels, PyTorch's own for ROCm, and conda put the libraries that we load.
void add_environment_folders() {
  const nb::module_ sys = nb::module_::import_("sys");
  for (const nb::handle entry : sys.attr("path")) {
    if (fs::path packages; nb::try_cast(entry, packages) && packages.is_absolute()) {
      for (const char* folder :
           {"nvidia/cu13/lib", "nvidia/cuda_nvrtc/lib", "torch/lib", "_rocm_sdk_core/lib"}) {
        add_library_folder(packages / folder);
      }
    }
  }
  add_library_folder(nb::cast<fs::path>(sys.attr("prefix")) / "lib");
}

}  // namespace

void bind_system(nb::module_& module) {
  add_environment_folders();

  nb::class_<CpuInfo>(module, "CpuInfo")
      .def_ro("instruction_set", &CpuInfo::instruction_set)
      .def_ro("threads", &CpuInfo::threads);
  nb::class_<GpuInfo>(module, "GpuInfo")
      .def_prop_ro("device", [](const GpuInfo& gpu) { return to_string(gpu.device); })
      .def_ro("name", &GpuInfo::name)
      .def_ro("arch", &GpuInfo::arch)
      .def_ro("multiprocessors", &GpuInfo::multiprocessors);
  nb::class_<CompilerInfo>(module, "CompilerInfo")
      .def_ro("name", &CompilerInfo::name)
      .def_ro("library", &CompilerInfo::library);
  nb::class_<CacheInfo>(module, "CacheInfo")
      .def_prop_ro("directory",
                   [](const CacheInfo& cache) {
                     return cache.directory.empty() ? nb::none() : nb::cast(cache.directory);
                   })
      .def_ro("untrusted", &CacheInfo::untrusted)
      .def_ro("entries", &CacheInfo::entries)
      .def_ro("bytes", &CacheInfo::bytes)
      .def_ro("capacity", &CacheInfo::capacity);
  nb::class_<KernelCounts>(module, "KernelCounts")
      .def_ro("compiled", &KernelCounts::compiled)
      .def_ro("loaded_from_disk", &KernelCounts::loaded_from_disk);

  module.def("version", &version);
  module.def("cpu_info", &cpu_info);
  module.def("gpu_info", &gpu_info, "The GPUs. Raises RuntimeError, with the reason, if none.");
  module.def("compiler_info", &compiler_info, nb::arg("arch") = "sm_90",
             "Loads an architecture's run-time compiler, or raises RuntimeError.");
  module.def("add_library_folder", &add_library_folder, nb::arg("folder"));
  module.def("cache_info", &cache_info);
  module.def("clear_cache", &clear_cache);
  module.def("kernel_counts", &kernel_counts);
}

}  // namespace anystride::python
