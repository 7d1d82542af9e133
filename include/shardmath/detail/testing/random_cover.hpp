// SPDX-License-Identifier: Apache-2.0
// Cuts a shape into random boxes. Tests may include it: all of it is inline.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "shardmath/detail/testing/support.hpp"
#include "shardmath/testing/choices.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace testing {
namespace detail {

inline Box narrowed(Box box, std::size_t dim, std::int64_t begin, std::int64_t end) {
  box.offset[dim] = begin;
  box.extent[dim] = end - begin;
  return box;
}

// Four boxes round a fifth, which no straight cut separates. Both extents are at least 3.
inline std::vector<Box> random_pinwheel(Choices& choices, const Box& box, std::size_t rows,
                                        std::size_t columns) {
  const std::int64_t top = choices.integer(box.offset[rows] + 1, box.end(rows) - 2);
  const std::int64_t bottom = choices.integer(top + 1, box.end(rows) - 1);
  const std::int64_t left = choices.integer(box.offset[columns] + 1, box.end(columns) - 2);
  const std::int64_t right = choices.integer(left + 1, box.end(columns) - 1);
  return {narrowed(narrowed(box, rows, box.offset[rows], top), columns, box.offset[columns], right),
          narrowed(narrowed(box, rows, box.offset[rows], bottom), columns, right, box.end(columns)),
          narrowed(narrowed(box, rows, bottom, box.end(rows)), columns, left, box.end(columns)),
          narrowed(narrowed(box, rows, top, box.end(rows)), columns, box.offset[columns], left),
          narrowed(narrowed(box, rows, top, bottom), columns, left, right)};
}

// At most `most` disjoint boxes that cover the shape. Some may be empty.
inline std::vector<Box> random_cover(Choices& choices, DimsView shape, std::int64_t most) {
  std::vector<Box> boxes(1, whole_box(shape));
  const std::size_t count = shape.empty() ? 1 : to_size(choices.size(1, most));
  while (boxes.size() < count) {
    Box& box = boxes[choices.index(boxes.size())];
    const std::size_t dim = choices.index(shape.size());
    const std::size_t next_dim = (dim + 1) % shape.size();
    std::vector<Box> parts;
    if (next_dim != dim && box.extent[dim] >= 3 && box.extent[next_dim] >= 3 &&
        boxes.size() + 4 <= count && choices.chance(40)) {
      parts = random_pinwheel(choices, box, dim, next_dim);
    } else {
      const std::int64_t cut = choices.integer(box.offset[dim], box.end(dim));
      parts = {narrowed(box, dim, box.offset[dim], cut), narrowed(box, dim, cut, box.end(dim))};
    }
    box = parts[0];
    boxes.insert(boxes.end(), parts.begin() + 1, parts.end());
  }
  return boxes;
}

}  // namespace detail
}  // namespace testing
SHARDMATH_NAMESPACE_END
