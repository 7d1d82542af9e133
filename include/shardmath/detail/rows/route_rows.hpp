// SPDX-License-Identifier: Apache-2.0
// Lists each piece's rows, for a caller who moves them on a device.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "shardmath/detail/matching/replica_choice.hpp"
#include "shardmath/detail/rows/row_plan_data.hpp"
#include "shardmath/detail/support/numbering.hpp"
#include "shardmath/plans/rows.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// By position: whether a later id is the same.
inline Vector<bool> find_overwritten(IdList ids) {
  Vector<bool> is_overwritten(ids.size());
  Numbering numbering;
  Vector<std::int64_t> distinct;
  for (std::size_t i = ids.size(); i-- > 0;) {
    const std::uint32_t number = numbering.number_of(
        Hasher().add(ids[i]).value(), [&](std::uint32_t seen) { return distinct[seen] == ids[i]; });
    is_overwritten[i] = number < distinct.size();
    if (!is_overwritten[i]) distinct.push_back(ids[i]);
  }
  return is_overwritten;
}

// For ids that have been checked.
inline std::vector<ShardRows> route_rows(const RowPlanData& plan, const RowSide& side, IdList ids) {
  const Vector<bool> is_overwritten =
      side.shards.is_written() ? find_overwritten(ids) : Vector<bool>(ids.size());
  std::vector<ShardRows> routes;
  Numbering numbering;
  for (std::size_t i = 0; i < ids.size(); ++i) {
    if (is_overwritten[i]) continue;
    for (const RowSlice& slice : side.slices_of(plan.stretches.find(ids[i]))) {
      const Holder holder = slice.holder;
      const std::uint32_t number =
          numbering.number_of(Hasher().add(sort_key(holder)).value(), [&](std::uint32_t seen) {
            return routes[seen].shard == holder.shard && routes[seen].piece == holder.piece;
          });
      if (number == routes.size()) routes.push_back({holder.shard, holder.piece, {}, {}});
      const Piece piece = piece_of(plan.layout(), holder);
      routes[number].local_rows.push_back(ids[i] - piece.box.offset[0] + piece.buffer_offset[0]);
      routes[number].positions.push_back(to_int64(i));
    }
  }

  Vector<ShardRows*> order;
  for (ShardRows& rows : routes) order.push_back(&rows);
  sort_by(order.data(), order.size(), [](const ShardRows* a, const ShardRows* b) {
    return a->shard != b->shard ? a->shard < b->shard : a->piece < b->piece;
  });
  std::vector<ShardRows> sorted;
  sorted.reserve(order.size());
  for (ShardRows* const rows : order) sorted.push_back(std::move(*rows));
  return sorted;
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
