// SPDX-License-Identifier: Apache-2.0
// The layout of a padded tile grid. A grid cannot have gaps or overlaps, so nothing is searched.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "shardmath/detail/base/shared.hpp"
#include "shardmath/detail/layout/layout_data.hpp"
#include "shardmath/tiling/tile_grid.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

struct GridSlot {
  std::int64_t device;
  std::int64_t tile;
  std::int64_t copy;     // which of the tile's copies this is, from 0
  std::int64_t replica;  // usually `copy`, but a framework may number otherwise
};

inline BoxList boxes_of(DimsView shape, DimsView tiles_per_dim) {
  BoxList boxes(shape.size(), to_size(element_count(tiles_per_dim)));
  std::size_t tiles_per_part = boxes.size();  // neighbours that have the same part of a dim
  for (std::size_t dim = 0; dim < shape.size(); ++dim) {
    const CeilSplit split(shape[dim], tiles_per_dim[dim]);
    tiles_per_part /= to_size(split.part_count());
    for (std::size_t tile = 0; tile < boxes.size();) {
      for (std::int64_t i = 0; i < split.part_count(); ++i) {
        const Interval part = split.part(i);
        for (const std::size_t end = tile + tiles_per_part; tile < end; ++tile) {
          boxes.set(tile, dim, part.offset, part.extent);
        }
      }
    }
  }
  return boxes;
}

// All but the shards and the holders, for which it makes room.
SHARDMATH_DETAIL_NOINLINE inline Shared<LayoutData> start_grid_layout(DimsView shape,
                                                                      DimsView tiles_per_dim,
                                                                      std::size_t copies,
                                                                      ShardValues values) {
  auto data = Shared<LayoutData>::make(shape, boxes_of(shape, tiles_per_dim));
  data->values = values;
  // No tile is larger than the first.
  for (const std::int64_t extent : data->patches.box(0).extent)
    data->grid_buffer_shape.push_back(extent);

  PatchTable& patches = data->patches;
  patches.holders.resize(patches.index.boxes().size() * copies);
  patches.holders_each = copies;

  data->shards.reserve(patches.holders.size());
  return data;
}

// Calls next_slot() once for each shard, in shards() order; it must give each (tile, copy) once.
// The caller has checked the shape and the shard count.
template <class NextSlot>
Layout make_grid_layout(DimsView shape, DimsView tiles_per_dim, std::int64_t copies_per_tile,
                        ShardValues values, NextSlot next_slot) {
  const std::size_t copies = to_size(copies_per_tile);
  Shared<LayoutData> data = start_grid_layout(shape, tiles_per_dim, copies, values);
  PatchTable& patches = data->patches;
  const std::size_t shard_count = patches.holders.size();
  // Setting the fields in place is faster than passing them through the stack to a constructor.
  const Shard blank = ShardAccess::make(0, {}, {}, data->grid_buffer_shape);
  bool devices_ascend = true;
  for (std::uint32_t shard = 0; shard < shard_count; ++shard) {
    const GridSlot slot = next_slot();
    devices_ascend &= shard == 0 || slot.device >= data->shards.back().device;
    patches.holders[to_size(slot.tile) * copies + to_size(slot.copy)] = {shard, 0};
    data->shards.push_back(blank);
    Shard& added = data->shards.back();
    added.device = added.placement.rank = slot.device;
    added.replica = slot.replica;
    added.box = patches.box(to_size(slot.tile));
  }
  if (!devices_ascend) data->rank_order = RankOrder(data->shards);
  return LayoutAccess::wrap(std::move(data));
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
