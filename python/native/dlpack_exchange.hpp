// SPDX-License-Identifier: Apache-2.0
// DLPack 1.3's table of C functions, through which PyTorch describes a tensor with no Python call.
// The few fields that are used are declared here, so that the build needs no dlpack.h.
#pragma once

#include <cstddef>
#include <cstdint>

#include "values.hpp"

namespace native::dlpack {

inline constexpr std::int32_t kCpu = 1;

// A DLTensor. It owns nothing, and is valid only until Python code runs again.
struct Tensor {
  std::byte* data;
  std::int32_t device_type;
  std::int32_t device_id;
  std::int32_t rank;
  std::uint32_t dtype;
  const std::int64_t* shape;
  const std::int64_t* element_strides;
  std::uint64_t offset_bytes;
};

// Gives 0, or sets a Python error.
using Describe = int (*)(void* object, Tensor* tensor);

// The start of a DLPackExchangeAPI.
struct Table {
  std::uint32_t major_version;
  std::uint32_t minor_version;
  const void* older_table;
  void (*owning_functions[3])();
  Describe describe;
};

// Null if the type has no such function, as in PyTorch 2.9.
inline Describe describer_of(nb::handle type) {
  constexpr const char* kName = "dlpack_exchange_api";
  const nb::object capsule = nb::getattr(type, "__dlpack_c_exchange_api__", nb::none());
  if (PyCapsule_IsValid(capsule.ptr(), kName) == 0) return nullptr;
  const auto* const table = static_cast<const Table*>(PyCapsule_GetPointer(capsule.ptr(), kName));
  return table->major_version == 1 ? table->describe : nullptr;
}

}  // namespace native::dlpack
