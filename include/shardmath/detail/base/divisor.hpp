// SPDX-License-Identifier: Apache-2.0
// Division by a value that is known early, as a multiplication and a shift.
#pragma once

#include <cstdint>

#include "shardmath/core/config.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// The high half of the 128-bit product, from 32-bit halves.
constexpr std::uint64_t multiply_high_portable(std::uint64_t a, std::uint64_t b) {
  constexpr std::uint64_t kLow = 0xffffffffU;
  const std::uint64_t low = (a & kLow) * (b & kLow);
  const std::uint64_t first_cross = (a >> 32) * (b & kLow) + (low >> 32);
  const std::uint64_t second_cross = (a & kLow) * (b >> 32) + (first_cross & kLow);
  return (a >> 32) * (b >> 32) + (first_cross >> 32) + (second_cross >> 32);
}

constexpr std::uint64_t multiply_high(std::uint64_t a, std::uint64_t b) {
#ifdef __SIZEOF_INT128__
  return static_cast<std::uint64_t>((static_cast<__uint128_t>(a) * b) >> 64);
#else
  return multiply_high_portable(a, b);
#endif
}

// Granlund and Montgomery's method. With 2^bits the first power of two from the divisor up, the
// reciprocal 2^(64 + bits) / divisor is rounded up to 65 bits, of which the top one is implied.
class Divisor {
 public:
  // For 1 <= value <= 2^63.
  constexpr explicit Divisor(std::uint64_t value = 1) : value_(value) {
    while ((std::uint64_t{1} << bits_) < value) ++bits_;
    std::uint64_t remainder = (std::uint64_t{1} << bits_) - value;
    for (int bit = 0; bit < 64; ++bit) {
      remainder *= 2;
      reciprocal_ = reciprocal_ * 2 + (remainder >= value ? 1 : 0);
      if (remainder >= value) remainder -= value;
    }
    ++reciprocal_;
  }

  constexpr std::uint64_t value() const { return value_; }

  // Exact for every dividend.
  constexpr std::uint64_t divide(std::uint64_t dividend) const {
    if (bits_ == 0) return dividend;
    const std::uint64_t high = multiply_high(reciprocal_, dividend);
    return (high + ((dividend - high) >> 1)) >> (bits_ - 1);
  }

  // Quicker, for a dividend below 2^63: the sum then cannot overflow.
  constexpr std::uint64_t divide_63_bits(std::uint64_t dividend) const {
    return (multiply_high(reciprocal_, dividend) + dividend) >> bits_;
  }

 private:
  std::uint64_t value_;
  std::uint64_t reciprocal_ = 0;
  int bits_ = 0;
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
