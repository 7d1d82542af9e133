// SPDX-License-Identifier: Apache-2.0
// Finds the HLO sharding that gives each device of a layout its box.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/layout/layout_data.hpp"
#include "shardmath/detail/layout/on_devices.hpp"
#include "shardmath/tiling/tile_grid.hpp"
#include "shardmath/xla/sharding.hpp"

SHARDMATH_NAMESPACE_BEGIN

namespace detail {

template <class... Parts>
Error no_hlo_sharding(const Parts&... reason) {
  return fail(ErrorCode::kUnsupported, "the layout has no HLO sharding: ", reason...);
}

inline Result<void> check_one_box_for_each_device(const Layout& layout) {
  if (layout.values() != ShardValues::kReplicas) {
    return no_hlo_sharding("it holds ", to_string(layout.values()),
                           ", and does not say which devices form a subgroup");
  }
  const Span<Shard> shards = layout.shards();
  if (shards.empty()) return no_hlo_sharding("it has no shards");
  Vector<std::int64_t> devices;
  for (std::size_t i = 0; i < shards.size(); ++i) {
    if (ShardAccess::piece_list(shards[i]) != nullptr) {
      return no_hlo_sharding("shard ", i, " is not one box at its buffer's origin");
    }
    devices.push_back(shards[i].device);
  }
  const Result<void> distinct = check_distinct_devices("it", devices);
  return distinct.ok() ? distinct : no_hlo_sharding(distinct.error().message());
}

// The only tile counts that could give these boxes. The longest extent tells how many parts of a
// dim hold data, and the share of shards that lie in those tells how many there are in all.
inline Result<Dims> count_tiles(const Layout& layout) {
  const std::int64_t shard_count = to_int64(layout.shards().size());
  Dims tiles = Dims::filled(layout.rank(), 1);
  std::int64_t copies = shard_count;
  for (std::size_t dim = 0; dim < layout.rank(); ++dim) {
    if (layout.shape()[dim] == 0) continue;
    std::int64_t longest = 0;
    std::int64_t with_data = 0;
    for (const Shard& shard : layout.shards()) {
      longest = larger(longest, shard.box.extent[dim]);
      with_data += shard.box.extent[dim] > 0 ? 1 : 0;
    }
    const std::int64_t filled_parts =
        ceil_div(layout.shape()[dim], larger<std::int64_t>(longest, 1));
    if (filled_parts > with_data) {
      return no_hlo_sharding("its ", shard_count, " shards do not cover dim ", dim, " of shape ",
                             layout.shape());
    }
    tiles[dim] = filled_parts * shard_count / with_data;
    if (copies % tiles[dim] != 0) {
      return no_hlo_sharding("parts of ", longest, " cut dim ", dim, " in ", tiles[dim],
                             ", which makes no grid of ", shard_count, " shards");
    }
    copies /= tiles[dim];
  }

  // Only the replica numbers show whether a dim of size 0 is cut.
  std::int64_t replicas = 1;
  for (const Shard& shard : layout.shards()) replicas = larger(replicas, shard.replica + 1);
  for (std::size_t dim = 0; dim < layout.rank() && copies % replicas == 0; ++dim) {
    if (layout.shape()[dim] != 0) continue;
    tiles[dim] = copies / replicas;
    break;
  }
  return tiles;
}

// The tiles that have this box, as a box of the grid. There are several only of an empty box, and
// none if the grid lacks it.
inline Box tiles_with_box(const TileGrid<CeilSplit>& grid, BoxView box) {
  Box tiles;
  for (std::size_t dim = 0; dim < grid.rank(); ++dim) {
    const CeilSplit& split = grid.split(dim);
    const std::int64_t block = larger<std::int64_t>(split.padded_extent(), 1);
    if (box.extent[dim] == 0) {
      tiles.offset.push_back(ceil_div(split.size(), block));
      tiles.extent.push_back(split.part_count() - tiles.offset[dim]);
    } else {
      const Interval part = split.part(box.offset[dim] / block);
      tiles.offset.push_back(box.offset[dim] / block);
      tiles.extent.push_back(part.offset == box.offset[dim] && part.extent == box.extent[dim]);
    }
  }
  return tiles;
}

// The device at each position of the grid, with the copies of a tile as neighbours.
inline Result<Vector<std::int64_t>> place_devices(Span<Shard> shards,
                                                  const TileGrid<CeilSplit>& grid) {
  struct Entry {
    std::int64_t first_tile;
    const Shard* shard;
  };
  Vector<Entry> entries;
  for (std::size_t i = 0; i < shards.size(); ++i) {
    const Box tiles = tiles_with_box(grid, shards[i].box);
    if (tiles.empty()) {
      return no_hlo_sharding("shard ", i, " holds ", shards[i].box, ", which is no tile of shape ",
                             grid.shape(), " cut ", grid.tiles_per_dim());
    }
    entries.push_back({grid.tile_at(tiles.offset), &shards[i]});
  }
  sort_by(entries.data(), entries.size(), [](Entry a, Entry b) {
    if (a.first_tile != b.first_tile) return a.first_tile < b.first_tile;
    if (a.shard->replica != b.shard->replica) return a.shard->replica < b.shard->replica;
    return a.shard->device < b.shard->device;
  });

  const std::int64_t copies = to_int64(shards.size()) / grid.tile_count();
  Vector<std::int64_t> devices(shards.size());
  for (const Entry* first = entries.begin(); first != entries.end();) {
    const Entry* end = first;
    while (end != entries.end() && end->first_tile == first->first_tile) ++end;
    const Box tiles = tiles_with_box(grid, first->shard->box);
    const std::int64_t tile_count = element_count(tiles.extent);
    if (end - first != tile_count * copies) {
      return no_hlo_sharding(end - first, " shards hold ", first->shard->box, ", where the grid ",
                             grid.tiles_per_dim(), " has ", tile_count * copies);
    }
    for (std::int64_t i = 0; first != end; ++first, ++i) {
      const std::int64_t tile =
          first->first_tile + grid.tile_at(unflatten_index(i % tile_count, tiles.extent));
      devices[to_size(tile * copies + i / tile_count)] = first->shard->device;
    }
  }
  return devices;
}

}  // namespace detail

SHARDMATH_DETAIL_API Result<Sharding> to_hlo_sharding(const Layout& layout) {
  using namespace detail;
  SHARDMATH_TRY(check_one_box_for_each_device(layout));
  SHARDMATH_ASSIGN_OR_RETURN(const Dims tiles, count_tiles(layout));
  SHARDMATH_ASSIGN_OR_RETURN(const Vector<std::int64_t> devices,
                             place_devices(layout.shards(), {layout.shape(), tiles}));
  const std::int64_t device_count = to_int64(devices.size());
  const std::int64_t copies = device_count / element_count(tiles);
  if (device_count == 1) return Sharding::maximal(devices[0]);
  for (const std::int64_t device : devices) {
    if (copies < device_count || device < device_count) continue;
    return no_hlo_sharding("{replicated} on ", device_count, " devices would leave out device ",
                           device);
  }
  Vector<std::int64_t> tile_dims(tiles.begin(), tiles.end());
  tile_dims.push_back(copies);
  return Sharding::tiled(tile_dims, devices, {ShardingKind::kReplicated});
}

SHARDMATH_NAMESPACE_END
