// SPDX-License-Identifier: Apache-2.0
// Small draws that several generators share. Tests may include it: all of it is inline.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <vector>

#include "shardmath/detail/testing/support.hpp"
#include "shardmath/testing/choices.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace testing {
namespace detail {

// `count` factors whose product is at most `most`. None is tied to an extent, so cuts are often
// uneven and often leave a part empty.
inline std::vector<std::int64_t> random_factors(Choices& choices, std::size_t count,
                                                std::int64_t most) {
  std::vector<std::int64_t> factors(count, 1);
  const std::size_t first = count > 1 ? choices.index(count) : 0;
  for (std::size_t i = 0; i < count; ++i) {
    const bool leaves_room = i + 1 < count && choices.chance(70);
    const std::int64_t highest = leaves_room ? smaller<std::int64_t>(most, 3) : most;
    most /= factors[(first + i) % count] = choices.size(1, highest);
  }
  return factors;
}

// A divisor of `value`, which is positive, from 1 to `most`.
inline std::int64_t random_divisor(Choices& choices, std::int64_t value, std::int64_t most) {
  std::vector<std::int64_t> divisors;
  for (std::int64_t divisor = 1; divisor <= smaller(value, most); ++divisor) {
    if (value % divisor == 0) divisors.push_back(divisor);
  }
  return divisors[choices.index(divisors.size())];
}

// `count` sizes, zero allowed, that add up to `total`.
inline std::vector<std::int64_t> random_partition(Choices& choices, std::int64_t total,
                                                  std::int64_t count) {
  std::vector<std::int64_t> sizes;
  for (; count > 1; --count) {
    total -= sizes.emplace_back(choices.integer(0, smaller(total, 2 * ceil_div(total, count))));
  }
  sizes.push_back(total);
  return sizes;
}

// Empty for 0..count-1 in order; otherwise those shuffled, or any `count` ids below `limit`.
inline std::vector<std::int64_t> random_device_ids(Choices& choices, std::int64_t count,
                                                   std::int64_t limit) {
  if (!choices.chance(50)) return {};
  const bool has_holes = choices.chance(30);
  return choices.distinct(count, has_holes ? limit : count);
}

inline void append_item(std::string& list, const std::string& item) {
  list += list.empty() ? item : ", " + item;
}

// The first value is the usual one, and is not noted.
inline std::int64_t random_setting(Choices& choices, const char* name,
                                   std::initializer_list<std::int64_t> values) {
  const std::int64_t value = choices.pick(values);
  if (value != *values.begin()) choices.note(concat(name, " ", value));
  return value;
}

inline bool random_flag(Choices& choices, const char* name, std::int64_t percent) {
  const bool is_set = choices.chance(percent);
  if (is_set) choices.note(name);
  return is_set;
}

}  // namespace detail
}  // namespace testing
SHARDMATH_NAMESPACE_END
