#include "expr/heap.h"

#include <utility>

#include "layout/text.h"

namespace anystride {

int Heap::add(Buffer buffer) {
  buffers.push_back(std::move(buffer));
  return static_cast<int>(buffers.size()) - 1;
}

Array Heap::allocate(DType dtype, const Dims& shape, const Dims& order) {
  const Layout layout = dense_layout(shape, order, size_of(dtype));
  check_addressable(layout, size_of(dtype));
  return {add({}), dtype, layout};
}

void Heap::compute(const Array& target, std::optional<Op> op, DType common,
                   std::span<const Array> operands) {
  if (element_count(target.shape()) == 0) return;
  const int number = static_cast<int>(writes.size());
  if (number == max_writes) refuse("the function is past the limit of ", max_writes, " ops");

  Write write{target, op, common, {std::from_range, operands}, number};
  std::vector<Layout*> layouts{&write.target.layout};
  for (Array& operand : write.operands) {
    operand.layout = broadcast_to(operand.layout, target.shape());
    layouts.push_back(&operand.layout);
  }
  coalesce(layouts);
  buffers[target.buffer].writes.push_back(number);
  writes.push_back(std::move(write));
}

Array Heap::clone(const Array& source, DType dtype, const Dims& order) {
  const Array result = allocate(dtype, source.shape(), order);
  copy(result, source);
  return result;
}

}  // namespace anystride
