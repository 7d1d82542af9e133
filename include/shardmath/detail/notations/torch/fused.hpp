// SPDX-License-Identifier: Apache-2.0
// Lays out a fused dim, one share of each part for each rank.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "shardmath/detail/layout/layout_builder.hpp"
#include "shardmath/detail/notations/torch/arguments.hpp"
#include "shardmath/detail/support/vector.hpp"
#include "shardmath/tiling/split.hpp"
#include "shardmath/torch/fused.hpp"

SHARDMATH_NAMESPACE_BEGIN

namespace detail {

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
    if (part.head_count % ranks != 0 && !(part.may_repeat && ranks % part.head_count == 0)) {
      return invalid("the ", part.head_count,
                     part.head_size == 1 && !part.may_repeat ? " indices" : " heads", " of part ",
                     i, " cannot be ", part.may_repeat ? "shared or repeated" : "shared",
                     " equally among ", ranks, " ranks");
    }
  }
  if (sharding.parts.empty() || total != dim_size) {
    return invalid("the ", sharding.parts.size(), " parts add up to ", total, ", but dim ",
                   sharding.dim, " has extent ", dim_size);
  }
  return {};
}

// Relative to the start of the part.
inline Interval fused_share(const FusedPart& part, std::int64_t rank, std::int64_t world_size) {
  if (part.head_count % world_size == 0) {
    const std::int64_t extent = part.head_count / world_size * part.head_size;
    return {rank * extent, extent};
  }
  return {rank / (world_size / part.head_count) * part.head_size, part.head_size};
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
  detail::Vector<Piece> pieces;
  for (std::size_t i = 0; i < part_count; ++i) pieces.push_back({boxes[i], in_buffer[i]});

  detail::LayoutBuilder builder(shape);
  for (std::int64_t rank = 0; rank < sharding.world_size; ++rank) {
    std::int64_t part_start = 0;
    Dims local_shape = DimsView(shape);
    local_shape[dim] = 0;
    for (std::size_t i = 0; i < part_count; ++i) {
      const FusedPart& part = sharding.parts[i];
      const Interval share = detail::fused_share(part, rank, sharding.world_size);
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

SHARDMATH_NAMESPACE_END
