// SPDX-License-Identifier: Apache-2.0
#pragma once

#include <cstddef>
#include <string>  // for the iterator tags, without the streams that <iterator> brings

#include "shardmath/core/config.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// Walks anything whose operator[] returns an Item by value.
template <class List, class Item>
class IndexIterator {
 public:
  using iterator_category = std::input_iterator_tag;
  using value_type = Item;
  using difference_type = std::ptrdiff_t;
  using pointer = void;
  using reference = Item;

  IndexIterator() = default;
  IndexIterator(const List& list, std::size_t index) : list_(list), index_(index) {}

  Item operator*() const { return list_[index_]; }
  IndexIterator& operator++() {
    ++index_;
    return *this;
  }
  IndexIterator operator++(int) { return {list_, index_++}; }

  friend bool operator==(const IndexIterator& a, const IndexIterator& b) {
    return a.index_ == b.index_;
  }
  friend bool operator!=(const IndexIterator& a, const IndexIterator& b) { return !(a == b); }

 private:
  List list_;  // a copy, so that the iterator outlives a temporary list
  std::size_t index_ = 0;
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
