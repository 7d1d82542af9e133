// SPDX-License-Identifier: Apache-2.0
// Draws the shards that checkpoints have: buffers with holes, boxes that overlap, and flat ranges.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "shardmath/detail/testing/draws.hpp"
#include "shardmath/detail/testing/random_boxes.hpp"
#include "shardmath/detail/testing/random_cover.hpp"
#include "shardmath/testing/random_shardings.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace testing {
namespace detail {

// The boxes one after another along one dim of a buffer, with room before each in two dims.
inline ShardSpec random_spread_shard(Choices& choices, const std::vector<Box>& boxes,
                                     std::int64_t device) {
  const std::size_t rank = boxes[0].rank();
  if (rank == 0) return {device, boxes[0]};
  const std::size_t along = choices.index(rank);
  const std::size_t across = choices.index(rank);
  ShardSpec shard;
  shard.device = device;
  std::string text;
  Box bounds = whole_box(zeros(rank));
  for (const Box& box : boxes) {
    Dims offset = zeros(rank);
    offset[across] = choices.pick({0, 0, 1, 2});
    offset[along] = bounds.extent[along] + choices.pick({0, 0, 1, 2});
    enclose(bounds, {offset, box.extent});
    shard.pieces.push_back({box, offset});
    append_item(text, concat(box, " at ", DimsView(offset)));
  }
  if (choices.chance(30)) {
    shard.buffer_shape = bounds.extent;
    shard.buffer_shape[across] += choices.integer(0, 2);
    text += concat(" in a buffer of ", DimsView(shard.buffer_shape));
  }
  choices.note(concat("  device ", device, ": ", text));
  return shard;
}

// One shard for each box, which holds it and, at times, up to two more of them.
inline std::vector<ShardSpec> random_spread_shards(Choices& choices,
                                                   const std::vector<Box>& boxes) {
  const std::int64_t count = to_int64(boxes.size());
  std::vector<ShardSpec> shards;
  for (const std::int64_t first : choices.distinct(count, count)) {
    std::vector<Box> held(1, boxes[to_size(first)]);
    while (held.size() < 3 && choices.chance(40)) {
      held.push_back(choices.chance(70) ? boxes[choices.index(boxes.size())] : held[0]);
    }
    shards.push_back(random_spread_shard(choices, held, choices.integer(0, count - 1)));
  }
  return shards;
}

}  // namespace detail

SHARDMATH_DETAIL_KIT_API std::vector<ShardSpec> random_boxes_with_holes(
    Choices& choices, const IntegerList& shape, const RandomOptions& options) {
  choices.note("boxes with holes");
  return detail::random_spread_shards(choices,
                                      detail::random_cover(choices, shape, options.max_shards));
}

SHARDMATH_DETAIL_KIT_API std::vector<ShardSpec> random_overlapping_boxes(
    Choices& choices, const IntegerList& shape, const RandomOptions& options) {
  const DimsView dims = shape;
  choices.note("boxes that overlap");
  std::vector<Box> boxes = detail::random_cover(choices, dims, options.max_shards);
  for (Box& box : boxes) {
    for (int i = 0; i < 2 && !dims.empty() && choices.chance(60); ++i) {
      const std::size_t dim = choices.index(dims.size());
      const std::int64_t begin = box.offset[dim] - choices.size(0, box.offset[dim]);
      const std::int64_t end = box.end(dim) + choices.size(0, dims[dim] - box.end(dim));
      box = detail::narrowed(box, dim, begin, end);
    }
  }
  if (options.allow_holes && choices.chance(30)) {
    return detail::random_spread_shards(choices, boxes);
  }
  std::vector<ShardSpec> shards;
  for (const Box& box : boxes) {
    const std::int64_t device = choices.integer(0, detail::to_int64(boxes.size()) - 1);
    shards.push_back(detail::random_shard(choices, dims, box, box, device));
  }
  return shards;
}

SHARDMATH_DETAIL_KIT_API std::vector<FlatShardSpec> random_flat_ranges(
    Choices& choices, const IntegerList& shape, const RandomOptions& options) {
  std::vector<FlatRange> ranges;
  std::int64_t offset = 0;
  for (const std::int64_t extent : detail::random_partition(choices, element_count(shape),
                                                            choices.size(1, options.max_shards))) {
    ranges.push_back({offset, extent});
    offset += extent;
  }
  while (detail::to_int64(ranges.size()) < options.max_shards && choices.chance(30)) {
    ranges.push_back(ranges[choices.index(ranges.size())]);
  }
  const std::int64_t count = detail::to_int64(ranges.size());
  choices.note("flat ranges");
  std::vector<FlatShardSpec> shards;
  for (const std::int64_t position : choices.distinct(count, count)) {
    FlatRange range = ranges[detail::to_size(position)];
    if (choices.chance(40)) range.padded_extent = range.extent + choices.integer(0, 9);
    shards.push_back({choices.integer(0, count - 1), range});
    choices.note(detail::concat("  device ", shards.back().device, ": ", range.extent, " from ",
                                range.offset, ", padded extent ", range.padded_extent));
  }
  return shards;
}

}  // namespace testing
SHARDMATH_NAMESPACE_END
