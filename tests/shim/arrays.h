#pragma once

#include <gtest/gtest.h>
#include <sanitizer/asan_interface.h>

#include <algorithm>
#include <array>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "anystride/fuse.h"
#include "layout/layout.h"
#include "layout/text.h"
#include "random.h"
#include "shim/launcher.h"

namespace anystride::shim {

/// How many random cases to run. AMD's runs share most of their code with NVIDIA's, so take fewer.
inline int samples(int count) {
  return rounds(gpu_under_test().has_async_copy ? count : static_cast<int>(ceil_div(count, 6)));
}

/// An array to be made: `layout.offset` is where its lowest byte lies, modulo 16.
struct Spec {
  DType dtype;
  Layout layout;
};

inline Spec dense(DType dtype, const Dims& shape, const Dims& order, int misalignment = 0) {
  Layout layout = dense_layout(shape, order, size_of(dtype));
  layout.offset = std::int64_t{misalignment} * size_of(dtype) % 16;
  return {dtype, layout};
}

inline Spec dense(DType dtype, const Dims& shape) {
  return dense(dtype, shape, all_axes(shape.size()));
}

/// Memory that ends exactly where an array does, so that ASan sees any access outside it.
class Allocation {
 public:
  Allocation(const Spec& spec, unsigned seed) {
    const Span span = span_of(spec.layout, size_of(spec.dtype));
    const std::int64_t lead = spec.layout.offset;
    bytes_.resize(lead + span.size());
    std::mt19937 engine(seed);
    // With bit 6 clear and bit 0 set in each byte no float is NaN, whose bits may vary.
    const bool is_float = category(spec.dtype) >= Category::floating;
    std::ranges::generate(bytes_, [&] {
      return static_cast<unsigned char>(is_float ? (engine() & 0xbf) | 1 : engine());
    });
    view_.data = bytes_.data() + lead + (lead - span.begin);
    view_.dtype = spec.dtype;
    view_.shape = spec.layout.shape;
    view_.byte_strides = spec.layout.strides;
    used_ = std::span(bytes_).subspan(lead);
    __asan_poison_memory_region(bytes_.data(), lead);
  }

  const View& view() const { return view_; }
  std::span<const unsigned char> bytes() const { return used_; }

 private:
  std::vector<unsigned char> bytes_;
  std::span<unsigned char> used_;
  View view_;
};

/// Checks that the GPU kernels leave every byte, gaps included, as the CPU back end does.
/// Gives each plan's family and each operand's mode, in words.
inline std::string expect_same_as_cpu(const Function& function, const std::vector<Spec>& inputs,
                                      const std::vector<Spec>& outputs,
                                      const Tuning& tuning = {
                                          .threads = gpu_under_test().wave_size}) {
  struct Side {
    std::vector<std::unique_ptr<Allocation>> allocations;
    std::vector<Argument> arguments;
    std::vector<View> results;
  };
  std::array<Side, 2> sides;
  for (Side& side : sides) {
    const auto make = [&](const Spec& spec) {
      side.allocations.push_back(std::make_unique<Allocation>(spec, side.allocations.size()));
      return side.allocations.back()->view();
    };
    for (const Spec& spec : inputs) side.arguments.emplace_back(make(spec));
    for (const Spec& spec : outputs) side.results.push_back(make(spec));
  }
  function(sides[0].arguments, sides[0].results);

  std::string words;
  for (const GpuPlan& plan : run(function, sides[1].arguments, sides[1].results, tuning)) {
    const PlanNotes notes = notes_on(plan);
    words += text(notes.family, " over ", plan.loop.shape(), ": ", notes.summary, "\n");
    for (const std::string& access : notes.accesses) words += text("  ", access, "\n");
  }
  for (std::size_t index = 0; index < sides[0].allocations.size(); ++index) {
    const auto expected = sides[0].allocations[index]->bytes();
    const auto differs = std::ranges::mismatch(expected, sides[1].allocations[index]->bytes()).in1;
    const View& view = sides[0].allocations[index]->view();
    EXPECT_TRUE(differs == expected.end())
        << text("byte ", differs - expected.begin(), " of array ", index, ", ", view.dtype, " ",
                view.shape, " with strides ", view.byte_strides, "\n", words);
  }
  return words;
}

}  // namespace anystride::shim
