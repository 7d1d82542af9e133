// SPDX-License-Identifier: Apache-2.0
// XLA's TransposePlan, for ctypes. It is a library of its own, so that XLA's symbols meet no other
// peer's.
#if __has_include("xla/pjrt/transpose.h")

#include <cstddef>
#include <cstdint>
#include <numeric>
#include <vector>

#include "xla/pjrt/transpose.h"

// From a strided array to a dense one, whose elements may be packed in 4 bits. Null on failure.
extern "C" xla::TransposePlan* plan(std::size_t element_bytes, std::size_t rank,
                                    const std::int64_t* dims, const std::int64_t* strides_bytes,
                                    bool packs) {
  std::vector<std::int64_t> identity(rank);
  std::iota(identity.begin(), identity.end(), 0);
  xla::TransposePlan::Options options;
  options.elem_size_in_bytes = element_bytes;
  options.dims = {dims, rank};
  options.permutation = identity;
  options.input_striding = xla::TransposePlan::Striding{{strides_bytes, rank}};
  if (packs) {
    options.transformation = xla::TransposePlan::Transformation::kPackSubbyte;
    options.dest_bits_per_element = 4;
  }
  auto created = xla::TransposePlan::Create(options);
  return created.ok() ? created->release() : nullptr;
}

extern "C" void run(const xla::TransposePlan* transpose, const void* source, void* target) {
  transpose->Execute(source, target);
}

#endif
