// A layout whose shards are stretches of the flattened tensor, as FSDP and distributed optimizers
// keep them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include "shardmath/detail/support/flat_boxes.hpp"
#include "shardmath/detail/layout/layout_builder.hpp"

SHARDMATH_NAMESPACE_BEGIN

// One shard, as the caller describes it. Usually `{device, {offset, extent}}` is all it takes.
struct FlatShardSpec {
  std::int64_t device = 0;
  // A padded_extent of 0 means no padding.
  FlatRange range;
  // If not given, the rank is `device`.
  std::optional<Placement> placement = {};
};

struct FlatLayoutOptions {
  // Accept ranges that leave part of the tensor out.
  bool allow_gaps = false;
  ShardValues values = ShardValues::kReplicas;
};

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

// Shards keep the order given, and each has a flat_range(). Equal ranges are replicas; any other
// overlap is an error, as is a gap. A range may be empty. Twelve elements on five ranks:
//   layout_from_flat_ranges({4, 3}, {{0, {0, 3}}, {1, {3, 3}}, {2, {6, 3}}, {3, {9, 3}},
//                                    {4, {12, 0, /*padded_extent=*/3}}})
inline Result<Layout> layout_from_flat_ranges(DimsView shape, Span<FlatShardSpec> shards,
                                              const FlatLayoutOptions& options = {}) {
  SHARDMATH_DETAIL_TRY(detail::check_shape(shape));
  SHARDMATH_DETAIL_TRY(detail::check_shard_count(detail::to_int64(shards.size())));
  SHARDMATH_DETAIL_TRY(detail::check_flat_ranges(shape, shards, options.allow_gaps));
  std::int64_t box_count = 0;
  for (const FlatShardSpec& shard : shards) {
    detail::for_each_box_between(shape, shard.range.offset, shard.range.offset + shard.range.extent,
                                 [&](BoxView) { ++box_count; });
    SHARDMATH_DETAIL_TRY(detail::check_box_count(box_count));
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
