// SPDX-License-Identifier: Apache-2.0
// A layout with some of its shards left out, and so perhaps with gaps.
#pragma once

#include <cstddef>
#include <vector>

#include "shardmath/detail/support/text.hpp"
#include "shardmath/layout.hpp"
#include "shardmath/testing.hpp"

namespace test {

namespace sm = shardmath;

// The first shard always stays.
inline sm::Layout random_subset(sm::testing::Choices& choices, const sm::Layout& layout) {
  std::vector<sm::ShardSpec> boxes;
  std::vector<sm::FlatShardSpec> ranges;
  for (std::size_t i = 0; i < layout.shards().size(); ++i) {
    const sm::Shard& shard = layout.shards()[i];
    if (i > 0 && choices.chance(40)) {
      choices.note(sm::detail::concat("without shard ", i));
    } else if (const auto range = shard.flat_range()) {
      ranges.push_back({shard.device, *range, shard.placement});
    } else {
      sm::ShardSpec& spec = boxes.emplace_back(shard.device, shard.box, shard.buffer_shape);
      spec.placement = shard.placement;
      for (std::size_t k = 0; k < shard.piece_count(); ++k) {
        spec.pieces.push_back({shard.piece(k).box, shard.piece(k).buffer_offset});
      }
    }
  }
  return ranges.empty()
             ? *sm::layout_from_boxes(layout.shape(), boxes, {/*allow_gaps=*/true})
             : *sm::layout_from_flat_ranges(layout.shape(), ranges, {/*allow_gaps=*/true});
}

}  // namespace test
