// SPDX-License-Identifier: Apache-2.0
// How functions take shapes, permutations and lists of devices.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <type_traits>
#include <vector>

#include "shardmath/values/dims.hpp"

SHARDMATH_NAMESPACE_BEGIN

// A parameter that takes a braced list, `{pointer, count}`, or a range of any integer type, such as
// a std::vector<int>. It borrows contiguous std::int64_t values, and converts all others. An
// unsigned value of 2^63 or more becomes negative, which every function that takes a list refuses.
class IntegerList {
  template <class Range>
  static constexpr bool kIsBorrowed = std::is_convertible_v<const Range&, DimsView>;
  template <class Range>
  static constexpr bool kIsConverted = detail::kIsIntegerRange<Range> && !kIsBorrowed<Range>;

 public:
  IntegerList() = default;
  IntegerList(std::initializer_list<std::int64_t> values SHARDMATH_DETAIL_BORROWED)
      : borrowed_(values) {}
  IntegerList(const std::int64_t* values, std::size_t count) : borrowed_(values, count) {}

  template <class Range, std::enable_if_t<kIsBorrowed<Range>, int> = 0>
  IntegerList(const Range& values) : borrowed_(values) {}

  template <class Range, std::enable_if_t<kIsConverted<Range>, int> = 0>
  IntegerList(const Range& values) {
    for (const auto value : values) converted_.push_back(static_cast<std::int64_t>(value));
  }

  const std::int64_t* data() const {
    return converted_.empty() ? borrowed_.data() : converted_.data();
  }
  std::size_t size() const { return borrowed_.size() + converted_.size(); }

 private:
  DimsView borrowed_;
  std::vector<std::int64_t> converted_;
};

SHARDMATH_NAMESPACE_END
