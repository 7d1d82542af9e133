// SPDX-License-Identifier: Apache-2.0
// Checks a layout by comparing all pairs of pieces, with none of its search structures.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "shardmath/detail/layout/layout_data.hpp"
#include "shardmath/detail/support/checks.hpp"
#include "shardmath/detail/testing/support.hpp"
#include "shardmath/testing/checks.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace testing {
namespace detail {

// Equal boxes are allowed only if `may_repeat`. Gives the elements held, each counted once.
inline Result<std::int64_t> count_disjoint(const std::vector<Box>& boxes, bool may_repeat) {
  std::int64_t elements = 0;
  for (std::size_t i = 0; i < boxes.size(); ++i) {
    bool is_new = true;
    for (std::size_t j = 0; j < i && is_new; ++j) {
      if (!overlaps(boxes[i], boxes[j])) continue;
      is_new = false;
      if (may_repeat && boxes[i] == boxes[j]) continue;
      return fail(ErrorCode::kOverlap, boxes[j], " overlaps ", boxes[i]);
    }
    if (is_new) elements += element_count(boxes[i].extent);
  }
  return elements;
}

// The pieces are stretches of the row-major order, each of which starts where the last one ended.
inline Result<void> check_flat_invariants(const Shard& shard, FlatRange range, DimsView shape) {
  if (range.offset < 0 || range.extent < 0 || range.extent > element_count(shape) - range.offset ||
      range.padded_extent < range.extent) {
    return invalid("its flat range of ", range.extent, " elements from ", range.offset,
                   " does not fit the tensor or its buffer of ", range.padded_extent);
  }
  if (shard.buffer_shape != shape || shard.data_shape() != shape || !holes_of(shard).empty()) {
    return invalid("it is flat, but has holes or a shape other than the tensor's");
  }
  std::int64_t next = range.offset;
  for (std::size_t i = 0; i < shard.piece_count(); ++i) {
    const Piece piece = shard.piece(i);
    Dims last;
    for (std::size_t dim = 0; dim < shape.size(); ++dim) last.push_back(piece.box.end(dim) - 1);
    const std::int64_t count = element_count(piece.box.extent);
    if (piece.buffer_offset != piece.box.offset || flatten_index(piece.box.offset, shape) != next ||
        flatten_index(last, shape) != next + count - 1) {
      return invalid("its piece ", piece.box, " is not the stretch from flat index ", next);
    }
    next += count;
  }
  if (next == range.offset + range.extent) return {};
  return invalid("its pieces hold ", next - range.offset, " elements of a flat range of ",
                 range.extent);
}

inline Result<void> check_shard_invariants(const Shard& shard, DimsView shape) {
  if (shard.device < 0 || shard.replica < 0 || shard.placement.rank < 0) {
    return invalid("its device, replica or rank is negative");
  }
  if (!lies_within(shard.box, shape)) return outside_error("its box", shard.box, shape);
  if (!lies_within(whole_box(shard.data_shape()), shard.buffer_shape)) {
    return invalid("its data ", shard.data_shape(), " does not fit its buffer ",
                   shard.buffer_shape);
  }
  std::vector<Box> in_buffer;
  Box bounds = shard.piece_count() > 0 ? shard.piece(0).box : shard.box;
  for (std::size_t i = 0; i < shard.piece_count(); ++i) {
    const Piece piece = shard.piece(i);
    const Box& placed = in_buffer.emplace_back(piece.buffer_offset, piece.box.extent);
    if (piece.box.empty() || !lies_within(placed, shard.data_shape())) {
      return invalid("its piece ", piece.box, " is empty or lies outside the buffer's data");
    }
    enclose(bounds, piece.box);
  }
  if (bounds != shard.box) return invalid("its pieces span ", bounds, ", not ", shard.box);
  if (const std::optional<FlatRange> range = shard.flat_range()) {
    return check_flat_invariants(shard, *range, shape);
  }

  Box around_pieces = whole_box(zeros(shape.size()));
  for (const Box& placed : in_buffer) enclose(around_pieces, placed);
  for (const BoxView hole : holes_of(shard)) {
    if (hole.empty() || !lies_within(hole, around_pieces.extent)) {
      return invalid("its hole ", hole, " is empty or lies beyond its pieces");
    }
    in_buffer.emplace_back(hole);
  }
  const Result<std::int64_t> filled = count_disjoint(in_buffer, /*may_repeat=*/false);
  SHARDMATH_TRY(filled);
  if (*filled == element_count(shard.data_shape())) return {};
  return invalid("its pieces and holes hold ", *filled, " elements of the data shape ",
                 shard.data_shape());
}

// Shards that hold the same pieces have the replica numbers 0 to n-1, each once.
// Some devices of a layout keep their numbers, and so may lack the lower ones.
inline Result<void> check_replica_number(Span<Shard> shards, const Shard& shard, bool may_be_part) {
  std::int64_t copies = 0;
  std::int64_t namesakes = 0;
  for (const Shard& other : shards) {
    if (!hold_same_pieces(shard, other)) continue;
    ++copies;
    if (other.replica == shard.replica) ++namesakes;
  }
  if (namesakes == 1 && (may_be_part || shard.replica < copies)) return {};
  return invalid(namesakes, " of its ", copies, " copies have its replica number ", shard.replica);
}

}  // namespace detail

SHARDMATH_DETAIL_KIT_API Result<void> check_invariants(const IntegerList& shape, Span<Shard> shards,
                                                       ShardValues values,
                                                       const InvariantOptions& options) {
  const DimsView dims = shape;
  SHARDMATH_TRY(detail::check_shape(dims));
  std::vector<Box> pieces;
  for (std::size_t i = 0; i < shards.size(); ++i) {
    const Shard& shard = shards[i];
    Result<void> checked = detail::check_shard_invariants(shard, dims);
    if (checked.ok() && values == ShardValues::kReplicas && shard.piece_count() > 0) {
      checked = detail::check_replica_number(shards, shard, options.allow_gaps);
    }
    if (!checked.ok()) {
      return detail::fail(checked.error().code(), "shard ", i, ": ", checked.error().message());
    }
    for (std::size_t k = 0; k < shard.piece_count(); ++k) pieces.emplace_back(shard.piece(k).box);
  }
  const Result<std::int64_t> held = detail::count_disjoint(pieces, /*may_repeat=*/true);
  SHARDMATH_TRY(held);
  if (options.allow_gaps || *held == element_count(dims)) return {};
  return detail::fail(ErrorCode::kGap, "the shards hold ", *held, " of the ", element_count(dims),
                      " elements of shape ", dims);
}

SHARDMATH_DETAIL_KIT_API Result<void> check_invariants(const Layout& layout,
                                                       const InvariantOptions& options) {
  return check_invariants(layout.shape(), layout.shards(), layout.values(), options);
}

}  // namespace testing
SHARDMATH_NAMESPACE_END
