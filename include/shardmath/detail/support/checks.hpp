// SPDX-License-Identifier: Apache-2.0
// The checks that every entry point makes of a shape, a box, an element size or an enum.
#pragma once

#include <cstdint>
#include <string_view>

#include "shardmath/detail/support/errors.hpp"
#include "shardmath/values/element.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

SHARDMATH_DETAIL_COLD inline Error too_many_dims_error(std::string_view what) {
  return fail(ErrorCode::kLimitExceeded, what, " has more dims than the limit of ", kMaxRank);
}

// `what` names the shape in the message. Zero extents count as 1 against the limit, so that no
// product of some of the extents can overflow either.
inline Result<void> check_shape(DimsView shape, std::string_view what = "shape") {
  if (shape.size() > kMaxRank) {
    return fail(ErrorCode::kLimitExceeded, what, " has rank ", shape.size(), "; the limit is ",
                kMaxRank);
  }
  if (has_too_many_dims(shape)) return too_many_dims_error(what);
  std::int64_t count = 1;
  for (const std::int64_t extent : shape) {
    if (extent < 0) return invalid(what, " ", shape, " has the negative extent ", extent);
    count = checked_multiply(count, larger<std::int64_t>(extent, 1));
  }
  if (count == kOverflow) {
    return fail(ErrorCode::kLimitExceeded, what, " ", shape, " has more than 2^62 elements");
  }
  return {};
}

inline bool lies_within(BoxView box, DimsView shape) {
  if (box.offset.size() != shape.size() || box.extent.size() != shape.size()) return false;
  for (std::size_t dim = 0; dim < shape.size(); ++dim) {
    const std::int64_t end = checked_add(box.offset[dim], box.extent[dim]);
    if (end == kOverflow || end > shape[dim]) return false;
  }
  return true;
}

// For a box that fails lies_within.
SHARDMATH_DETAIL_COLD inline Error outside_error(std::string_view what, BoxView box,
                                                 DimsView shape) {
  if (has_too_many_dims(box.offset) || has_too_many_dims(box.extent)) {
    return too_many_dims_error(what);
  }
  return invalid(what, " with offset ", box.offset, " and extent ", box.extent,
                 " does not lie within shape ", shape);
}

inline Result<void> check_element(Element element) {
  const std::int64_t size = element.size();
  if (element.is_packed() ? size == 1 || size == 2 || size == 4 : size > 0) return {};
  return invalid("an element of ", size, element.is_packed() ? " bits" : " bytes",
                 " is not supported: use 1, 2 or 4 bits, or a positive number of whole bytes");
}

// For an enum that counts from 0 to `last`. Bindings make such values by a cast from an integer.
template <class Enum>
Result<void> check_enum(const char* type, Enum value, Enum last) {
  if (value >= Enum{} && value <= last) return {};
  return invalid(static_cast<int>(value), " is not a value of ", type);
}

inline Result<void> check_shard_count(std::int64_t count) {
  if (count <= kMaxShards) return {};
  return fail(ErrorCode::kLimitExceeded, count, " shards are more than the limit of ", kMaxShards);
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
