#include "gpu/hip/hiprtc.h"

#include <algorithm>
#include <array>
#include <stdexcept>
#include <vector>

#include "gpu/hip/libraries.h"
#include "gpu/rtc.h"
#include "layout/text.h"

namespace anystride::gpu::hip {
namespace {

namespace fs = std::filesystem;

// Division, square roots and subnormals are IEEE by default. Only contraction has to go.
// The built-in header would take 250 ms to parse.
constexpr std::array common_options{"-O3", "-std=c++20", "-ffp-contract=off",
                                    "--hiprtc-no-builtin-header"};

struct ComgrApi {
  SharedLibrary library;

  Import<void(std::size_t* major, std::size_t* minor)> version{library, "amd_comgr_get_version"};
  Import<int(std::size_t* count)> isa_count{library, "amd_comgr_get_isa_count"};
  Import<int(std::size_t index, const char** name)> isa_name{library, "amd_comgr_get_isa_name"};
};

/// "gfx942", from comgr's "amdgcn-amd-amdhsa--gfx942".
std::vector<std::string> architectures_of(const ComgrApi& comgr) {
  std::vector<std::string> archs;
  std::size_t count = 0;
  comgr.isa_count(&count);
  for (std::size_t index = 0; index < count; ++index) {
    const char* name = nullptr;
    if (comgr.isa_name(index, &name) != 0) continue;
    const std::string_view isa = name;
    archs.emplace_back(isa.substr(isa.find("--") + 2));
  }
  return archs;
}

class Hiprtc final : public Compiler {
 public:
  explicit Hiprtc(const SharedLibrary& library)
      : path_(library.path()), rtc_(library, "hiprtc", "Code") {
    const ComgrApi comgr{find_comgr(library)};
    archs_ = architectures_of(comgr);
    // hipRTC's own version is a constant.
    std::size_t major = 0;
    std::size_t minor = 0;
    comgr.version(&major, &minor);
    name_ = text("hipRTC with comgr ", major, ".", minor);

    fingerprint_ = text(name_, " ", fs::file_size(path_), " ", fs::file_size(comgr.library.path()));
    for (const char* option : common_options) fingerprint_ += text(" ", option);
  }

  std::string name() const override { return name_; }
  fs::path library() const override { return path_; }
  std::string fingerprint() const override { return fingerprint_; }

  std::string compile(const std::string& source, std::string_view arch) const override {
    // hipRTC crashes on an architecture that it does not know.
    if (!std::ranges::contains(archs_, arch)) {
      throw std::runtime_error(
          text(name_, " cannot compile for ", arch, ": a newer ROCm may know it"));
    }
    // With no features named, the code runs whether XNACK and ECC are on or off.
    const std::string arch_option = text("--offload-arch=", arch);
    std::vector<const char*> options(std::from_range, common_options);
    options.push_back(arch_option.c_str());
    return rtc_.compile(source, options, text(name_, " could not compile a kernel for ", arch));
  }

 private:
  fs::path path_;
  RtcLibrary rtc_;
  std::string name_;
  std::string fingerprint_;
  std::vector<std::string> archs_;
};

}  // namespace

const Compiler& compiler() {
  // Never destroyed: another thread may still be compiling while the process exits.
  static const Compiler* const instance = new Hiprtc(find_rocm_library("hiprtc"));
  return *instance;
}

}  // namespace anystride::gpu::hip
