// SPDX-License-Identifier: Apache-2.0
// Lays out a fused dim, one share of each part for each rank.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "shardmath/detail/layout/layout_builder.hpp"
#include "shardmath/detail/layout/piece_store.hpp"
#include "shardmath/detail/notations/torch/arguments.hpp"
#include "shardmath/detail/support/vector.hpp"
#include "shardmath/tiling/split.hpp"
#include "shardmath/torch/fused.hpp"

SHARDMATH_NAMESPACE_BEGIN

namespace detail {

inline Result<void> check_heads_per_rank(const FusedPart& part, std::size_t number,
                                         std::int64_t ranks) {
  if (to_int64(part.heads_per_rank.size()) != ranks) {
    return invalid("part ", number, " has ", part.heads_per_rank.size(), " counts of heads for ",
                   ranks, " ranks");
  }
  std::int64_t heads_left = part.head_count;
  for (std::size_t rank = 0; rank < part.heads_per_rank.size(); ++rank) {
    const std::int64_t heads = part.heads_per_rank[rank];
    if (heads < 0 || heads > heads_left) {
      return invalid("rank ", rank, " cannot hold ", heads, " heads of part ", number,
                     ", which has ", heads_left, " of its ", part.head_count, " left");
    }
    heads_left -= heads;
  }
  if (heads_left == 0) return {};
  return invalid("the ranks hold ", part.head_count - heads_left, " of the ", part.head_count,
                 " heads of part ", number);
}

inline Result<void> check_fused_parts(const FusedSharding& sharding, std::int64_t dim_size) {
  const std::int64_t ranks = sharding.world_size;
  const std::int64_t boxes = checked_multiply(ranks, to_int64(sharding.parts.size()));
  if (boxes == kOverflow || boxes > kMaxBoxes) {
    return fail(ErrorCode::kLimitExceeded, sharding.parts.size(), " parts on ", ranks,
                " ranks are more than the limit of ", kMaxBoxes, " boxes");
  }
  std::int64_t total = 0;
  for (std::size_t i = 0; i < sharding.parts.size(); ++i) {
    const FusedPart& part = sharding.parts[i];
    total = checked_add(total, checked_multiply(part.head_count, part.head_size));
    if (total == kOverflow) {
      return invalid("part ", i, " has ", part.head_count, " heads of size ", part.head_size,
                     ", which is negative or too large");
    }
    if (!part.heads_per_rank.empty()) {
      SHARDMATH_TRY(check_heads_per_rank(part, i, ranks));
    } else if (part.head_count % ranks != 0 && !(part.may_repeat && ranks % part.head_count == 0)) {
      return invalid("the ", part.head_count,
                     part.head_size == 1 && !part.may_repeat ? " indices" : " heads", " of part ",
                     i, " cannot be ", part.may_repeat ? "shared or repeated" : "shared",
                     " equally among ", ranks, " ranks; set heads_per_rank for an uneven cut");
    }
  }
  if (sharding.parts.empty() || total != dim_size) {
    return invalid("the ", sharding.parts.size(), " parts add up to ", total, ", but dim ",
                   sharding.dim, " has extent ", dim_size);
  }
  return {};
}

// Relative to the start of the part. `last` is the share of the rank before, or empty.
inline Interval fused_share(const FusedPart& part, std::int64_t rank, std::int64_t world_size,
                            Interval last) {
  if (!part.heads_per_rank.empty()) {
    return {last.offset + last.extent, part.heads_per_rank[to_size(rank)] * part.head_size};
  }
  if (part.head_count % world_size == 0) {
    const std::int64_t extent = part.head_count / world_size * part.head_size;
    return {rank * extent, extent};
  }
  return {rank / (world_size / part.head_count) * part.head_size, part.head_size};
}

inline Result<void> check_groups(const GroupedQkvSharding& sharding, std::int64_t dim_size) {
  const std::int64_t groups = sharding.kv_heads;
  if (sharding.query_heads < 1 || groups < 1 || sharding.head_size < 1 ||
      sharding.query_heads % groups != 0) {
    return invalid(sharding.query_heads, " query heads and ", groups, " KV heads of size ",
                   sharding.head_size, " do not make equal groups");
  }
  const std::int64_t heads = checked_add(sharding.query_heads, checked_multiply(2, groups));
  if (checked_multiply(heads, sharding.head_size) != dim_size) {
    return invalid(sharding.query_heads, " query heads and twice ", groups, " KV heads of size ",
                   sharding.head_size, " do not add up to the extent ", dim_size, " of dim ",
                   sharding.dim);
  }
  if (dim_size % sharding.world_size != 0) {
    return invalid("the ", dim_size, " indices of dim ", sharding.dim,
                   " cannot be shared equally among ", sharding.world_size, " ranks");
  }
  // Each group has three runs, and each cut between ranks may make one more.
  return check_box_count(3 * groups + sharding.world_size - 1);
}

// Where a stored index lies in the tensor, and how many from there on follow it in both.
inline Interval ungrouped_run(const GroupedQkvSharding& sharding, std::int64_t stored) {
  const std::int64_t head = sharding.head_size;
  const std::int64_t queries = sharding.query_heads / sharding.kv_heads * head;
  const std::int64_t group = stored / (queries + 2 * head);
  const std::int64_t in_group = stored % (queries + 2 * head);
  if (in_group < queries) return {group * queries + in_group, queries - in_group};
  const bool is_value = in_group >= queries + head;
  const std::int64_t heads_before =
      sharding.query_heads + (is_value ? sharding.kv_heads : 0) + group;
  return {heads_before * head + in_group % head, head - in_group % head};
}

}  // namespace detail

SHARDMATH_DETAIL_API FusedSharding FusedSharding::qkv(std::int64_t rank_count,
                                                      std::int64_t query_heads,
                                                      std::int64_t kv_heads, std::int64_t head_size,
                                                      std::int64_t fused_dim) {
  const FusedPart kv{kv_heads, head_size, true};
  return {rank_count, {{query_heads, head_size}, kv, kv}, fused_dim};
}

SHARDMATH_DETAIL_API FusedSharding FusedSharding::gate_up(std::int64_t rank_count,
                                                          std::int64_t part_size,
                                                          std::int64_t fused_dim) {
  return {rank_count, {{part_size}, {part_size}}, fused_dim};
}

SHARDMATH_DETAIL_API Result<Layout> make_layout(const FusedSharding& sharding,
                                                const IntegerList& shape) {
  SHARDMATH_TRY(detail::check_shape(shape));
  SHARDMATH_TRY(detail::check_rank_count("the world size", sharding.world_size));
  SHARDMATH_ASSIGN_OR_RETURN(const std::size_t dim, detail::resolve_dim(sharding.dim, shape));
  SHARDMATH_TRY(detail::check_fused_parts(sharding, shape.data()[dim]));

  const std::size_t part_count = sharding.parts.size();
  detail::Vector<Box> boxes(part_count, detail::whole_box(shape));
  detail::Vector<Dims> in_buffer(part_count, detail::zeros(shape.size()));
  detail::Vector<Interval> shares(part_count, Interval{0, 0});
  detail::Vector<Piece> pieces;
  for (std::size_t i = 0; i < part_count; ++i) pieces.push_back({boxes[i], in_buffer[i]});

  detail::LayoutBuilder builder(shape);
  for (std::int64_t rank = 0; rank < sharding.world_size; ++rank) {
    std::int64_t part_start = 0;
    Dims local_shape = DimsView(shape);
    local_shape[dim] = 0;
    for (std::size_t i = 0; i < part_count; ++i) {
      const FusedPart& part = sharding.parts[i];
      const Interval share = detail::fused_share(part, rank, sharding.world_size, shares[i]);
      shares[i] = share;
      boxes[i].offset[dim] = part_start + share.offset;
      boxes[i].extent[dim] = share.extent;
      in_buffer[i][dim] = local_shape[dim];
      local_shape[dim] += share.extent;
      part_start += part.head_count * part.head_size;
    }
    builder.add_shard_of_pieces(rank, Placement{rank}, pieces, local_shape);
  }
  return std::move(builder).build();
}

SHARDMATH_DETAIL_API Result<Layout> make_layout(const GroupedQkvSharding& sharding,
                                                const IntegerList& shape) {
  SHARDMATH_TRY(detail::check_shape(shape));
  SHARDMATH_TRY(detail::check_rank_count("the world size", sharding.world_size));
  SHARDMATH_ASSIGN_OR_RETURN(const std::size_t dim, detail::resolve_dim(sharding.dim, shape));
  SHARDMATH_TRY(detail::check_groups(sharding, shape.data()[dim]));

  Dims local_shape = DimsView(shape);
  const std::int64_t share = local_shape[dim] /= sharding.world_size;
  detail::LayoutBuilder builder(shape);
  for (std::int64_t rank = 0; rank < sharding.world_size; ++rank) {
    detail::PieceStore pieces(shape.size());
    Box box = detail::whole_box(shape);
    for (Dims local = detail::zeros(shape.size()); local[dim] < share;
         local[dim] += box.extent[dim]) {
      const Interval run = detail::ungrouped_run(sharding, rank * share + local[dim]);
      box.offset[dim] = run.offset;
      box.extent[dim] = detail::smaller(run.extent, share - local[dim]);
      pieces.add(box, local);
    }
    builder.add_shard_of_pieces(rank, Placement{rank}, pieces.list(), local_shape);
  }
  return std::move(builder).build();
}

SHARDMATH_NAMESPACE_END
