#pragma once

#include <cstdint>

// How the bridge, which is built against the user's PyTorch, reaches the engine in the loaded
// `_core` module. Only plain structs and C strings cross, so the two may come from different
// compilers, and there is one kernel cache. Nothing here needs the GIL.

namespace anystride::engine {

inline constexpr int on_cpu = -1;

struct Operand {
  void* data = nullptr;
  int dtype = 0;  ///< From `Table::dtype_named`.
  int rank = 0;
  const std::int64_t* shape = nullptr;
  const std::int64_t* byte_strides = nullptr;
  bool is_number = false;  ///< If so, only `number` counts.
  double number = 0;
};

struct Request {
  /// A row of the op table, or "copy", "cat" [axis] or "roll" [shift, axis, ...].
  const char* op;
  const std::int64_t* integers;
  int integer_count;
  const Operand* operands;  ///< The output, then the inputs.
  int operand_count;
  int device;  ///< A GPU's index, or `on_cpu`.
  bool is_rocm;
  void* stream;
};

enum class Status : int {
  done,
  refused,  ///< Nothing was written.
  failed,   ///< The compiler or the driver did.
};

struct Table {
  int (*dtype_named)(const char* name);
  Status (*run)(const Request* request);
  /// Why this thread's last request failed.
  const char* (*last_error)();
};

}  // namespace anystride::engine
