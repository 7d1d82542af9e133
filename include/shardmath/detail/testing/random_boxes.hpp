// SPDX-License-Identifier: Apache-2.0
// Draws box lists that no grid describes, for layout_from_boxes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "shardmath/detail/testing/random_cover.hpp"
#include "shardmath/testing/random_shardings.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace testing {
namespace detail {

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

SHARDMATH_DETAIL_KIT_API std::vector<ShardSpec> random_boxes(Choices& choices,
                                                             const IntegerList& shape,
                                                             const RandomOptions& options) {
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
