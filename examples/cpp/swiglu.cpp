// SwiGLU over the two halves of each row of a projection, in one pass. For arrays on a GPU, give
// each view `anystride::Device::cuda()` and pass a stream after the outputs.

#include <anystride/anystride.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <print>
#include <vector>

int main() {
  using anystride::DType;
  using anystride::View;
  constexpr std::int64_t rows = 5;
  constexpr std::int64_t width = 1001;

  std::vector<float> projection(rows * 2 * width);
  std::ranges::generate(projection, [angle = 0.0F]() mutable { return 3 * std::sin(angle++); });
  std::vector<float> result(rows * width);

  const View gate(projection.data(), DType::float32, {rows, width}, {2 * width, 1});
  const View up(projection.data() + width, DType::float32, {rows, width}, {2 * width, 1});
  const View out(result.data(), DType::float32, {rows, width});

  const auto swiglu = anystride::fuse([](auto gate, auto up) { return silu(gate) * up; });
  swiglu({gate, up}, {out});
  std::println("{}", swiglu.explain({gate, up}, {out}).text);

  std::int64_t wrong = 0;
  for (std::int64_t row = 0; row < rows; ++row) {
    for (std::int64_t column = 0; column < width; ++column) {
      const double g = projection[row * 2 * width + column];
      const double u = projection[row * 2 * width + width + column];
      wrong += std::abs(result[row * width + column] - g / (1 + std::exp(-g)) * u) < 1e-5 ? 0 : 1;
    }
  }
  std::println("{} of {} results differ from a plain loop's", wrong, result.size());
  return wrong == 0 ? 0 : 1;
}
