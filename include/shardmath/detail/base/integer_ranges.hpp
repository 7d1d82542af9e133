// SPDX-License-Identifier: Apache-2.0
// What the public lists of integers share.
#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>

#include "shardmath/core/limits.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// The last value of a list that was given more than it can hold. It is negative, so no check of a
// shape or a box lets it pass.
inline constexpr std::int64_t kTooManyDims = INT64_MIN + 17;

// The origin of a tensor of any rank.
inline constexpr std::int64_t kOrigin[kMaxRank] = {};

// Text and truth values are never meant as numbers.
template <class T>
inline constexpr bool kIsInteger = std::is_integral_v<T> && sizeof(T) <= sizeof(std::int64_t) &&
                                   !std::is_same_v<T, bool> && !std::is_same_v<T, char> &&
                                   !std::is_same_v<T, wchar_t>;

template <class Range, class = void>
inline constexpr bool kIsIntegerRange =
    std::is_array_v<Range>&& kIsInteger<std::remove_cv_t<std::remove_extent_t<Range>>>;
template <class Range>
inline constexpr bool
    kIsIntegerRange<Range, std::void_t<decltype(*std::declval<const Range&>().begin())>> =
        kIsInteger<std::decay_t<decltype(*std::declval<const Range&>().begin())>>;

}  // namespace detail
SHARDMATH_NAMESPACE_END
