// SPDX-License-Identifier: Apache-2.0
// Lays out a Sharding.
#pragma once

#include <cstdint>
#include <string_view>

#include "shardmath/detail/notations/xla/order_layout.hpp"
#include "shardmath/detail/notations/xla/sharding_fit.hpp"

SHARDMATH_NAMESPACE_BEGIN

namespace detail {

inline ShardValues values_of(const ShardingData& data) {
  const ShardingKind kind = data.subgroups.empty() ? data.kind : data.subgroups[0];
  if (kind == ShardingKind::kManual) return ShardValues::kManual;
  return kind == ShardingKind::kUnreduced ? ShardValues::kPartialSums : ShardValues::kReplicas;
}

inline Layout layout_of_sharding(const ShardingData& data, DimsView shape, DimsView tiles,
                                 std::int64_t device_count) {
  const ShardValues values = values_of(data);
  if (data.names_devices()) {
    return layout_of_order(shape, tiles, data.order, data.subgroup_size(ShardingKind::kReplicated),
                           values);
  }
  return layout_of_order(shape, tiles, DeviceOrder::of_iota({device_count}),
                         values == ShardValues::kReplicas ? device_count : 1, values);
}

}  // namespace detail

SHARDMATH_DETAIL_API Result<Layout> make_layout(const Sharding& sharding, const IntegerList& shape,
                                                std::int64_t device_count) {
  const DimsView dims = shape;
  SHARDMATH_TRY(detail::check_shape(dims));
  const Result<DimsView> tiles = detail::tiles_for_rank(sharding, dims.size());
  if (!tiles.ok()) {
    return detail::invalid("shape ", dims, ": ", std::string_view(tiles.error().message()));
  }
  const detail::ShardingData& data = detail::ShardingAccess::data(sharding);
  SHARDMATH_TRY(detail::check_device_count(data, device_count));

  return detail::layout_of_sharding(data, dims, *tiles, device_count);
}

SHARDMATH_NAMESPACE_END
