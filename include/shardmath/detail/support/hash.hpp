// SPDX-License-Identifier: Apache-2.0
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "shardmath/detail/support/index_math.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// Mixes integers, enumerators and lists of dims into a hash for in-memory tables. The value may
// change between releases.
class Hasher {
 public:
  template <class T, class = std::enable_if_t<std::is_integral_v<T> || std::is_enum_v<T>>>
  constexpr Hasher& add(T value) {
    constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15U;
    state_ = (state_ + static_cast<std::uint64_t>(value) + 1) * kGoldenRatio;
    state_ ^= state_ >> 29;
    return *this;
  }

  constexpr Hasher& add(DimsView values) {
    for (const std::int64_t value : values) add(value);
    return add(values.size());
  }

  constexpr std::size_t value() const { return static_cast<std::size_t>(state_); }

 private:
  std::uint64_t state_ = 0;
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
