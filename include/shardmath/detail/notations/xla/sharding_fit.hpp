// SPDX-License-Identifier: Apache-2.0
// Whether a Sharding fits a tensor's rank and a count of devices.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/notations/xla/order_layout.hpp"
#include "shardmath/detail/notations/xla/sharding_data.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// The tile count along each dim of a tensor of rank `rank`, which is at most kMaxRank.
SHARDMATH_DETAIL_NOINLINE inline Result<DimsView> tiles_for_rank(const Sharding& sharding,
                                                                 std::size_t rank) {
  if (sharding.kind() == ShardingKind::kTuple) {
    return invalid("a tuple of ", sharding.elements().size(), " shardings has no layout: ",
                   sharding.elements().empty() ? "it may have been moved from"
                                               : "lay out each of its elements()");
  }
  if (sharding.kind() != ShardingKind::kTiled) return uncut_tiles(rank);
  const DimsView tiles = sharding.tiles_per_dim();
  if (tiles.size() == rank) return tiles;
  return invalid("the tile grid ", tiles, " has rank ", tiles.size(), ", but the tensor has rank ",
                 rank, tiles.size() < rank ? "; allow_short_grid leaves its last dims uncut" : "");
}

inline Result<void> check_device_count(const ShardingData& data, std::int64_t device_count) {
  if (device_count <= 0) return invalid("the device count ", device_count, " must be positive");
  SHARDMATH_TRY(check_shard_count(data.names_devices() ? data.order.size() : device_count));
  const std::int64_t highest = data.order.highest_id();  // 0 if it names none
  if (highest < device_count) return {};
  return invalid("the sharding names device ", highest, ", but the device count is ", device_count);
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
