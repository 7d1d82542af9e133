// SPDX-License-Identifier: Apache-2.0
// Which rank holds each run of a table's rows: what a router is made from.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/notations/torch/arguments.hpp"
#include "shardmath/detail/support/sort.hpp"
#include "shardmath/detail/support/vector.hpp"
#include "shardmath/layout/layout.hpp"
#include "shardmath/tiling/split.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

struct RowOwner {
  Interval rows;
  std::int64_t rank;
  std::int64_t first_local_row;
  std::size_t shard;
};

// In row order, with no gaps. An empty run starts where the one before it ends.
using RowOwners = Vector<RowOwner>;

inline bool holds_column(BoxView box, std::int64_t column) {
  return box.rank() == 1 || (box.offset[1] <= column && column < box.end(1));
}

// In shards() order. A shard with no rows is listed too, since FBGEMM deals ids to it.
inline Result<RowOwners> list_row_owners(const Layout& table, std::int64_t column) {
  if (table.rank() != 1 && table.rank() != 2) {
    return invalid("a table has rows and perhaps columns, but the shape is ", table.shape());
  }
  if (column < 0 || column >= (table.rank() == 2 ? table.shape()[1] : 1)) {
    return invalid("a table of shape ", table.shape(), " has no column ", column);
  }
  RowOwners owners;
  for (std::size_t i = 0; i < table.shards().size(); ++i) {
    const Shard& shard = table.shards()[i];
    if (shard.flat_range().has_value()) {
      return fail(ErrorCode::kUnsupported, "shard ", i,
                  " is a flat range, whose buffer has no rows to route to");
    }
    if (shard.piece_count() == 0 && holds_column(shard.box, column)) {
      owners.push_back({{0, 0}, shard.placement.rank, 0, i});
    }
    for (std::size_t k = 0; k < shard.piece_count(); ++k) {
      const Piece piece = shard.piece(k);
      if (!holds_column(piece.box, column)) continue;
      const Interval rows{piece.box.offset[0], piece.box.extent[0]};
      owners.push_back({rows, shard.placement.rank, piece.buffer_offset[0], i});
    }
  }
  return owners;
}

// Whether the list has one whole shard for each entry, in row order, as TorchRec's plans do.
inline bool is_in_torchrec_order(const RowOwners& owners) {
  std::int64_t next_row = 0;
  for (std::size_t i = 0; i < owners.size(); ++i) {
    const RowOwner& owner = owners[i];
    if (owner.first_local_row != 0 || (i > 0 && owner.shard == owners[i - 1].shard)) return false;
    if (owner.rows.extent > 0 && owner.rows.offset != next_row) return false;
    next_row += owner.rows.extent;
  }
  return true;
}

// Fails unless each row has exactly one owner.
inline Result<void> put_in_row_order(RowOwners& owners, std::int64_t row_count) {
  if (!is_in_torchrec_order(owners)) {
    sort_by(owners.data(), owners.size(),
            [](const RowOwner& a, const RowOwner& b) { return a.rows.offset < b.rows.offset; });
  }
  std::int64_t next_row = 0;
  std::int64_t gap_end = row_count;
  for (RowOwner& owner : owners) {
    if (owner.rows.extent == 0) owner.rows.offset = next_row;
    if (owner.rows.offset < next_row) {
      return fail(ErrorCode::kUnsupported, "row ", owner.rows.offset, " has several holders, ",
                  "among them shard ", owner.shard,
                  ", as in a replicated table; route on a layout of one replica");
    }
    if (owner.rows.offset > next_row) {
      gap_end = owner.rows.offset;
      break;
    }
    next_row += owner.rows.extent;
  }
  if (next_row == gap_end) return {};
  return fail(ErrorCode::kGap, "no shard holds rows [", next_row, ",", gap_end,
              "); route on the layout of the whole table");
}

// A rank and a local row name one row only if the rank has one shard.
inline Result<void> check_one_shard_per_rank(const RowOwners& owners) {
  Vector<RankSlot> holders;
  for (const RowOwner& owner : owners) {
    if (owner.rows.extent > 0) holders.push_back({owner.rank, owner.shard});
  }
  sort_ascending(holders.data(), holders.size());
  for (std::size_t i = 1; i < holders.size(); ++i) {
    const RankSlot a = holders[i - 1];
    const RankSlot b = holders[i];
    if (a.rank != b.rank || a.position == b.position) continue;
    return invalid("rank ", a.rank, " has rows in shards ", a.position, " and ", b.position,
                   ", as when TorchRec puts CPU shards on rank 0, so a local row could be in "
                   "either; set by_shard in the options");
  }
  return {};
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
