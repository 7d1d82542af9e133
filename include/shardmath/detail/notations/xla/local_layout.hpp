// SPDX-License-Identifier: Apache-2.0
// The layout of a few of a grid's devices. It costs nothing for the others.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include "shardmath/detail/layout/find_patches.hpp"
#include "shardmath/detail/layout/on_devices.hpp"
#include "shardmath/detail/notations/xla/device_order.hpp"
#include "shardmath/tiling/tile_grid.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// What layout_of_order(...).on_devices(devices) gives.
inline Result<Layout> local_layout_of_order(const TileGrid<CeilSplit>& grid,
                                            const DeviceOrder& order, std::int64_t replicas,
                                            ShardValues values, Span<std::int64_t> devices) {
  SHARDMATH_TRY(check_distinct_devices("local_devices", devices));
  const std::size_t rank = grid.rank();
  const std::int64_t copies = order.size() / grid.tile_count();

  auto data = Shared<LayoutData>::make(grid.shape());
  data->values = values;
  data->grid_buffer_shape = grid.padded_shape();
  data->shards.reserve(devices.size());
  // Reserved in full, because the shards point into it.
  data->dims_pool.reserve(2 * rank * devices.size());
  for (const std::int64_t device : devices) {
    const std::optional<std::int64_t> position = order.position_of(device);
    if (!position) {
      return invalid("local device ", device, " is not among the sharding's ", order.size(),
                     " devices");
    }
    const Box box = grid.box(*position / copies);
    Shard shard = ShardAccess::make(device, {}, {data->keep(box.offset), data->keep(box.extent)},
                                    data->grid_buffer_shape);
    shard.placement.rank = device;
    shard.replica = *position % replicas;
    data->shards.push_back(shard);
  }
  data->patches = make_patch_table(rank, data->shards);
  data->rank_order = RankOrder(data->shards);
  return LayoutAccess::wrap(std::move(data));
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
