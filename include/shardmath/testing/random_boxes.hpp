// Box lists that no grid describes, for layout_from_boxes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "shardmath/detail/layout/from_boxes.hpp"
#include "shardmath/testing/random_shape.hpp"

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

// A dim along which two boxes can lie end to end in one buffer, or the rank if there is none.
inline std::size_t joining_dim(const Box& a, const Box& b, DimsView shape) {
  for (std::size_t dim = 0; dim < shape.size() && !a.empty() && !b.empty(); ++dim) {
    const bool fits = a.extent[dim] + b.extent[dim] <= shape[dim];
    if (fits && narrowed(a, dim, 0, 0).extent == narrowed(b, dim, 0, 0).extent) return dim;
  }
  return shape.size();
}

// A shard of `box`, and sometimes of `other` after it.
inline ShardSpec random_shard(Choices& choices, DimsView shape, const Box& box, const Box& other,
                              std::int64_t device) {
  ShardSpec shard(device, box, box.extent);
  std::string text = concat("  device ", device, ": ", box);
  const std::size_t dim = joining_dim(box, other, shape);
  if (dim < shape.size() && !overlaps(box, other) && choices.chance(50)) {
    shard.pieces = {{box, zeros(shape.size())}, {other, zeros(shape.size())}};
    shard.pieces[1].buffer_offset[dim] = box.extent[dim];
    shard.buffer_shape[dim] += other.extent[dim];
    text += concat(" and then, along dim ", dim, ", ", other);
  }
  if (choices.chance(30)) {
    // Doubling every dim of a high rank would make the buffer huge.
    for (int i = 0; i < 2 && !shape.empty(); ++i) {
      const std::size_t padded_dim = choices.index(shape.size());
      shard.buffer_shape[padded_dim] += choices.integer(0, 3);
    }
    text += concat(" in a buffer of ", DimsView(shard.buffer_shape));
  }
  choices.note(text);
  return shard;
}

}  // namespace detail

// Covers the shape, with replicas, padding, empty shards, shards of two boxes that share only one
// of them with another shard, and devices that hold several shards.
inline std::vector<ShardSpec> random_boxes(Choices& choices, DimsView shape,
                                           const RandomOptions& options = {}) {
  std::vector<Box> boxes = detail::random_cover(choices, shape, options.max_shards);
  while (detail::to_int64(boxes.size()) < options.max_shards && choices.chance(40)) {
    boxes.push_back(boxes[choices.index(boxes.size())]);
  }
  const std::int64_t count = detail::to_int64(boxes.size());
  choices.note("boxes");
  std::vector<ShardSpec> shards;
  for (const std::int64_t box : choices.distinct(count, count)) {
    const Box& other = boxes[choices.index(boxes.size())];
    const std::int64_t device = choices.integer(0, count - 1);
    shards.push_back(
        detail::random_shard(choices, shape, boxes[detail::to_size(box)], other, device));
  }
  return shards;
}

}  // namespace testing
SHARDMATH_NAMESPACE_END
