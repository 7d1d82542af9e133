// SPDX-License-Identifier: Apache-2.0
// Where a program's numbered buffers lie in one run.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/values/source_buffers.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// One program serves every page of a request, by moving the start of each buffer: by whole pages,
// and by steps along the paged dim.
struct PageStrides {
  std::int64_t page_bytes = 0;
  std::int64_t step_bytes = 0;
};

struct PageShift {
  const PageStrides* strides = nullptr;  // by buffer; null for no shift
  std::int64_t pages = 0;
  std::int64_t steps = 0;

  std::int64_t bytes(std::size_t buffer) const {
    if (strides == nullptr) return 0;
    return pages * strides[buffer].page_bytes + steps * strides[buffer].step_bytes;
  }
};

// The caller has checked the buffers' sizes.
struct Binding {
  SourceBuffers sources;
  Span<Bytes> targets;
  // Where the program's buffer 0 is in each list, which may hold those of many tensors.
  std::size_t first_source = 0;
  std::size_t first_target = 0;
  PageShift source_shift = {};
  PageShift target_shift = {};

  const std::byte* source(std::size_t buffer) const {
    return sources[first_source + buffer].data() + source_shift.bytes(buffer);
  }
  std::byte* target(std::size_t buffer) const {
    return targets[first_target + buffer].data() + target_shift.bytes(buffer);
  }
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
