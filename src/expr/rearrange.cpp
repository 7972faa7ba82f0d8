#include "expr/rearrange.h"

#include <algorithm>
#include <vector>

#include "expr/result_layout.h"
#include "expr/views.h"
#include "layout/text.h"

namespace anystride {
namespace {

using Integers = std::span<const std::int64_t>;

Array part_of(const Array& x, int axis, std::int64_t start, std::int64_t count) {
  return x.with(sliced(x.layout, axis, start, count));
}

Array cat(Heap& heap, std::span<const Array> inputs, std::int64_t named_axis, Library library) {
  DType dtype = inputs.front().dtype;
  std::vector<Array> parts;
  for (const Array& input : inputs) {
    dtype = promote(dtype, input.dtype, library);
    // PyTorch lets an empty vector stand beside any shape, as key-value caches do at first.
    if (library != Library::torch || input.shape() != Dims{0}) parts.push_back(input);
  }
  if (parts.empty()) parts.push_back(inputs.front());

  const int axis = checked_axis(named_axis, parts.front().rank());
  Dims shape = parts.front().shape();
  std::int64_t total = 0;
  for (const Array& part : parts) {
    shape[axis] = part.shape()[axis];
    if (part.shape() != shape) {
      refuse("shapes ", parts.front().shape(), " and ", part.shape(), " differ off axis ", axis);
    }
    total = checked_add(total, shape[axis]);
  }
  shape[axis] = total;

  const Array result = heap.allocate(dtype, shape, joined_order(parts, library));
  std::int64_t start = 0;
  for (const Array& part : parts) {
    heap.copy(part_of(result, axis, start, part.shape()[axis]), part);
    start += part.shape()[axis];
  }
  return result;
}

Array flip(Heap& heap, const Array& x, Integers axes, Library library) {
  Array reversed = x;
  Dims seen;
  for (const std::int64_t named : axes) {
    const int axis = checked_axis(named, std::max(x.rank(), 1));
    if (std::ranges::contains(seen, axis)) refuse("axis ", axis, " is named twice");
    seen.push_back(axis);
    if (x.rank() == 0) continue;
    reversed.layout = sliced(reversed.layout, axis, x.shape()[axis] - 1, x.shape()[axis], -1);
  }
  return heap.clone(reversed, x.dtype, copy_order(x, Order::keep, library));
}

Array roll(Heap& heap, const Array& x, int axis, std::int64_t shift, Library library) {
  const Dims order = library == Library::torch ? joined_order({&x, 1}, library)
                                               : copy_order(x, Order::keep, library);
  const Array result = heap.allocate(x.dtype, x.shape(), order);
  const std::int64_t extent = x.shape()[axis];
  const std::int64_t wrapped = extent > 0 ? floor_mod(shift, extent) : 0;
  heap.copy(part_of(result, axis, 0, wrapped), part_of(x, axis, extent - wrapped, wrapped));
  heap.copy(part_of(result, axis, wrapped, extent - wrapped),
            part_of(x, axis, 0, extent - wrapped));
  return result;
}

Array pad(Heap& heap, const Array& x, const Array& value, Integers pads, Library library) {
  const int count = static_cast<int>(pads.size()) / 2;
  if (pads.size() % 2 != 0 || count > x.rank()) {
    refuse(pads.size(), " pads do not come in pairs for the axes of shape ", x.shape());
  }
  if (value.rank() != 0) refuse("the value has shape ", value.shape(), ", and must be one number");
  Array kept = x;  // Negative pads crop.
  Dims shape = x.shape();
  Dims starts = Dims::filled(x.rank(), 0);
  for (std::size_t pair = 0; pair < pads.size(); pair += 2) {
    const int axis = x.rank() - 1 - static_cast<int>(pair / 2);
    const std::int64_t before = std::min<std::int64_t>(pads[pair], 0);
    const std::int64_t after = std::min<std::int64_t>(pads[pair + 1], 0);
    const std::int64_t left = checked_add(shape[axis] + before, after);
    if (left < 0) refuse("the pads crop more than axis ", axis, " of shape ", x.shape(), " has");
    kept = part_of(kept, axis, -before, left);
    starts[axis] = pads[pair] - before;
    shape[axis] = checked_add(checked_add(shape[axis], pads[pair]), pads[pair + 1]);
  }
  const bool only_crops = std::ranges::all_of(pads, [](std::int64_t each) { return each <= 0; });
  if (only_crops && library == Library::torch) {
    return heap.clone(kept, x.dtype, copy_order(kept, Order::keep, library));
  }
  const Array result = heap.allocate(x.dtype, shape, padded_order(x, library));
  Array interior = result;
  for (int axis = 0; axis < x.rank(); ++axis) {
    interior = part_of(interior, axis, starts[axis], kept.shape()[axis]);
  }
  heap.copy(result, value);
  heap.copy(interior, kept);
  return result;
}

/// Splits `axis` of `target` in two, and repeats `source` along the outer or the inner half.
void repeat_along(Array& target, Array& source, int axis, std::int64_t count, bool interleave) {
  if (count == 1) return;
  const std::int64_t extent = source.shape()[axis];
  if (extent == 1) {
    source.layout.shape[axis] = count;
    source.layout.strides[axis] = 0;
    return;
  }
  target.layout = unmerged(target.layout, axis, interleave ? count : extent);
  source.layout.shape.insert(interleave ? axis + 1 : axis, count);
  source.layout.strides.insert(interleave ? axis + 1 : axis, 0);
}

Array repeat(Heap& heap, const Array& x, Integers counts, bool interleave) {
  Dims shape = checked_shape(counts);
  if (shape.size() < x.rank()) refuse(shape, " has fewer counts than shape ", x.shape(), " axes");
  Array source = x;
  while (source.rank() < shape.size()) {
    source.layout.shape.insert(0, 1);
    source.layout.strides.insert(0, 0);
  }
  for (int axis = 0; axis < shape.size(); ++axis) {
    shape[axis] = checked_mul(shape[axis], source.shape()[axis]);
  }
  const Array result = heap.allocate(x.dtype, shape, all_axes(shape.size()));
  if (element_count(shape) == 0) return result;
  Array target = result;
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    repeat_along(target, source, axis, counts[axis], interleave);
  }
  heap.copy(target, source);
  return result;
}

Array pixel_shuffle(Heap& heap, const Array& x, std::int64_t factor, bool inverse,
                    Library library) {
  const int channels = x.rank() - 3;
  if (channels < 0 || factor < 1) refuse("cannot take shape ", x.shape(), " by ", factor);
  const std::int64_t area = checked_mul(factor, factor);
  Dims shape = x.shape();
  for (int axis = channels; axis < x.rank(); ++axis) {
    const std::int64_t by = axis == channels ? area : factor;
    if ((axis == channels) == inverse) {
      shape[axis] = checked_mul(shape[axis], by);
    } else if (shape[axis] % by == 0) {
      shape[axis] /= by;
    } else {
      refuse("axis ", axis, " of shape ", x.shape(), " is not a multiple of ", by);
    }
  }
  const Array result = heap.allocate(x.dtype, shape, joined_order({&x, 1}, library));

  // deep[c, i, j, h, w] is wide[c, h, i, w, j].
  Array deep = inverse ? result : x;
  Array wide = inverse ? x : result;
  deep.layout = unmerged(unmerged(deep.layout, channels, area), channels + 1, factor);
  wide.layout = unmerged(unmerged(wide.layout, channels + 2, factor), channels + 1, factor);
  Dims order = all_axes(channels + 1);
  for (const int axis : {2, 4, 1, 3}) order.push_back(channels + axis);
  wide.layout = permuted(wide.layout, order);
  heap.copy(inverse ? deep : wide, inverse ? wide : deep);
  return result;
}

}  // namespace

Array rearrange(Heap& heap, const Node& node, std::span<const Array> inputs,
                const Options& options) {
  const std::vector<std::int64_t>& n = node.integers;
  const Array& x = inputs.front();
  switch (node.kind) {
    case NodeKind::cat:
      return cat(heap, inputs, n.at(0), options.library);
    case NodeKind::flip:
      return flip(heap, x, n, options.library);
    case NodeKind::roll:
      return roll(heap, x, checked_axis(n.at(0), x.rank()), n.at(1), options.library);
    case NodeKind::pad:
      return pad(heap, x, inputs.back(), n, options.library);
    case NodeKind::repeat:
      return repeat(heap, x, n, false);
    case NodeKind::repeat_interleave: {
      Dims counts = Dims::filled(x.rank(), 1);
      counts[checked_axis(n.at(0), x.rank())] = n.at(1);
      return repeat(heap, x, counts, true);
    }
    default:
      return pixel_shuffle(heap, x, n.at(0), node.kind == NodeKind::pixel_unshuffle,
                           options.library);
  }
}

}  // namespace anystride
