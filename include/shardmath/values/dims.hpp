// SPDX-License-Identifier: Apache-2.0
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <type_traits>

#include "shardmath/detail/base/arithmetic.hpp"
#include "shardmath/detail/base/integer_ranges.hpp"
#include "shardmath/values/span.hpp"

SHARDMATH_NAMESPACE_BEGIN

// One integer for each dim of a tensor, borrowed: a shape, an index, strides.
using DimsView = Span<std::int64_t>;

// One integer for each dim, held by value with no heap. Given more than Capacity, it becomes a list
// that every function which checks its input refuses.
template <std::size_t Capacity>
class BasicDims {
  template <class Range>
  using IfOtherIntegers = std::enable_if_t<
      detail::kIsIntegerRange<Range> && !std::is_convertible_v<const Range&, DimsView>, int>;

 public:
  using value_type = std::int64_t;

  constexpr BasicDims() = default;
  SHARDMATH_HOST_DEVICE constexpr BasicDims(DimsView values)
      : size_(detail::smaller(values.size(), Capacity)) {
    for (std::size_t dim = 0; dim < size_; ++dim) values_[dim] = values[dim];
    if (values.size() > Capacity) values_[kLast] = detail::kTooManyDims;
  }
  SHARDMATH_HOST_DEVICE constexpr BasicDims(std::initializer_list<std::int64_t> values)
      : BasicDims(DimsView(values)) {}

  // From a range of any integer type. An unsigned value of 2^63 or more becomes negative, and so is
  // refused as an extent, an offset or a dim.
  template <class Range, IfOtherIntegers<Range> = 0>
  constexpr BasicDims(const Range& values) {
    for (const auto value : values) push_back(static_cast<std::int64_t>(value));
  }

  SHARDMATH_HOST_DEVICE static constexpr BasicDims filled(std::size_t rank, std::int64_t value) {
    BasicDims dims;
    for (std::size_t dim = 0; dim < rank && dim <= Capacity; ++dim) dims.push_back(value);
    return dims;
  }

  SHARDMATH_HOST_DEVICE constexpr void push_back(std::int64_t value) {
    if (size_ == Capacity) {
      values_[kLast] = detail::kTooManyDims;
    } else {
      values_[size_++] = value;
    }
  }

  SHARDMATH_HOST_DEVICE constexpr std::size_t size() const { return size_; }
  SHARDMATH_HOST_DEVICE constexpr bool empty() const { return size_ == 0; }
  SHARDMATH_HOST_DEVICE constexpr const std::int64_t* data() const { return values_; }
  SHARDMATH_HOST_DEVICE constexpr const std::int64_t* begin() const { return values_; }
  SHARDMATH_HOST_DEVICE constexpr const std::int64_t* end() const { return values_ + size_; }
  SHARDMATH_HOST_DEVICE constexpr std::int64_t* begin() { return values_; }
  SHARDMATH_HOST_DEVICE constexpr std::int64_t* end() { return values_ + size_; }
  SHARDMATH_HOST_DEVICE constexpr std::int64_t operator[](std::size_t dim) const {
    return values_[dim];
  }
  SHARDMATH_HOST_DEVICE constexpr std::int64_t& operator[](std::size_t dim) { return values_[dim]; }

 private:
  static constexpr std::size_t kLast = Capacity == 0 ? 0 : Capacity - 1;

  std::int64_t values_[kLast + 1] = {};
  std::size_t size_ = 0;
};

using Dims = BasicDims<kMaxRank>;

template <std::size_t A, std::size_t B>
SHARDMATH_HOST_DEVICE constexpr bool operator==(const BasicDims<A>& a, const BasicDims<B>& b) {
  return DimsView(a) == DimsView(b);
}
template <std::size_t A, std::size_t B>
SHARDMATH_HOST_DEVICE constexpr bool operator!=(const BasicDims<A>& a, const BasicDims<B>& b) {
  return !(a == b);
}

// The product of the extents, unchecked: 1 for rank 0. A Layout's shapes and boxes cannot overflow.
SHARDMATH_HOST_DEVICE constexpr std::int64_t element_count(DimsView shape) {
  std::int64_t count = 1;
  for (const std::int64_t extent : shape) count *= extent;
  return count;
}

// The position of `index` in the row-major order of `shape`. Nothing is checked, and the index
// comes first: flatten_index({1, 2}, {3, 4}) is 6.
SHARDMATH_HOST_DEVICE constexpr std::int64_t flatten_index(DimsView index, DimsView shape) {
  std::int64_t position = 0;
  for (std::size_t dim = 0; dim < shape.size(); ++dim) {
    position = position * shape[dim] + index[dim];
  }
  return position;
}

// The inverse of flatten_index, for 0 <= position < element_count(shape).
template <std::size_t Capacity = kMaxRank>
SHARDMATH_HOST_DEVICE constexpr BasicDims<Capacity> unflatten_index(std::int64_t position,
                                                                    DimsView shape) {
  SHARDMATH_ASSERT(shape.size() <= Capacity);
  auto index = BasicDims<Capacity>::filled(shape.size(), 0);
  for (std::size_t dim = shape.size(); dim-- > 0;) {
    index[dim] = position % shape[dim];
    position /= shape[dim];
  }
  return index;
}

SHARDMATH_NAMESPACE_END
