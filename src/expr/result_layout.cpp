#include "expr/result_layout.h"

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "layout/text.h"

namespace anystride {
namespace {

enum class Verdict : std::uint8_t { inner, outer, undecided };

bool is_dense(const Array& array, Order order) {
  return is_dense(array.layout, named_order(order, array.rank()), size_of(array.dtype));
}

/// PyTorch: the first operand that has an opinion on whether `axis` lies inside `other` decides.
Verdict torch_verdict(std::span<const Layout> layouts, std::int64_t axis, std::int64_t other) {
  for (const Layout& layout : layouts) {
    const std::int64_t stride = std::abs(layout.strides[axis]);
    const std::int64_t other_stride = std::abs(layout.strides[other]);
    if (stride == 0 || other_stride == 0) continue;
    if (stride != other_stride) return stride < other_stride ? Verdict::inner : Verdict::outer;
    if (layout.shape[axis] < layout.shape[other]) return Verdict::inner;
  }
  return Verdict::undecided;
}

/// NumPy: an axis moves inwards only if every operand that has an opinion agrees.
Verdict numpy_verdict(std::span<const Layout> layouts, std::int64_t axis, std::int64_t other) {
  Verdict verdict = Verdict::undecided;
  for (const Layout& layout : layouts) {
    if (layout.shape[axis] == 1 || layout.shape[other] == 1) continue;
    if (layout.strides[axis] == 0 || layout.strides[other] == 0) continue;
    if (std::abs(layout.strides[axis]) >= std::abs(layout.strides[other])) return Verdict::outer;
    verdict = Verdict::inner;
  }
  return verdict;
}

/// Both libraries insertion-sort from row-major order. The comparison is no strict ordering, so
/// the details matter: PyTorch swaps with a distant axis where NumPy shifts those between.
Dims sorted_order(std::span<const Layout> layouts, Library library) {
  const bool torch = library == Library::torch;
  Dims order = all_axes(layouts.front().rank());
  for (int start = order.size() - 2; start >= 0; --start) {
    int place = start;
    for (int next = start + 1; next < order.size(); ++next) {
      const Verdict verdict =
          (torch ? torch_verdict : numpy_verdict)(layouts, order[place], order[next]);
      if (verdict == Verdict::outer) break;
      if (verdict == Verdict::undecided) continue;
      if (torch) {
        std::swap(order[place], order[next]);
      } else {
        std::rotate(order.begin() + place, order.begin() + place + 1, order.begin() + next + 1);
      }
      place = next;
    }
  }
  return order;
}

/// PyTorch's guess at whether an array, dense or not, was meant to be channels-last.
bool looks_channels_last(const Array& array) {
  if (array.rank() != 4 && array.rank() != 5) return false;
  const auto& [shape, strides, offset] = array.layout;
  if (strides[1] == 0 || element_count(shape) == 0) return false;
  const Dims order = named_order(Order::channels_last, array.rank());
  std::int64_t least = 0;
  for (int place = order.size() - 1; place >= 0; --place) {
    const std::int64_t axis = order[place];
    if (strides[axis] < least || (axis == 0 && least == strides[1])) return false;
    least = strides[axis] * shape[axis];
  }
  return true;
}

}  // namespace

Dims named_order(Order order, int rank) {
  Dims axes = all_axes(rank);
  if (order == Order::column_major) std::ranges::reverse(axes);
  if (order == Order::channels_last) {
    if (rank != 4 && rank != 5) refuse("channels_last: needs 4 or 5 axes, not ", rank);
    std::rotate(axes.begin() + 1, axes.begin() + 2, axes.end());
  }
  return axes;
}

Dims pointwise_order(std::span<const Array> operands, const Dims& shape, Library library) {
  const auto all_dense = [&](Order order) {
    return std::ranges::all_of(operands, [&](const Array& operand) {
      return operand.shape() == shape && is_dense(operand, order);
    });
  };
  if (library == Library::cupy || all_dense(Order::row_major)) return all_axes(shape.size());
  if (library == Library::torch && shape.size() == 4 && all_dense(Order::channels_last)) {
    return named_order(Order::channels_last, 4);
  }
  std::vector<Layout> layouts;
  for (const Array& operand : operands) layouts.push_back(broadcast_to(operand.layout, shape));
  return sorted_order(layouts, library);
}

Dims copy_order(const Array& array, Order order, Library library) {
  if (order != Order::keep) return named_order(order, array.rank());
  if (library == Library::torch) return sorted_order({&array.layout, 1}, library);
  for (const Order named : {Order::row_major, Order::column_major}) {
    if (is_dense(array, named)) return named_order(named, array.rank());
  }
  return axes_by_stride(array.layout.strides);
}

Dims padded_order(const Array& array, Library library) {
  if (library == Library::torch) return joined_order({&array, 1}, library);
  const bool by_column = is_dense(array, Order::column_major) && !is_dense(array, Order::row_major);
  return named_order(by_column ? Order::column_major : Order::row_major, array.rank());
}

Dims joined_order(std::span<const Array> parts, Library library) {
  if (library == Library::numpy) {
    std::vector<Layout> layouts;
    for (const Array& part : parts) layouts.push_back(part.layout);
    return sorted_order(layouts, library);
  }
  const bool last = library == Library::torch && std::ranges::all_of(parts, looks_channels_last);
  return named_order(last ? Order::channels_last : Order::row_major, parts.front().rank());
}

}  // namespace anystride
