// SPDX-License-Identifier: Apache-2.0
// Defines the members of Layout, and prints one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

#include "shardmath/detail/layout/layout_data.hpp"
#include "shardmath/detail/layout/on_devices.hpp"
#include "shardmath/detail/layout/shard_text.hpp"
#include "shardmath/detail/support/share.hpp"

SHARDMATH_NAMESPACE_BEGIN

SHARDMATH_DETAIL_API SharedSpan<std::int64_t> Layout::shape() && {
  return detail::share(shape_, data_);
}
SHARDMATH_DETAIL_API SharedSpan<Shard> Layout::shards() && { return detail::share(shards_, data_); }

SHARDMATH_DETAIL_API Result<Layout> Layout::with_placements(Span<Placement> placements) const {
  if (placements.size() != shards().size()) {
    return detail::invalid(placements.size(), " placements were given for ", shards().size(),
                           " shards");
  }
  detail::Vector<Shard> placed(shards().begin(), shards().end());
  for (std::size_t i = 0; i < placed.size(); ++i) {
    if (placements[i].rank < 0) {
      return detail::invalid("shard ", i, " has the negative rank ", placements[i].rank);
    }
    SHARDMATH_TRY(detail::check_device_type(placements[i].device_type));
    placed[i].placement = placements[i];
  }
  return detail::LayoutAccess::with_shards(*this, std::move(placed));
}

SHARDMATH_DETAIL_API Result<Layout> Layout::with_device_assignment(
    const IntegerList& assignment) const {
  SHARDMATH_TRY(detail::check_distinct_devices("the device assignment", assignment));
  detail::Vector<Shard> placed(shards().begin(), shards().end());
  const bool names_processes = !detail::LayoutAccess::rank_order(*this).ranks_are_devices();
  for (Shard& shard : placed) {
    if (shard.device >= detail::to_int64(assignment.size())) {
      return detail::invalid("the layout names position ", shard.device,
                             ", but the device assignment has ", assignment.size(), " devices");
    }
    shard.device = assignment.data()[shard.device];
    if (!names_processes) shard.placement.rank = shard.device;
  }
  return detail::LayoutAccess::with_shards(*this, std::move(placed));
}

SHARDMATH_DETAIL_API std::size_t Layout::hash() const {
  detail::Hasher hasher;
  hasher.add(shape()).add(values()).add(detail::LayoutAccess::compared_scales(*this).size());
  hasher.add(detail::LayoutAccess::column_block_ends(*this));
  for (const Shard& shard : shards()) {
    hasher.add(shard.device).add(shard.replica).add(shard.buffer_shape).add(shard.placement.rank);
    hasher.add(shard.placement.device_type).add(shard.placement.device_index);
    for (std::size_t i = 0; i < shard.piece_count(); ++i) {
      const Piece piece = shard.piece(i);
      hasher.add(piece.box.offset).add(piece.box.extent).add(piece.buffer_offset);
    }
    if (const auto flat = shard.flat_range()) hasher.add(flat->offset).add(flat->padded_extent);
  }
  return hasher.value();
}

SHARDMATH_DETAIL_API bool operator==(const Layout& a, const Layout& b) {
  if (a.shards().size() != b.shards().size()) return false;
  if (a.shape() != b.shape() || a.values() != b.values()) return false;
  if (detail::LayoutAccess::compared_scales(a) != detail::LayoutAccess::compared_scales(b) ||
      detail::LayoutAccess::column_block_ends(a) != detail::LayoutAccess::column_block_ends(b)) {
    return false;
  }
  if (a.shards().data() == b.shards().data()) return true;
  for (std::size_t i = 0; i < a.shards().size(); ++i) {
    const Shard& x = a.shards()[i];
    const Shard& y = b.shards()[i];
    if (x.device != y.device || x.replica != y.replica || x.placement != y.placement ||
        x.buffer_shape != y.buffer_shape || x.flat_range() != y.flat_range() ||
        !detail::hold_same_pieces(x, y)) {
      return false;
    }
  }
  return true;
}

SHARDMATH_DETAIL_API const char* to_string(DeviceType type) {
  if (type == DeviceType::kUnspecified) return "unspecified";
  return detail::name_among(detail::kDeviceTypeNames, type);
}

SHARDMATH_DETAIL_API std::string to_string(const Placement& placement) {
  std::string text = detail::concat("rank:", placement.rank);
  if (placement.device_type == DeviceType::kUnspecified) return text;
  text += detail::concat("/", to_string(placement.device_type));
  if (placement.device_index >= 0) text += detail::concat(":", placement.device_index);
  return text;
}

SHARDMATH_DETAIL_API const char* to_string(ShardValues values) {
  static constexpr const char* kNames[] = {"replicas", "partial_sums", "manual"};
  return detail::name_among(kNames, values);
}

SHARDMATH_DETAIL_API std::string to_string(const Layout& layout) {
  using detail::concat;
  const Span<Shard> shards = layout.shards();
  std::string text = concat("layout of ", layout.shape(), " in ", shards.size(),
                            shards.size() == 1 ? " shard" : " shards");
  if (layout.values() != ShardValues::kReplicas) text += concat(", ", to_string(layout.values()));
  text += '\n';
  const bool shows_placements = detail::names_placements(layout);
  for (std::size_t i = 0; i < shards.size(); ++i) {
    text += concat("  shard ", i, ": device ", shards[i].device);
    if (shows_placements) text += concat(", ", to_string(shards[i].placement));
    text += concat(", replica ", shards[i].replica, ", holds ",
                   detail::describe_pieces(shards[i], SIZE_MAX), ", buffer ",
                   detail::describe_shard_buffer(shards[i]), "\n");
  }
  return text;
}

SHARDMATH_NAMESPACE_END
