// SPDX-License-Identifier: Apache-2.0
// Defines the members of Sharding, and names its enums.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "shardmath/detail/notations/xla/canonical_form.hpp"
#include "shardmath/detail/notations/xla/tuple_builder.hpp"
#include "shardmath/detail/support/hash.hpp"

SHARDMATH_NAMESPACE_BEGIN

namespace detail {

inline Shared<ShardingData> new_grid_data(DimsView tile_dims, Span<ShardingKind> subgroups) {
  Shared<ShardingData> data = new_sharding_data();
  data->tile_dims.assign(tile_dims.begin(), tile_dims.end());
  data->subgroups.assign(subgroups.begin(), subgroups.end());
  return data;
}

inline Sharding sharding_of_kind(ShardingKind kind) {
  return ShardingAccess::wrap(new_sharding_data(kind));
}

}  // namespace detail

SHARDMATH_DETAIL_API const char* to_string(ShardingKind kind) {
  return detail::name_among(detail::kShardingKindNames, kind);
}

SHARDMATH_DETAIL_API const char* to_string(Reduction reduction) {
  static constexpr const char* kNames[] = {"sum", "max", "min"};
  return detail::name_among(kNames, reduction);
}

SHARDMATH_DETAIL_API Sharding Sharding::replicated() {
  return detail::sharding_of_kind(ShardingKind::kReplicated);
}
SHARDMATH_DETAIL_API Sharding Sharding::unknown() {
  return detail::sharding_of_kind(ShardingKind::kUnknown);
}
SHARDMATH_DETAIL_API Sharding Sharding::manual() {
  return detail::sharding_of_kind(ShardingKind::kManual);
}
SHARDMATH_DETAIL_API Sharding Sharding::unreduced() {
  return detail::sharding_of_kind(ShardingKind::kUnreduced);
}

SHARDMATH_DETAIL_API Result<Sharding> Sharding::maximal(std::int64_t device) {
  auto data = detail::new_sharding_data();
  SHARDMATH_TRY(detail::set_one_device(*data, device));
  return detail::ShardingAccess::wrap(std::move(data));
}

SHARDMATH_DETAIL_API Result<Sharding> Sharding::tiled(const IntegerList& tile_dims,
                                                      const IntegerList& devices,
                                                      Span<ShardingKind> subgroups) {
  auto data = detail::new_grid_data(tile_dims, subgroups);
  SHARDMATH_TRY(detail::set_device_list(*data, devices));
  return detail::ShardingAccess::wrap(std::move(data));
}

SHARDMATH_DETAIL_API Result<Sharding> Sharding::iota(const IntegerList& tile_dims,
                                                     const IntegerList& reshape_dims,
                                                     const IntegerList& permutation,
                                                     Span<ShardingKind> subgroups) {
  auto data = detail::new_grid_data(tile_dims, subgroups);
  SHARDMATH_TRY(
      detail::set_iota(*data, reshape_dims.size() == 0 ? tile_dims : reshape_dims, permutation));
  return detail::ShardingAccess::wrap(std::move(data));
}

SHARDMATH_DETAIL_API Result<Sharding> Sharding::tuple(const std::vector<Sharding>& elements) {
  SHARDMATH_TRY(detail::check_tuple_size(elements.size()));
  auto data = detail::new_sharding_data(ShardingKind::kTuple);
  for (std::size_t i = 0; i < elements.size(); ++i) {
    if (elements[i].kind() == ShardingKind::kTuple) {
      return detail::invalid("element ", i, " of a tuple is a tuple; tuples are flat");
    }
    data->elements.emplace_back(elements[i]);
  }
  return detail::ShardingAccess::wrap(std::move(data));
}

SHARDMATH_DETAIL_API Result<Sharding> Sharding::with_group(ShardGroup group) const {
  if (kind() == ShardingKind::kTuple) return detail::invalid("a tuple has no shard group");
  auto data = detail::Shared<detail::ShardingData>::make(*data_);
  SHARDMATH_TRY(data->set_group(group));
  return detail::ShardingAccess::wrap(std::move(data));
}

SHARDMATH_DETAIL_API Result<Sharding> Sharding::with_reduction(Reduction reduction) const {
  SHARDMATH_TRY(detail::check_enum("Reduction", reduction, Reduction::kMin));
  if (kind() == ShardingKind::kTuple) return detail::invalid("a tuple has no reduction");
  auto data = detail::Shared<detail::ShardingData>::make(*data_);
  data->set_reduction(reduction);
  return detail::ShardingAccess::wrap(std::move(data));
}

SHARDMATH_DETAIL_API ShardingKind Sharding::kind() const {
  return data_ ? data_->kind : ShardingKind::kTuple;
}

SHARDMATH_DETAIL_API DimsView Sharding::tile_dims() const {
  return data_ ? DimsView(data_->tile_dims) : DimsView();
}

SHARDMATH_DETAIL_API Span<ShardingKind> Sharding::subgroups() const {
  return data_ ? Span<ShardingKind>(data_->subgroups) : Span<ShardingKind>();
}

SHARDMATH_DETAIL_API DimsView Sharding::tiles_per_dim() const {
  return data_ ? data_->tiles_per_dim() : DimsView();
}

SHARDMATH_DETAIL_API std::int64_t Sharding::device_count() const {
  return data_ && data_->names_devices() ? data_->order.size() : 0;
}

SHARDMATH_DETAIL_API std::int64_t Sharding::device_at(std::int64_t position) const {
  SHARDMATH_ASSERT(position >= 0 && position < device_count());
  return data_->order.at(position);
}

SHARDMATH_DETAIL_API Span<Sharding> Sharding::elements() const {
  return data_ ? Span<Sharding>(data_->elements) : Span<Sharding>();
}

SHARDMATH_DETAIL_API std::optional<ShardGroup> Sharding::group() const {
  return data_ ? data_->group : std::nullopt;
}

SHARDMATH_DETAIL_API Reduction Sharding::reduction() const {
  return data_ ? data_->reduction : Reduction::kSum;
}

// An iota and a list of the same devices hash alike, so this reads ever sparser positions.
SHARDMATH_DETAIL_API std::size_t Sharding::hash() const {
  detail::Hasher hasher;
  hasher.add(kind()).add(tile_dims());
  for (const ShardingKind subgroup : subgroups()) hasher.add(subgroup);
  for (std::int64_t position = 0; position < device_count(); position += 1 + position / 32) {
    hasher.add(data_->order.at(position));
  }
  if (const std::optional<ShardGroup> hint = group()) hasher.add(hint->id).add(hint->is_like);
  hasher.add(reduction());
  for (const Sharding& element : elements()) hasher.add(element.hash());
  return hasher.value();
}

SHARDMATH_DETAIL_API bool operator==(const Sharding& a, const Sharding& b) {
  if (a.kind() != b.kind()) return false;
  if (a.kind() == ShardingKind::kTuple) return a.elements() == b.elements();
  const detail::ShardingData& x = detail::ShardingAccess::data(a);
  const detail::ShardingData& y = detail::ShardingAccess::data(b);
  return x.tile_dims == y.tile_dims && x.subgroups == y.subgroups && x.group == y.group &&
         x.reduction == y.reduction && x.order == y.order;
}

SHARDMATH_NAMESPACE_END
