// SPDX-License-Identifier: Apache-2.0
// Lays out a Sharding.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "shardmath/detail/notations/xla/local_layout.hpp"
#include "shardmath/detail/notations/xla/order_layout.hpp"
#include "shardmath/detail/notations/xla/sharding_fit.hpp"

SHARDMATH_NAMESPACE_BEGIN

namespace detail {

inline ShardValues values_of(const ShardingData& data) {
  const ShardingKind kind = data.subgroups.empty() ? data.kind : data.subgroups[0];
  if (kind == ShardingKind::kManual) return ShardValues::kManual;
  return kind == ShardingKind::kUnreduced ? ShardValues::kPartialSums : ShardValues::kReplicas;
}

// Calls lay_out(order, replicas, values). `device_count` serves a sharding that names no devices.
template <class LayOut>
auto with_device_order(const ShardingData& data, std::int64_t device_count, LayOut lay_out) {
  const ShardValues values = values_of(data);
  if (data.names_devices()) {
    return lay_out(data.order, data.subgroup_size(ShardingKind::kReplicated), values);
  }
  return lay_out(DeviceOrder::of_iota({device_count}),
                 values == ShardValues::kReplicas ? device_count : 1, values);
}

inline Layout layout_of_sharding(const ShardingData& data, DimsView shape, DimsView tiles,
                                 std::int64_t device_count) {
  return with_device_order(data, device_count, [&](const DeviceOrder& order, auto... numbering) {
    return layout_of_order(shape, tiles, order, numbering...);
  });
}

// Checks the shape, and gives the tile count along each of its dims.
inline Result<DimsView> tiles_for_shape(const Sharding& sharding, DimsView shape) {
  SHARDMATH_TRY(check_shape(shape));
  Result<DimsView> tiles = tiles_for_rank(sharding, shape.size());
  if (tiles.ok()) return tiles;
  return invalid("shape ", shape, ": ", std::string_view(tiles.error().message()));
}

inline Result<TileGrid<CeilSplit>> grid_for_shape(const Sharding& sharding, DimsView shape,
                                                  const HloLayoutOptions& options) {
  const DimsView given = sharding.tiles_per_dim();
  if (options.allow_short_grid && sharding.kind() == ShardingKind::kTiled &&
      given.size() < shape.size()) {
    SHARDMATH_TRY(check_shape(shape));
    Dims tiles = given;
    while (tiles.size() < shape.size()) tiles.push_back(1);
    return TileGrid<CeilSplit>(shape, tiles);
  }
  SHARDMATH_ASSIGN_OR_RETURN(const DimsView tiles, tiles_for_shape(sharding, shape));
  return TileGrid<CeilSplit>(shape, tiles);
}

inline Result<Layout> layout_with_options(const ShardingData& data, const TileGrid<CeilSplit>& grid,
                                          std::int64_t device_count,
                                          const HloLayoutOptions& options) {
  if (!options.local_devices) {
    return layout_of_sharding(data, grid.shape(), grid.tiles_per_dim(), device_count);
  }
  return with_device_order(data, device_count, [&](const DeviceOrder& order, auto... numbering) {
    return local_layout_of_order(grid, order, numbering..., *options.local_devices);
  });
}

}  // namespace detail

SHARDMATH_DETAIL_API Result<Layout> make_layout(const Sharding& sharding, const IntegerList& shape,
                                                std::int64_t device_count) {
  SHARDMATH_ASSIGN_OR_RETURN(const DimsView tiles, detail::tiles_for_shape(sharding, shape));
  const detail::ShardingData& data = detail::ShardingAccess::data(sharding);
  SHARDMATH_TRY(detail::check_device_count(data, device_count));
  return detail::layout_of_sharding(data, shape, tiles, device_count);
}

SHARDMATH_DETAIL_API Result<Layout> make_layout(const Sharding& sharding, const IntegerList& shape,
                                                std::int64_t device_count,
                                                const HloLayoutOptions& options) {
  const auto grid = detail::grid_for_shape(sharding, shape, options);
  SHARDMATH_TRY(grid);
  const detail::ShardingData& data = detail::ShardingAccess::data(sharding);
  SHARDMATH_TRY(detail::check_device_count(data, device_count));
  return detail::layout_with_options(data, *grid, device_count, options);
}

SHARDMATH_DETAIL_API Result<Layout> make_layout(const Sharding& sharding, const IntegerList& shape,
                                                const HloLayoutOptions& options) {
  const auto grid = detail::grid_for_shape(sharding, shape, options);
  SHARDMATH_TRY(grid);
  const detail::ShardingData& data = detail::ShardingAccess::data(sharding);
  if (!data.names_devices() && !options.local_devices) {
    return detail::invalid("a sharding that is ", detail::name_of(data.kind),
                           " names no devices, so it needs a device count or local_devices");
  }
  SHARDMATH_TRY(detail::check_shard_count(data.order.size()));
  // What a local device holds does not depend on the count, so the largest will do.
  return detail::layout_with_options(data, *grid, kMaxShards, options);
}

SHARDMATH_DETAIL_API Result<Dims> shard_shape(const Sharding& sharding, const IntegerList& shape,
                                              const HloLayoutOptions& options) {
  const auto grid = detail::grid_for_shape(sharding, shape, options);
  SHARDMATH_TRY(grid);
  return grid->padded_shape();
}

SHARDMATH_NAMESPACE_END
