#include "cpu/prefetch.h"

#include <cstdlib>

namespace anystride::cpu {

std::vector<std::int64_t> footprint(const Layout& layout, const Dims& tile, int element_size) {
  constexpr std::int64_t max_lines = (512 << 10) / cache_line;
  Span run{0, element_size};
  std::vector<std::int64_t> starts = {0};
  const Dims order = axes_by_stride(layout.strides);
  for (int k = order.size() - 1; k >= 0; --k) {
    const std::int64_t stride = layout.strides[order[k]];
    const std::int64_t extent = tile[order[k]];
    const bool extends_run = std::abs(stride) <= run.size() + cache_line;
    if (extends_run) (stride < 0 ? run.begin : run.end) += stride * (extent - 1);
    const std::int64_t copies = extends_run ? 1 : extent;
    const std::int64_t count = std::ssize(starts);
    if (copies * count * ceil_div(run.size(), cache_line) > max_lines) return {};
    for (std::int64_t i = count; i < copies * count; ++i)
      starts.push_back(starts[i - count] + stride);
  }
  std::vector<std::int64_t> lines;
  for (const std::int64_t start : starts) {
    for (std::int64_t at = run.begin; at < run.end; at += cache_line) lines.push_back(start + at);
  }
  return lines;
}

}  // namespace anystride::cpu
