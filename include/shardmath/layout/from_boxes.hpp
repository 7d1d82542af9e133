// SPDX-License-Identifier: Apache-2.0
// A layout from the caller's own list of boxes.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "shardmath/layout/layout.hpp"

SHARDMATH_NAMESPACE_BEGIN

// One box of a shard that holds several.
struct PieceSpec {
  Box box;
  Dims buffer_offset;
};

// One shard, as the caller describes it. Usually `{device, box}` is all it takes.
struct ShardSpec {
  ShardSpec() = default;
  ShardSpec(std::int64_t device_id, const Box& data, const IntegerList& padded_shape = {})
      : device(device_id), box(data), buffer_shape(DimsView(padded_shape)) {}

  std::int64_t device = 0;
  Box box;
  // Empty for no padding.
  Dims buffer_shape;
  // If not given, the rank is `device`.
  std::optional<Placement> placement;
  // If not empty, used instead of `box`. They must not overlap in the buffer, but may hold one box
  // twice, and may leave holes, which are padding.
  std::vector<PieceSpec> pieces;
};

struct BoxLayoutOptions {
  // Accept boxes that leave part of the tensor out. A plan that needs that part still fails.
  bool allow_gaps = false;
  ShardValues values = ShardValues::kReplicas;
  // Accept boxes that overlap in part, and cut them into pieces that are equal or disjoint, so that
  // what they share is a replica. Buffers are as described, and other boxes stay whole.
  bool cut_overlaps = false;
};

// Shards keep the order given, and need not form a grid. Equal boxes are replicas. Two row shards:
//
//   layout_from_boxes({10, 4}, {{0, {{0, 0}, {6, 4}}}, {1, {{6, 0}, {4, 4}}}})
//
// Refuses a box outside the shape or its buffer. Unless the options allow them, it also refuses a
// partial overlap (kOverlap) and a gap (kGap), and names the region.
Result<Layout> layout_from_boxes(const IntegerList& shape, Span<ShardSpec> shards,
                                 const BoxLayoutOptions& options = {});

// The smallest shape that holds every box. That is the tensor's shape if the boxes cover the
// tensor, and only a lower bound if they do not: pass a declared shape wherever there is one.
// Refuses an empty list, and boxes of different ranks. A last shard that was lost goes unnoticed.
Result<Dims> bounding_shape(Span<ShardSpec> shards);

SHARDMATH_NAMESPACE_END
