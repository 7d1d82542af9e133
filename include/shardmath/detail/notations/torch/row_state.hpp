// SPDX-License-Identifier: Apache-2.0
// Lays out a table's row-wise optimizer state, from the layout of its weights.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "shardmath/detail/layout/layout_builder.hpp"
#include "shardmath/detail/notations/torch/arguments.hpp"
#include "shardmath/detail/support/sort.hpp"
#include "shardmath/detail/support/vector.hpp"
#include "shardmath/torch/row_state.hpp"

SHARDMATH_NAMESPACE_BEGIN

namespace detail {

inline Result<void> check_row_state_shard(const Shard& shard, std::size_t number) {
  const auto refuse = [&](const auto&... cause) {
    return fail(ErrorCode::kUnsupported, "row state needs shards that are each one unpadded box ",
                "of rows and columns, but shard ", number, cause...);
  };
  if (shard.flat_range()) return refuse(" is a flat range");
  if (shard.piece_count() > 1) return refuse(" has ", shard.piece_count(), " boxes");
  if (shard.buffer_shape != shard.box.extent) {
    return refuse(" pads ", shard.box.extent, " to ", shard.buffer_shape);
  }
  if (shard.box.extent[0] > 0 && shard.box.extent[1] == 0) {
    return refuse(" has ", shard.box.extent[0], " rows of no columns");
  }
  return {};
}

inline Result<void> check_row_state_table(const Layout& table) {
  SHARDMATH_TRY(check_table_shape(table.shape()));
  if (table.shape()[1] == 0) {
    return invalid("a table of shape ", table.shape(), " has no columns, and so no row state");
  }
  if (LayoutAccess::is_quantized(table)) {
    return fail(ErrorCode::kUnsupported, "the layout of shape ", table.shape(),
                " counts the bytes of a quantized table; row state needs the layout of its values");
  }
  if (table.values() != ShardValues::kReplicas) {
    return fail(ErrorCode::kUnsupported, "row state is for a table's weights, but its shards hold ",
                table.values() == ShardValues::kManual ? "manual values" : "partial sums");
  }
  for (std::size_t i = 0; i < table.shards().size(); ++i) {
    SHARDMATH_TRY(check_row_state_shard(table.shards()[i], i));
  }
  return {};
}

struct ShardColumns {
  std::int64_t begin;
  std::int64_t end;
  std::size_t shard;
};

// By first column. An empty shard marks out no block, unless the table itself has no rows.
inline Vector<ShardColumns> sorted_shard_columns(const Layout& table) {
  Vector<ShardColumns> sorted;
  for (std::size_t i = 0; i < table.shards().size(); ++i) {
    const BoxView box = table.shards()[i].box;
    if (box.extent[1] == 0 || (box.extent[0] == 0 && table.shape()[0] > 0)) continue;
    sorted.push_back({box.offset[1], box.offset[1] + box.extent[1], i});
  }
  sort_by(sorted.data(), sorted.size(),
          [](const ShardColumns& a, const ShardColumns& b) { return a.begin < b.begin; });
  return sorted;
}

// Fails unless the shards cut all the columns into one series of blocks.
inline Result<Vector<std::int64_t>> find_column_block_ends(const Layout& table) {
  const auto gap = [](std::int64_t begin, std::int64_t end) {
    return fail(ErrorCode::kGap, "no shard holds columns [", begin, ",", end,
                "), so the table's column blocks are unknown; row state needs its whole layout");
  };
  Vector<std::int64_t> ends;
  ShardColumns block{0, 0, 0};
  for (const ShardColumns& next : sorted_shard_columns(table)) {
    if (next.begin == block.begin && next.end == block.end) continue;
    if (next.begin > block.end) return gap(block.end, next.begin);
    if (next.begin < block.end) {
      return fail(ErrorCode::kUnsupported, "row state needs the same column blocks in every row, ",
                  "but shard ", block.shard, " holds ", table.shards()[block.shard].box,
                  " and shard ", next.shard, " holds ", table.shards()[next.shard].box);
    }
    block = next;
    ends.push_back(block.end);
  }
  if (block.end < table.shape()[1]) return gap(block.end, table.shape()[1]);
  return ends;
}

// An empty shard may start past the last column, which counts as in the last block.
inline std::int64_t block_of_column(Span<std::int64_t> ends, std::int64_t column) {
  return std::upper_bound(ends.begin(), ends.end() - 1, column) - ends.begin();
}

}  // namespace detail

SHARDMATH_DETAIL_API Result<Layout> make_row_state_layout(const Layout& table) {
  SHARDMATH_TRY(detail::check_row_state_table(table));
  SHARDMATH_ASSIGN_OR_RETURN(const auto ends, detail::find_column_block_ends(table));

  // No block is empty, so there are no more values than the table has.
  const std::int64_t rows = table.shape()[0];
  detail::LayoutBuilder builder({detail::to_int64(ends.size()) * rows});
  builder.add_column_block_ends(ends);
  for (const Shard& shard : table.shards()) {
    const std::int64_t block = detail::block_of_column(ends, shard.box.offset[1]);
    builder.add_shard(shard.device, shard.placement,
                      {{block * rows + shard.box.offset[0]}, {shard.box.extent[0]}});
  }
  // Any gap is one that the table's own layout was allowed.
  return std::move(builder).build(ShardValues::kReplicas, /*allow_gaps=*/true);
}

SHARDMATH_NAMESPACE_END
