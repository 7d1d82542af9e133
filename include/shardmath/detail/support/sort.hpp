// SPDX-License-Identifier: Apache-2.0
#pragma once

#include <cstddef>

#include "shardmath/detail/support/vector.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// A stable merge sort, which compiles to a fraction of std::sort. Items that are already in order,
// as those of a grid are, take one pass and no memory.
template <class T, class Less>
SHARDMATH_DETAIL_NOINLINE void sort_by(T* items, std::size_t count, Less less) {
  Vector<T> left;
  for (std::size_t width = 1; width < count; width *= 2) {
    for (std::size_t middle = width; middle < count; middle += 2 * width) {
      if (!less(items[middle], items[middle - 1])) continue;
      T* merged = items + middle - width;
      T* right = items + middle;
      T* const end = items + smaller(middle + width, count);
      left.assign(merged, right);
      for (const T* next = left.begin(); merged != right;) {
        *merged++ = right != end && less(*right, *next) ? *right++ : *next++;
      }
    }
  }
}

template <class T>
void sort_ascending(T* items, std::size_t count) {
  sort_by(items, count, [](const T& a, const T& b) { return a < b; });
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
