// SPDX-License-Identifier: Apache-2.0
// Integer helpers that also compile in device code, where the overflow builtins do not work.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/core/limits.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

template <class T>
SHARDMATH_HOST_DEVICE constexpr T smaller(T a, T b) {
  return b < a ? b : a;
}

template <class T>
SHARDMATH_HOST_DEVICE constexpr T larger(T a, T b) {
  return a < b ? b : a;
}

// For dividend >= 0 and divisor > 0. Cannot overflow.
SHARDMATH_HOST_DEVICE constexpr std::int64_t ceil_div(std::int64_t dividend, std::int64_t divisor) {
  return dividend / divisor + (dividend % divisor != 0 ? 1 : 0);
}

SHARDMATH_HOST_DEVICE constexpr std::int64_t round_up(std::int64_t value, std::int64_t multiple) {
  return ceil_div(value, multiple) * multiple;
}

SHARDMATH_HOST_DEVICE constexpr std::size_t to_size(std::int64_t value) {
  return static_cast<std::size_t>(value);
}

SHARDMATH_HOST_DEVICE constexpr std::int64_t to_int64(std::size_t value) {
  return static_cast<std::int64_t>(value);
}

// The checked operations give this for a negative operand or a result past kMaxBytes. It is
// itself negative, so a chain of them needs one test, at the end.
inline constexpr std::int64_t kOverflow = -1;

SHARDMATH_HOST_DEVICE constexpr std::int64_t checked_add(std::int64_t a, std::int64_t b) {
  return a < 0 || b < 0 || a > kMaxBytes - b ? kOverflow : a + b;
}

SHARDMATH_HOST_DEVICE constexpr std::int64_t checked_multiply(std::int64_t a, std::int64_t b) {
  if (a < 0 || b < 0) return kOverflow;
  const bool both_fit_31_bits = ((a | b) >> 31) == 0;
  return both_fit_31_bits || b == 0 || a <= kMaxBytes / b ? a * b : kOverflow;
}

// Stops at kMaxBytes. For totals, which replicas can take past what any one buffer holds.
SHARDMATH_HOST_DEVICE constexpr std::int64_t saturating_add(std::int64_t total, std::int64_t more) {
  return total + smaller(more, kMaxBytes - total);
}

// For numbers that are not negative. Stops at `most`.
SHARDMATH_HOST_DEVICE constexpr std::int64_t saturating_multiply(std::int64_t a, std::int64_t b,
                                                                 std::int64_t most = kMaxBytes) {
  const std::int64_t product = checked_multiply(a, b);
  return product == kOverflow ? most : smaller(product, most);
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
