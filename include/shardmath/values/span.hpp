// SPDX-License-Identifier: Apache-2.0
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <type_traits>
#include <utility>

#include "shardmath/core/assert.hpp"

SHARDMATH_NAMESPACE_BEGIN

template <std::size_t Capacity>
class BasicDims;

// A read-only view of a braced list or of any range with data() and size(). It owns nothing: one
// made from a braced list is valid only until the end of the statement. It is tested with
// std::vector, std::array, std::span, absl::Span and c10::ArrayRef. Counts and indices are not
// checked.
template <class T>
class Span {
 public:
  using value_type = T;
  using iterator = const T*;
  using const_iterator = const T*;

  constexpr Span() = default;
  SHARDMATH_HOST_DEVICE constexpr Span(const T* data, std::size_t size)
      : data_(data), size_(size) {}
  SHARDMATH_HOST_DEVICE constexpr Span(std::initializer_list<T> list SHARDMATH_DETAIL_BORROWED)
      : Span(list.begin(), list.size()) {}
  template <std::size_t Size>
  SHARDMATH_HOST_DEVICE constexpr Span(const T (&array)[Size]) : Span(array, Size) {}
  template <std::size_t Capacity, class U = T,
            class = std::enable_if_t<std::is_same_v<U, std::int64_t>>>
  SHARDMATH_HOST_DEVICE constexpr Span(const BasicDims<Capacity>& dims)
      : Span(dims.data(), dims.size()) {}
  template <class Range, class Item = std::remove_pointer_t<decltype(std::declval<Range>().data())>,
            class = std::enable_if_t<std::is_same_v<const Item, const T>>>
  constexpr Span(const Range& range) : Span(range.data(), static_cast<std::size_t>(range.size())) {}

  SHARDMATH_HOST_DEVICE constexpr const T* data() const { return data_; }
  SHARDMATH_HOST_DEVICE constexpr std::size_t size() const { return size_; }
  SHARDMATH_HOST_DEVICE constexpr bool empty() const { return size_ == 0; }
  SHARDMATH_HOST_DEVICE constexpr const T* begin() const { return data_; }
  SHARDMATH_HOST_DEVICE constexpr const T* end() const { return data_ + size_; }
  SHARDMATH_HOST_DEVICE constexpr const T& operator[](std::size_t i) const { return data_[i]; }
  SHARDMATH_HOST_DEVICE constexpr const T& front() const { return data_[0]; }
  SHARDMATH_HOST_DEVICE constexpr const T& back() const { return data_[size_ - 1]; }
  SHARDMATH_HOST_DEVICE constexpr Span subspan(std::size_t first, std::size_t count) const {
    return Span(data_ + first, count);
  }

  // Compares the items, not the addresses.
  SHARDMATH_HOST_DEVICE friend constexpr bool operator==(Span a, Span b) {
    if (a.size_ != b.size_) return false;
    for (std::size_t i = 0; i < a.size_; ++i) {
      if (!(a[i] == b[i])) return false;
    }
    return true;
  }
  SHARDMATH_HOST_DEVICE friend constexpr bool operator!=(Span a, Span b) { return !(a == b); }

 private:
  const T* data_ = nullptr;
  std::size_t size_ = 0;
};

SHARDMATH_NAMESPACE_END
