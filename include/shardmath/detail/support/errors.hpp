// SPDX-License-Identifier: Apache-2.0
// Makes an Error from the parts of its message.
#pragma once

#include <initializer_list>

#include "shardmath/detail/support/text.hpp"
#include "shardmath/values/result.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

SHARDMATH_DETAIL_COLD SHARDMATH_DETAIL_NOINLINE inline Error error_from_parts(
    ErrorCode code, std::initializer_list<TextPart> parts) {
  return {code, join_parts(parts)};
}

// An Error whose message is concat(parts...).
template <class... Parts>
// NOLINTNEXTLINE(performance-unnecessary-value-param)
SHARDMATH_DETAIL_COLD SHARDMATH_DETAIL_NOINLINE Error fail(ErrorCode code, Parts... parts) {
  return error_from_parts(code, {TextPart(parts)...});
}

template <class... Parts>
// NOLINTNEXTLINE(performance-unnecessary-value-param)
SHARDMATH_DETAIL_COLD SHARDMATH_DETAIL_NOINLINE Error invalid(Parts... parts) {
  return error_from_parts(ErrorCode::kInvalidArgument, {TextPart(parts)...});
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
