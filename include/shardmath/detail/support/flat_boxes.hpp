// SPDX-License-Identifier: Apache-2.0
// A stretch of a tensor's row-major order, as boxes.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/support/index_math.hpp"
#include "shardmath/values/function_ref.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// Visits, in order, the fewest boxes that make up elements [first, end) of `shape` in row-major
// order: at most 2 * rank - 1, or one of a scalar. For 0 <= first and end <= element_count(shape).
inline void for_each_box_between(DimsView shape, std::int64_t first, std::int64_t end,
                                 FunctionRef<void(BoxView)> visit) {
  while (first < end) {
    Box box(unflatten_index(first, shape), Dims::filled(shape.size(), 1));
    std::int64_t count = 1;
    for (std::size_t dim = shape.size(); dim-- > 0;) {
      box.extent[dim] = smaller(shape[dim] - box.offset[dim], (end - first) / count);
      count *= box.extent[dim];
      if (box.extent[dim] < shape[dim]) break;
    }
    visit(box);
    first += count;
  }
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
