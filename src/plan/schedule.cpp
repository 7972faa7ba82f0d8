#include "plan/schedule.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "expr/loop_builder.h"
#include "layout/overlap.h"

namespace anystride {
namespace {

// Joining loops that share no load saves only a launch, which is not worth a large kernel.
constexpr std::size_t max_unrelated_accesses = 16;

/// Which elements an access reads, in a form that does not depend on the loop's axes.
Access canonical(Access access) {
  Layout* const layout = &access.layout;
  coalesce({&layout, 1});
  return access;
}

/// Slots of loads in `a` and `b` that read the same elements, each once.
std::optional<std::pair<int, int>> shared_load(const Loop& a, const Loop& b) {
  for (int i = 0; i < std::ssize(a.loads); ++i) {
    if (std::ranges::contains(a.loads[i].layout.strides, 0)) continue;
    for (int j = 0; j < std::ssize(b.loads); ++j) {
      if (a.loads[i].memory != b.loads[j].memory) continue;
      if (canonical(a.loads[i]) == canonical(b.loads[j])) return std::pair(i, j);
    }
  }
  return std::nullopt;
}

/// Makes the loop walk one of its loads in memory order.
void follow_load(Loop& loop, int slot) {
  std::vector<Layout*> layouts = layouts_of(loop);
  std::swap(layouts[0], layouts[loop.stores.size() + slot]);
  coalesce(layouts);
}

/// Splits axes of two loops of one size until their shapes agree, if they can.
bool match_shapes(Loop& a, Loop& b) {
  for (int axis = 0; a.shape() != b.shape(); ++axis) {
    Loop& longer = a.shape()[axis] > b.shape()[axis] ? a : b;
    const std::int64_t most = longer.shape()[axis];
    const std::int64_t least = std::min(a.shape()[axis], b.shape()[axis]);
    if (most == least) continue;
    if (most % least != 0 || longer.shape().size() == max_rank) return false;
    for (Layout* layout : layouts_of(longer)) *layout = unmerged(*layout, axis, most / least);
  }
  return true;
}

/// Any pairing of two loops' indices is right. The best is that in which they share loads.
std::optional<Loop> joined(Loop a, Loop b) {
  if (const auto shared = shared_load(a, b)) {
    follow_load(a, shared->first);
    follow_load(b, shared->second);
  } else if (a.loads.size() + a.stores.size() + b.loads.size() + b.stores.size() >
             max_unrelated_accesses) {
    return std::nullopt;
  }
  if (!match_shapes(a, b)) return std::nullopt;
  LoopBuilder builder;
  builder.append(a);
  builder.append(b);
  return builder.finish();
}

/// Whether `writer` may overwrite an element of `load` before it is read.
bool clobbers(const Loop& writer, const Access& load, bool is_own_load) {
  return std::ranges::any_of(writer.stores, [&](const Access& store) {
    if (store.memory != load.memory) return false;
    const int size = size_of(load.dtype);
    if (is_own_load && store.layout == load.layout && size_of(store.dtype) == size) return false;
    return may_overlap(store.layout, size_of(store.dtype), load.layout, size);
  });
}

bool clobbers_itself(const Loop& loop) {
  return std::ranges::any_of(loop.loads,
                             [&](const Access& load) { return clobbers(loop, load, true); });
}

std::vector<Loop> join(std::vector<Loop> pieces) {
  constexpr int lookback = 16;  // Keeps planning linear in the number of pieces.
  std::vector<Loop> loops;
  for (Loop& piece : pieces) {
    const auto absorbs = [&](Loop& loop) {
      if (element_count(loop.shape()) != element_count(piece.shape())) return false;
      std::optional<Loop> both = joined(loop, piece);
      // Apart, the two might run in an order that needs no temporary.
      if (!both || (clobbers_itself(*both) && !clobbers_itself(loop))) return false;
      loop = std::move(*both);
      return true;
    };
    const auto recent = std::min<std::ptrdiff_t>(std::ssize(loops), lookback);
    if (std::none_of(loops.rbegin(), loops.rbegin() + recent, absorbs)) {
      loops.push_back(std::move(piece));
    }
  }
  return loops;
}

/// Points `load` at a new temporary, and gives the loop that fills it.
Loop stage(Access& load, int memory, std::vector<std::int64_t>& temporaries) {
  const Dims shape = load.layout.shape;
  Access source = load;
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (source.layout.strides[axis] == 0) source.layout.shape[axis] = 1;
  }
  const int size = size_of(load.dtype);
  const Layout dense = row_major_layout(source.layout.shape, size);
  load = {memory, load.dtype, broadcast_to(dense, shape)};
  temporaries.push_back(span_of(dense, size).size());

  LoopBuilder builder;
  builder.store({memory, load.dtype, dense}, builder.load(source));
  return builder.finish();
}

}  // namespace

Schedule make_schedule(std::vector<Loop> pieces, int first_temporary) {
  std::vector<Loop> waiting = join(std::move(pieces));
  Schedule schedule;
  while (!waiting.empty()) {
    const auto harms_no_other = [&](const Loop& writer) {
      return std::ranges::none_of(waiting, [&](const Loop& reader) {
        return &reader != &writer && std::ranges::any_of(reader.loads, [&](const Access& load) {
          return clobbers(writer, load, false);
        });
      });
    };
    auto next = std::ranges::find_if(waiting, harms_no_other);
    if (next == waiting.end()) next = waiting.begin();
    for (Loop& reader : waiting) {
      for (Access& load : reader.loads) {
        if (!clobbers(*next, load, &reader == &*next)) continue;
        const int memory = first_temporary + static_cast<int>(schedule.temporaries.size());
        schedule.loops.push_back(stage(load, memory, schedule.temporaries));
      }
    }
    coalesce(layouts_of(*next));
    schedule.loops.push_back(std::move(*next));
    waiting.erase(next);
  }
  return schedule;
}

std::int64_t bytes_moved(const Loop& loop) {
  std::int64_t bytes = 0;
  for (const auto* accesses : {&loop.loads, &loop.stores}) {
    for (const Access& access : *accesses) {
      if (access.memory != no_memory) bytes += distinct_bytes(access.layout, size_of(access.dtype));
    }
  }
  return bytes;
}

}  // namespace anystride
