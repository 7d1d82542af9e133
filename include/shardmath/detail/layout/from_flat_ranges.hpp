// SPDX-License-Identifier: Apache-2.0
// Turns flat ranges into boxes, and feeds those to a LayoutBuilder.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include "shardmath/detail/layout/layout_builder.hpp"
#include "shardmath/detail/support/flat_boxes.hpp"
#include "shardmath/layout/from_flat_ranges.hpp"

SHARDMATH_NAMESPACE_BEGIN

namespace detail {

inline FlatRange range_of(const FlatShardSpec& shard) {
  FlatRange range = shard.range;
  if (range.padded_extent == 0) range.padded_extent = range.extent;
  return range;
}

// Checks the ranges as the boxes of a vector, so that a message speaks in the caller's indices.
inline Result<void> check_flat_ranges(DimsView shape, Span<FlatShardSpec> shards, bool allow_gaps) {
  LayoutBuilder builder({element_count(shape)});
  for (const FlatShardSpec& shard : shards) {
    const FlatRange range = range_of(shard);
    builder.add_shard(shard.device, shard.placement.value_or(Placement{shard.device}),
                      {{range.offset}, {range.extent}}, {range.padded_extent});
  }
  const Result<Layout> vector = std::move(builder).build(ShardValues::kReplicas, allow_gaps);
  if (vector.ok()) return {};
  return fail(vector.error().code(), "with shape ", shape, " flattened, ",
              vector.error().message());
}

}  // namespace detail

SHARDMATH_DETAIL_API Result<Layout> layout_from_flat_ranges(const IntegerList& shape,
                                                            Span<FlatShardSpec> shards,
                                                            const FlatLayoutOptions& options) {
  SHARDMATH_TRY(detail::check_shape(shape));
  SHARDMATH_TRY(detail::check_shard_count(detail::to_int64(shards.size())));
  SHARDMATH_TRY(detail::check_flat_ranges(shape, shards, options.allow_gaps));
  std::int64_t box_count = 0;
  for (const FlatShardSpec& shard : shards) {
    detail::for_each_box_between(shape, shard.range.offset, shard.range.offset + shard.range.extent,
                                 [&](BoxView) { ++box_count; });
    SHARDMATH_TRY(detail::check_box_count(box_count));
  }

  detail::LayoutBuilder builder(shape);
  detail::Vector<Box> boxes;
  detail::Vector<Piece> pieces;
  for (const FlatShardSpec& shard : shards) {
    const FlatRange range = detail::range_of(shard);
    boxes.clear();
    pieces.clear();
    detail::for_each_box_between(shape, range.offset, range.offset + range.extent,
                                 [&](BoxView box) { boxes.push_back(box); });
    for (const Box& box : boxes) pieces.push_back({box, box.offset});
    builder.add_flat_shard(shard.device, shard.placement.value_or(Placement{shard.device}), range,
                           pieces);
  }
  return std::move(builder).build(options.values, options.allow_gaps);
}

SHARDMATH_NAMESPACE_END
