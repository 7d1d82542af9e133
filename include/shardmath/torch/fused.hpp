// SPDX-License-Identifier: Apache-2.0
// A dim that joins several weights, such as Q, K and V, each of which is cut on its own.
#pragma once

#include <cstdint>
#include <vector>

#include "shardmath/layout/layout.hpp"

SHARDMATH_NAMESPACE_BEGIN

// head_count * head_size indices of the fused dim. A head is never cut.
struct FusedPart {
  std::int64_t head_count = 0;
  std::int64_t head_size = 1;
  // Lets the ranks outnumber the heads. Consecutive ranks then hold copies of one head.
  bool may_repeat = false;
  // For an uneven cut: how many heads each rank holds, in order. Empty for equal shares.
  std::vector<std::int64_t> heads_per_rank = {};
};

// Each rank holds its share of every part, joined in the order of the parts. Here rank 0 holds rows
// [0,2) and [4,6), and rank 1 the others:
//
//   make_layout(FusedSharding::gate_up(2, 4), {8, 16})
struct FusedSharding {
  std::int64_t world_size = 1;
  std::vector<FusedPart> parts;
  std::int64_t dim = 0;  // a negative one counts from the end

  // Q, K and V. The heads of K and V may repeat.
  static FusedSharding qkv(std::int64_t rank_count, std::int64_t query_heads, std::int64_t kv_heads,
                           std::int64_t head_size, std::int64_t fused_dim = 0);

  // Two equal parts. `part_size` is the length of the gate alone.
  static FusedSharding gate_up(std::int64_t rank_count, std::int64_t part_size,
                               std::int64_t fused_dim = 0);
};

// Gives one shard for each of the ranks 0 to world_size - 1. Its `box` is only the box around its
// shares, so use piece(i). Refuses parts that do not add up to the dim, and a part whose heads the
// ranks do not divide, unless it may repeat and the ranks are a multiple of its heads. A part with
// heads_per_rank needs one count for each rank instead, and they must add up to its heads.
Result<Layout> make_layout(const FusedSharding& sharding, const IntegerList& shape);

// Q, K and V as Megatron stores them. Each KV head has a group: its query heads, its K and its V.
// The groups lie end to end, and are cut into equal stretches, even through a group or a head. This
// is untested against Megatron itself.
struct GroupedQkvSharding {
  std::int64_t world_size = 1;
  std::int64_t query_heads = 0;
  std::int64_t kv_heads = 0;
  std::int64_t head_size = 1;
  std::int64_t dim = 0;  // a negative one counts from the end
};

// The tensor is all of Q, then K, then V, as for FusedSharding::qkv and concatenate({q, k, v}), so
// a reshard between them regroups the heads. Refuses a count or size below 1, query heads that the
// KV heads do not divide, heads that do not add up to the dim, and a dim that the ranks do not
// divide.
Result<Layout> make_layout(const GroupedQkvSharding& sharding, const IntegerList& shape);

SHARDMATH_NAMESPACE_END
