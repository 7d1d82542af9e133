// SPDX-License-Identifier: Apache-2.0
// Fills buffers with noise, and compares them.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "shardmath/detail/testing/support.hpp"
#include "shardmath/testing/checks.hpp"
#include "shardmath/testing/random_buffers.hpp"
#include "shardmath/testing/reference.hpp"
#include "shardmath/testing/reference_conversion.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace testing {

SHARDMATH_DETAIL_KIT_API Buffers random_shard_buffers(Choices& choices, const Layout& layout,
                                                      Element element,
                                                      const ShardFormats& formats) {
  Buffers buffers;
  for (std::size_t shard = 0; shard < layout.shards().size(); ++shard) {
    buffers.push_back(choices.noise(reference_shard_bytes(layout, element, shard, formats)));
  }
  return buffers;
}

SHARDMATH_DETAIL_KIT_API std::vector<Bytes> views_of(Buffers& buffers) {
  return {buffers.begin(), buffers.end()};
}

SHARDMATH_DETAIL_KIT_API void remove_nans(DType type, Bytes buffer) {
  const int bits_below = detail::naive::width_bits(type) - 8;
  for (std::size_t i = 0; i < buffer.size() && bits_below >= 0; ++i) {
    const auto lead = static_cast<std::uint64_t>(buffer.data()[i]);
    if (is_nan(type, lead << bits_below | detail::naive::low_bits(UINT64_MAX, bits_below))) {
      buffer.data()[i] &= ~std::byte{0x40};
    }
  }
}

SHARDMATH_DETAIL_KIT_API Result<void> check_same_bytes(std::string_view what, ConstBytes actual,
                                                       ConstBytes expected) {
  if (actual.size() != expected.size()) {
    return detail::fail(ErrorCode::kBufferMismatch, what, " has ", actual.size(), " bytes, not ",
                        expected.size());
  }
  const std::byte* const end = actual.data() + actual.size();
  const auto [wrong, right] = std::mismatch(actual.data(), end, expected.data());
  if (wrong == end) return {};
  return detail::fail(ErrorCode::kBufferMismatch, "byte ", wrong - actual.data(), " of ",
                      actual.size(), " in ", what, " is ", static_cast<int>(*wrong), ", not ",
                      static_cast<int>(*right));
}

}  // namespace testing
SHARDMATH_NAMESPACE_END
