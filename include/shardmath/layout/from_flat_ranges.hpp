// SPDX-License-Identifier: Apache-2.0
// A layout whose shards are stretches of the flattened tensor, as FSDP and distributed optimizers
// keep them.
#pragma once

#include <cstdint>
#include <optional>

#include "shardmath/layout/layout.hpp"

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

// Shards keep the order given, and each has a flat_range(). Equal ranges are replicas; any other
// overlap is an error, as is a gap. A range may be empty. Twelve elements on five ranks:
//   layout_from_flat_ranges({4, 3}, {{0, {0, 3}}, {1, {3, 3}}, {2, {6, 3}}, {3, {9, 3}},
//                                    {4, {12, 0, /*padded_extent=*/3}}})
Result<Layout> layout_from_flat_ranges(const IntegerList& shape, Span<FlatShardSpec> shards,
                                       const FlatLayoutOptions& options = {});

SHARDMATH_NAMESPACE_END
