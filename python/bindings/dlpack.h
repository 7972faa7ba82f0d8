#pragma once

#include <cstdint>

// The part of DLPack 1.3's ABI that borrows a tensor's description, from its specification.

namespace anystride::python::dlpack {

inline constexpr std::uint32_t major_version = 1;

enum class DeviceType : std::int32_t {
  none = 0,
  cpu = 1,
  cuda = 2,
  cuda_host = 3,
  rocm = 10,
  rocm_host = 11,
};

enum class TypeCode : std::uint8_t {
  signed_integer = 0,
  unsigned_integer = 1,
  floating = 2,
  bfloat = 4,
  complex = 5,
  boolean = 6,
  float8_e4m3fn = 10,
  float8_e4m3fnuz = 11,
  float8_e5m2 = 12,
  float8_e5m2fnuz = 13,
};

struct Tensor {
  void* data;
  DeviceType device_type;
  std::int32_t device_id;
  std::int32_t rank;
  TypeCode code;
  std::uint8_t bits;
  std::uint16_t lanes;
  std::int64_t* shape;
  std::int64_t* strides;
  std::uint64_t byte_offset;
};

/// A library's `__dlpack_c_exchange_api__`. Functions return nonzero with a Python error set.
struct ExchangeTable {
  std::uint32_t major;
  std::uint32_t minor;
  const ExchangeTable* previous;
  void* allocate;
  void* export_owned;
  void* import_owned;
  int (*borrow)(void* object, Tensor* tensor);
  int (*current_stream)(DeviceType device_type, std::int32_t device_id, void** stream);
};

}  // namespace anystride::python::dlpack
