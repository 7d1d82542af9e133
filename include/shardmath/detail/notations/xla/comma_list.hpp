// SPDX-License-Identifier: Apache-2.0
// A list of integers as XLA prints it, without brackets.
#pragma once

#include <cstdint>
#include <string>

#include "shardmath/detail/support/text.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

inline std::string between_commas(Span<std::int64_t> values) {
  std::string text;
  for (const std::int64_t value : values) {
    if (!text.empty()) text += ',';
    text += std::to_string(value);
  }
  return text;
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
