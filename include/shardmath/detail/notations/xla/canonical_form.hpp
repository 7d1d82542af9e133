// SPDX-License-Identifier: Apache-2.0
// Gives a sharding's grid its devices, and brings the two into XLA's canonical form.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "shardmath/detail/notations/xla/sharding_data.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// For a grid that turns out to mean no more than `kind`.
SHARDMATH_DETAIL_NOINLINE inline void drop_grid(ShardingData& data, ShardingKind kind) {
  data.kind = kind;
  data.tile_dims.clear();
  data.subgroups.clear();
  data.order = DeviceOrder();
}

// Transposes the devices as if the subgroup dims had been given in canonical order.
SHARDMATH_DETAIL_COLD inline Result<void> order_subgroups(ShardingData& data) {
  const std::size_t rank = data.tiles_per_dim().size();
  std::int64_t permutation[kMaxGridDims];
  std::size_t count = 0;
  for (; count < rank; ++count) permutation[count] = to_int64(count);
  for (const ShardingKind kind : kSubgroupKinds) {
    for (std::size_t i = 0; i < data.subgroups.size(); ++i) {
      if (data.subgroups[i] == kind) permutation[count++] = to_int64(rank + i);
    }
  }
  return data.order.transpose(data.tile_dims, {permutation, count});
}

// Leaves one dim for each kind of subgroup that is larger than 1, in canonical order.
inline Result<void> merge_subgroups(ShardingData& data) {
  ShardingKind kinds[std::size(kSubgroupKinds)];
  std::int64_t sizes[std::size(kSubgroupKinds)];
  std::size_t count = 0;
  for (const ShardingKind kind : kSubgroupKinds) {
    kinds[count] = kind;
    sizes[count] = data.subgroup_size(kind);
    if (sizes[count] > 1) ++count;
  }
  if (count > 1) SHARDMATH_TRY(order_subgroups(data));
  data.tile_dims.resize(data.tiles_per_dim().size() + count);
  data.subgroups.assign(kinds, kinds + count);
  for (std::size_t i = 0; i < count; ++i)
    data.tile_dims[data.tiles_per_dim().size() + i] = sizes[i];
  return {};
}

// For tile dims, subgroups and an order that fit each other.
SHARDMATH_DETAIL_NOINLINE inline Result<void> set_order(ShardingData& data, DeviceOrder&& order) {
  data.kind = ShardingKind::kTiled;
  data.order = std::move(order);
  const Vector<ShardingKind>& subgroups = data.subgroups;
  if (subgroups.empty()) return {};

  const bool is_uncut = element_count(data.tiles_per_dim()) == 1;
  bool is_one_kind = true;
  for (const ShardingKind kind : subgroups) is_one_kind = is_one_kind && kind == subgroups[0];
  if (!is_one_kind || !is_uncut) {
    SHARDMATH_TRY(merge_subgroups(data));
    // XLA does not shorten a lone unreduced subgroup at this stage.
    is_one_kind = subgroups.size() == 1 && subgroups[0] != ShardingKind::kUnreduced;
  }
  if (is_one_kind && is_uncut) drop_grid(data, subgroups[0]);
  if (subgroups.empty() || subgroups.back() != ShardingKind::kReplicated) return {};
  return data.order.sort_groups(data.tile_dims.back());
}

SHARDMATH_DETAIL_NOINLINE inline Result<void> check_grid(const ShardingData& data,
                                                         std::int64_t device_count) {
  const DimsView tile_dims = data.tile_dims;
  SHARDMATH_TRY(check_grid_dims(tile_dims, "tile dims"));
  if (tile_dims.empty()) return invalid("a tiled sharding needs at least one tile dim");
  if (const std::int64_t size = element_count(tile_dims); size != device_count) {
    return invalid("tile dims ", tile_dims, " need ", size, " devices, but ", device_count,
                   " were given");
  }
  if (data.subgroups.size() > tile_dims.size()) {
    return invalid(data.subgroups.size(), " subgroups do not fit tile dims ", tile_dims);
  }
  for (const ShardingKind kind : data.subgroups) {
    if (kind != ShardingKind::kReplicated && kind != ShardingKind::kManual &&
        kind != ShardingKind::kUnreduced) {
      return invalid("a subgroup must be replicated, manual or unreduced, not of type ",
                     static_cast<int>(kind));
    }
  }
  return check_shape(data.tiles_per_dim(), "the tile grid");
}

// The next three check their input, as Sharding::maximal, tiled and iota do. For the last two,
// `data` holds the tile dims and the subgroups as they were given.

SHARDMATH_DETAIL_COLD inline Result<void> set_one_device(ShardingData& data, std::int64_t device) {
  drop_grid(data, ShardingKind::kMaximal);
  data.order = DeviceOrder::of_list({device});
  return check_device_ids({device});
}

SHARDMATH_DETAIL_NOINLINE inline Result<void> set_device_list(ShardingData& data,
                                                              Span<std::int64_t> devices) {
  if (devices.empty()) return invalid("a tiled sharding needs at least one device");
  SHARDMATH_TRY(check_device_ids(devices));
  SHARDMATH_TRY(check_grid(data, to_int64(devices.size())));
  if (devices.size() == 1) return set_one_device(data, devices[0]);
  return set_order(data, DeviceOrder::of_list(devices));
}

SHARDMATH_DETAIL_NOINLINE inline Result<void> set_iota(ShardingData& data, DimsView reshape_dims,
                                                       DimsView permutation) {
  SHARDMATH_TRY(check_iota(reshape_dims, permutation));
  SHARDMATH_TRY(check_grid(data, element_count(reshape_dims)));
  return set_order(data, DeviceOrder::of_iota(reshape_dims, permutation));
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
