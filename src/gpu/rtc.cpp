#include "gpu/rtc.h"

#include <memory>
#include <stdexcept>
#include <vector>

#include "gpu/kernel_headers.h"
#include "layout/text.h"

namespace anystride::gpu {

void RtcLibrary::check(int status) const {
  if (status != 0) throw std::runtime_error(text(prefix_, ": ", error_string_(status)));
}

std::string RtcLibrary::compile(const std::string& source, std::span<const char* const> options,
                                const std::string& failure) const {
  std::vector<const char*> names;
  std::vector<const char*> texts;
  for (const KernelHeader& header : kernel_headers()) {
    names.push_back(header.name);
    texts.push_back(header.text);
  }
  Program program = nullptr;
  check(create_(&program, source.c_str(), "kernel.cu", static_cast<int>(names.size()), texts.data(),
                names.data()));
  const std::unique_ptr<Program, int (*)(Program*)> owner(&program, destroy_);

  const int status = compile_(program, static_cast<int>(options.size()), options.data());
  if (status != 0) {
    const std::string log = read(program, log_size_, log_);
    throw std::runtime_error(text(failure, " (", error_string_(status), "):\n", log.c_str()));
  }
  return read(program, binary_size_, binary_);
}

std::string RtcLibrary::read(Program program, SizeOf* size_of, Copy* copy) const {
  std::size_t size = 0;
  check(size_of(program, &size));
  std::string bytes(size, '\0');
  check(copy(program, bytes.data()));
  return bytes;
}

}  // namespace anystride::gpu
