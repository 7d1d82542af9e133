// SPDX-License-Identifier: Apache-2.0
#pragma once

#include <cstdint>

#include "shardmath/values/bytes.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// Bytes remember the format that they came with, and whether they are read-only, so that a run can
// refuse a plan that was not told. The lowest bit of the marks says the latter.
struct BytesAccess {
  template <class Byte>
  static bool has_marks(const BasicBytes<Byte>& bytes) {
    return bytes.marks_ != 0;
  }
  // In one test, which a small run makes for each buffer.
  static bool has_size_and_no_marks(ConstBytes bytes, std::uint64_t size_bytes) {
    return ((bytes.size_ ^ size_bytes) | bytes.marks_) == 0;
  }
  static bool is_read_only(ConstBytes bytes) { return (bytes.marks_ & 1U) != 0; }
  // True too if they came with no format.
  static bool has_format(ConstBytes bytes, std::uint64_t format_hash) {
    return bytes.marks_ <= 1 || (bytes.marks_ | 1U) == (format_hash | 3U);
  }

  static void mark_read_only(Bytes& bytes) { bytes.marks_ |= 1U; }
  static void mark_format(Bytes& bytes, std::uint64_t format_hash) {
    bytes.marks_ |= (format_hash | 3U) - 1;
  }
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
