#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "api/signature.h"
#include "expr/scalar_source.h"
#include "plan/schedule.h"

namespace anystride {

/// A call, worked out as far as it can be without choosing a back end.
/// Memory is numbered: the arguments, then the results, then the temporaries.
struct CallPlan {
  Schedule schedule;
  std::vector<ScalarSource> scalars;
  std::vector<ArrayInfo> results;
  std::vector<int> written_arguments;
  std::vector<int> misalignments;  ///< Of each memory's address, modulo `vector_bytes`.
  int argument_count = 0;

  std::int64_t bytes_moved() const;
  /// "argument 0", "result 1"
  std::string name_of_memory(int memory) const;
};

CallPlan plan_call(const Graph& graph, const Options& options, const Signature& signature,
                   std::span<const Argument> arguments, std::span<const View> outputs);

}  // namespace anystride
