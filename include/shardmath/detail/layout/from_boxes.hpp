// SPDX-License-Identifier: Apache-2.0
// Checks a list of boxes, and feeds it to a LayoutBuilder.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "shardmath/detail/layout/layout_builder.hpp"
#include "shardmath/detail/layout/overlap_cuts.hpp"
#include "shardmath/detail/support/vector.hpp"
#include "shardmath/layout/from_boxes.hpp"

SHARDMATH_NAMESPACE_BEGIN

namespace detail {

// The views borrow from `shard`.
inline void list_pieces(const ShardSpec& shard, std::size_t rank, Vector<Piece>& pieces) {
  pieces.clear();
  if (shard.pieces.empty()) pieces.push_back({shard.box, zeros(smaller(rank, kMaxRank))});
  for (const PieceSpec& piece : shard.pieces) pieces.push_back({piece.box, piece.buffer_offset});
}

// `cuts` is null to leave the pieces whole.
inline LayoutBuilder builder_of(DimsView shape, Span<ShardSpec> shards, OverlapCuts* cuts) {
  LayoutBuilder builder(shape);
  Vector<Piece> pieces;
  for (const ShardSpec& shard : shards) {
    list_pieces(shard, shape.size(), pieces);
    builder.add_shard_of_pieces(shard.device, shard.placement.value_or(Placement{shard.device}),
                                cuts != nullptr ? cuts->parts_of_next(pieces) : Span<Piece>(pieces),
                                shard.buffer_shape);
  }
  return builder;
}

// A ShardSpec with no pieces falls back on its box, which by default has no dims.
inline Result<void> check_described(Span<ShardSpec> shards, std::size_t tensor_rank) {
  for (std::size_t i = 0; i < shards.size() && tensor_rank > 0; ++i) {
    const Box& box = shards[i].box;
    if (!shards[i].pieces.empty() || !box.offset.empty() || !box.extent.empty()) continue;
    return invalid("shard ", i, " has no pieces and no box, in a tensor of rank ", tensor_rank,
                   "; give an empty shard a box with an extent of 0");
  }
  return {};
}

}  // namespace detail

SHARDMATH_DETAIL_API Result<Layout> layout_from_boxes(const IntegerList& shape,
                                                      Span<ShardSpec> shards,
                                                      const BoxLayoutOptions& options) {
  SHARDMATH_TRY(detail::check_shard_count(detail::to_int64(shards.size())));
  SHARDMATH_TRY(detail::check_described(shards, shape.size()));
  detail::LayoutBuilder builder = detail::builder_of(shape, shards, nullptr);
  if (options.cut_overlaps && !builder.has_failed()) {
    detail::OverlapCuts cuts(shape);
    detail::Vector<Piece> pieces;
    for (const ShardSpec& shard : shards) {
      detail::list_pieces(shard, shape.size(), pieces);
      for (const Piece& piece : pieces) cuts.add(piece);
    }
    SHARDMATH_TRY(cuts.cut());
    builder = detail::builder_of(shape, shards, &cuts);
  }
  return std::move(builder).build(options.values, options.allow_gaps);
}

SHARDMATH_DETAIL_API Result<Dims> bounding_shape(Span<ShardSpec> shards) {
  if (shards.empty()) return detail::invalid("a shape cannot be inferred from no shards");
  std::size_t rank = 0;
  for (std::size_t i = 0; i < shards.size() && rank == 0; ++i) {
    rank = (shards[i].pieces.empty() ? shards[i].box : shards[i].pieces[0].box).rank();
  }
  SHARDMATH_TRY(detail::check_described(shards, rank));
  const Dims largest_shape = Dims::filled(rank, kMaxBytes);
  Box bounds(detail::zeros(rank), detail::zeros(rank));
  for (std::size_t shard = 0; shard < shards.size(); ++shard) {
    const ShardSpec& spec = shards[shard];
    for (std::size_t i = 0; i < detail::larger<std::size_t>(spec.pieces.size(), 1); ++i) {
      const Box& box = spec.pieces.empty() ? spec.box : spec.pieces[i].box;
      if (detail::has_too_many_dims(box.offset) || detail::has_too_many_dims(box.extent)) {
        return detail::too_many_dims_error(detail::concat("shard ", shard, "'s box"));
      }
      if (!detail::lies_within(box, largest_shape)) {
        return detail::invalid("shard ", shard, "'s box with offset ", box.offset, " and extent ",
                               box.extent, " is not a box of a tensor of rank ", rank);
      }
      detail::enclose(bounds, box);
    }
  }
  return bounds.extent;
}

SHARDMATH_NAMESPACE_END
