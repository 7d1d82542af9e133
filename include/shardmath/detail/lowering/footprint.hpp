// SPDX-License-Identifier: Apache-2.0
// The memory that a strided array takes up.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "shardmath/detail/support/checks.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// In the unit of the strides.
struct Footprint {
  std::int64_t origin = 0;  // from the lowest address to the element at index 0
  std::int64_t size = 0;    // from the lowest address to the end of the highest element
};

// Past kMaxBytes, kOverflow.
inline std::int64_t magnitude(std::int64_t stride) {
  if (stride < -kMaxBytes || stride > kMaxBytes) return kOverflow;
  return stride < 0 ? -stride : stride;
}

// Whether, taken from the shortest stride up, each dim steps over all that the earlier ones span.
inline bool elements_are_distinct(DimsView shape, DimsView strides, std::int64_t element_size) {
  for (std::size_t dim = 0; dim < shape.size(); ++dim) {
    if (shape[dim] == 1) continue;
    std::int64_t inner_span = element_size;
    for (std::size_t other = 0; other < shape.size(); ++other) {
      if (other != dim && shape[other] > 1 &&
          magnitude(strides[other]) <= magnitude(strides[dim])) {
        inner_span += (shape[other] - 1) * magnitude(strides[other]);
      }
    }
    if (magnitude(strides[dim]) < inner_span) return false;
  }
  return true;
}

enum class Access { kRead, kWrite };

// `what` names the buffer in messages. The shape has been checked.
inline Result<Footprint> measure_footprint(DimsView shape, DimsView byte_strides,
                                           std::int64_t element_bytes, Access access,
                                           std::string_view what) {
  if (byte_strides.size() != shape.size()) {
    return invalid(what, " has ", byte_strides.size(), " byte strides for shape ", shape,
                   " of rank ", shape.size());
  }
  if (element_count(shape) == 0) return Footprint{};
  Footprint footprint{0, checked_add(element_bytes, 0)};
  for (std::size_t dim = 0; dim < shape.size(); ++dim) {
    const std::int64_t span = checked_multiply(shape[dim] - 1, magnitude(byte_strides[dim]));
    footprint.size = checked_add(footprint.size, span);
    if (byte_strides[dim] < 0) footprint.origin = checked_add(footprint.origin, span);
  }
  if (footprint.size == kOverflow) {
    return fail(ErrorCode::kLimitExceeded, what, " of shape ", shape, " and byte strides ",
                byte_strides, " spans more than 2^62 bytes");
  }
  if (access == Access::kWrite && !elements_are_distinct(shape, byte_strides, element_bytes)) {
    return invalid(what, " is written to, but with shape ", shape, " and byte strides ",
                   byte_strides, " its elements of ", element_bytes,
                   " bytes overlap or interleave");
  }
  return footprint;
}

inline bool holds_bytes(std::size_t size_bytes, std::int64_t needed_bytes) {
  return size_bytes >= static_cast<std::uint64_t>(needed_bytes);
}

// For a buffer that fails holds_bytes.
SHARDMATH_DETAIL_COLD inline Error short_buffer_error(std::string_view what, std::size_t size_bytes,
                                                      std::int64_t needed_bytes) {
  const bool addressable = holds_bytes(PTRDIFF_MAX, needed_bytes);
  return fail(addressable ? ErrorCode::kBufferMismatch : ErrorCode::kLimitExceeded, what, " has ",
              size_bytes, " bytes but needs ", needed_bytes,
              addressable ? "" : ", which is more than this build can address");
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
