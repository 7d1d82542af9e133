// SPDX-License-Identifier: Apache-2.0
// Defines what values/ declares.
#pragma once

#include <cstdint>
#include <string>

#include "shardmath/detail/support/errors.hpp"
#include "shardmath/values/buffer_format.hpp"
#include "shardmath/values/to_string.hpp"

SHARDMATH_NAMESPACE_BEGIN

SHARDMATH_DETAIL_COLD SHARDMATH_DETAIL_API std::string to_string(DimsView dims) {
  if (detail::has_too_many_dims(dims)) return "[too many dims]";
  std::string text = "[";
  for (const std::int64_t value : dims) {
    if (text.size() > 1) text += ",";
    detail::append_signed(text, value);
  }
  text += "]";
  return text;
}

SHARDMATH_DETAIL_COLD SHARDMATH_DETAIL_API std::string to_string(BoxView box) {
  std::string text;
  for (std::size_t dim = 0; dim < box.rank(); ++dim) {
    if (box.offset.size() != box.rank() ||
        detail::checked_add(box.offset[dim], box.extent[dim]) == detail::kOverflow) {
      return detail::concat("offset ", box.offset, " and extent ", box.extent);
    }
    text += detail::concat(dim > 0 ? "x[" : "[", box.offset[dim], ",", box.end(dim), ")");
  }
  return box.rank() == 0 ? "[]" : text;
}

SHARDMATH_DETAIL_API const char* to_string(ErrorCode code) {
  static constexpr const char* kNames[] = {
      "invalid_argument", "parse",       "limit_exceeded",   "gap",    "overlap",
      "buffer_mismatch",  "unsupported", "replica_mismatch", "device", "cancelled"};
  return detail::name_among(kNames, code);
}

SHARDMATH_DETAIL_API std::string to_string(const Error& error) {
  return detail::concat(to_string(error.code()), ": ", error.message());
}

SHARDMATH_DETAIL_NOINLINE SHARDMATH_DETAIL_API bool operator==(const BufferFormat& a,
                                                               const BufferFormat& b) {
  return a.byte_strides == b.byte_strides && a.minor_to_major == b.minor_to_major &&
         a.one_element_per_byte == b.one_element_per_byte && a.tiles == b.tiles &&
         a.tail_multiple == b.tail_multiple && a.paging == b.paging;
}

SHARDMATH_NAMESPACE_END
