// SPDX-License-Identifier: Apache-2.0
// What a Sharding holds, and how the rest of the library reaches it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include "shardmath/detail/notations/xla/device_order.hpp"
#include "shardmath/detail/support/object_vector.hpp"
#include "shardmath/detail/support/vector.hpp"
#include "shardmath/xla/sharding.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// Also the words of HLO text.
inline constexpr const char* kShardingKindNames[] = {"replicated", "maximal", "tuple",    "tiled",
                                                     "manual",     "unknown", "unreduced"};
constexpr const char* name_of(ShardingKind kind) {
  return kShardingKindNames[static_cast<int>(kind)];
}

// The kinds that a subgroup may have, in canonical order.
inline constexpr ShardingKind kSubgroupKinds[] = {ShardingKind::kManual, ShardingKind::kUnreduced,
                                                  ShardingKind::kReplicated};

// It is filled in place, and never changed once a Sharding holds it.
struct ShardingData {
  ShardingKind kind = ShardingKind::kReplicated;
  Reduction reduction = Reduction::kSum;
  std::optional<ShardGroup> group;
  Vector<std::int64_t> tile_dims;
  Vector<ShardingKind> subgroups;
  DeviceOrder order;
  ObjectVector<Sharding> elements;

  DimsView tiles_per_dim() const { return {tile_dims.data(), tile_dims.size() - subgroups.size()}; }
  bool names_devices() const {
    return kind == ShardingKind::kTiled || kind == ShardingKind::kMaximal;
  }

  // Of all the subgroups of one kind together; 1 if there is none.
  SHARDMATH_DETAIL_NOINLINE std::int64_t subgroup_size(ShardingKind wanted) const {
    const std::size_t rank = tiles_per_dim().size();
    std::int64_t size = 1;
    for (std::size_t i = 0; i < subgroups.size(); ++i) {
      if (subgroups[i] == wanted) size *= tile_dims[rank + i];
    }
    return size;
  }

  Result<void> set_group(ShardGroup wanted) {
    if (wanted.id < 0) return invalid("shard group ", wanted.id, " is negative");
    group = wanted;
    return {};
  }

  // Has no effect without an unreduced part, so it comes after the kind and the subgroups.
  void set_reduction(Reduction wanted) {
    if (kind == ShardingKind::kUnreduced || subgroup_size(ShardingKind::kUnreduced) > 1) {
      reduction = wanted;
    }
  }
};

SHARDMATH_DETAIL_NOINLINE inline Shared<ShardingData> new_sharding_data(
    ShardingKind kind = ShardingKind::kReplicated) {
  auto data = Shared<ShardingData>::make();
  data->kind = kind;
  return data;
}

struct ShardingAccess {
  // Null gives the empty tuple.
  static Sharding wrap(Shared<const ShardingData> data) {
    Sharding sharding;
    sharding.data_ = std::move(data);
    return sharding;
  }

  // Not for a tuple, which may have none.
  static const ShardingData& data(const Sharding& sharding) { return *sharding.data_; }
};

// Empty unless the sharding has its devices as a list.
inline Span<std::int64_t> listed_devices(const Sharding& sharding) {
  if (sharding.device_count() == 0) return {};
  return ShardingAccess::data(sharding).order.list();
}

inline bool replicates_on_last_dim_only(const Sharding& sharding) {
  return sharding.subgroups().size() == 1 && sharding.subgroups()[0] == ShardingKind::kReplicated;
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
