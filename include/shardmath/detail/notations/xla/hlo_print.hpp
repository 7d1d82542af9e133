// SPDX-License-Identifier: Apache-2.0
// Prints a Sharding as HLO text.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "shardmath/detail/notations/xla/comma_list.hpp"
#include "shardmath/detail/notations/xla/reduction_metadata.hpp"
#include "shardmath/detail/notations/xla/sharding_data.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

inline std::string device_order_text(const DeviceOrder& order) {
  if (!order.is_iota()) return between_commas(order.list());
  const IotaSpelling iota = spell_iota(order.axes());
  const std::string text = "<=" + to_string(iota.reshape_dims);
  return iota.permutation.size() == 1 ? text
                                      : concat(text, "T(", between_commas(iota.permutation), ")");
}

inline std::string subgroups_text(const Sharding& sharding) {
  if (replicates_on_last_dim_only(sharding)) return " last_tile_dim_replicate";
  std::string text;
  for (const ShardingKind kind : sharding.subgroups()) {
    text += text.empty() ? " last_tile_dims={" : ", ";
    text += name_of(kind);
  }
  return text.empty() ? text : text + '}';
}

inline std::string kind_text(const Sharding& sharding) {
  if (sharding.kind() == ShardingKind::kMaximal) {
    return concat("maximal device=", sharding.device_at(0));
  }
  if (sharding.kind() != ShardingKind::kTiled) return name_of(sharding.kind());
  return concat("devices=", sharding.tile_dims(),
                device_order_text(ShardingAccess::data(sharding).order), subgroups_text(sharding));
}

}  // namespace detail

SHARDMATH_DETAIL_API std::string to_string(const Sharding& sharding) {
  std::string text = "{";
  if (sharding.kind() != ShardingKind::kTuple) text += detail::kind_text(sharding);
  for (std::size_t i = 0; i < sharding.elements().size(); ++i) {
    if (i > 0) text += i % 5 == 0 ? detail::concat(", /*index=", i, "*/") : ", ";
    text += to_string(sharding.elements()[i]);
  }
  if (const std::optional<ShardGroup> group = sharding.group()) {
    text += detail::concat(group->is_like ? " shard_like " : " shard_as ", group->id);
  }
  if (sharding.reduction() != Reduction::kSum) {
    text += detail::concat(" metadata={op_type=\"", detail::kReductionOpType, "\" op_name=\"",
                           detail::op_name_of(sharding.reduction()), "\"}");
  }
  return text += '}';
}

SHARDMATH_NAMESPACE_END
