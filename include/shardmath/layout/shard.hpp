// SPDX-License-Identifier: Apache-2.0
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "shardmath/layout/placement.hpp"
#include "shardmath/values/box.hpp"

SHARDMATH_NAMESPACE_BEGIN

// One box of the tensor that a shard holds, and where it starts in the shard's buffer.
struct Piece {
  BoxView box;
  DimsView buffer_offset;
};

// Elements [offset, offset + extent) of a tensor in row-major order, at the start of a buffer of
// padded_extent elements.
struct FlatRange {
  std::int64_t offset = 0;
  std::int64_t extent = 0;
  std::int64_t padded_extent = 0;

  friend constexpr bool operator==(const FlatRange& a, const FlatRange& b) {
    return a.offset == b.offset && a.extent == b.extent && a.padded_extent == b.padded_extent;
  }
  friend constexpr bool operator!=(const FlatRange& a, const FlatRange& b) { return !(a == b); }
};

namespace detail {
struct ShardAccess;
}  // namespace detail

// One buffer of a Layout. Its views stay valid while that Layout, or a copy of it, lives.
class Shard {
 public:
  // The global device id. In PyTorch's notations, which have none, the process rank.
  std::int64_t device = 0;
  // Numbers the shards that hold the same boxes, from 0, as the notation's framework does.
  std::int64_t replica = 0;
  // Where the notation names no process, each device counts as one: placement.rank is `device`.
  Placement placement;
  // The real data, in the global tensor. For a shard of several pieces, the box around them all.
  BoxView box;
  // Larger than data_shape() where the system pads. The data lies at the buffer's origin.
  DimsView buffer_shape;

  // The box from the buffer's origin around all the pieces, which is box.extent for most shards.
  // Any holes that the pieces leave in it are padding.
  DimsView data_shape() const { return several_ != nullptr ? several_->data_shape : box.extent; }

  // 0 for an empty shard. No piece is empty.
  std::size_t piece_count() const {
    if (several_ != nullptr) return several_->pieces.size();
    return box.empty() ? 0 : 1;
  }

  // For index < piece_count().
  Piece piece(std::size_t index) const {
    return several_ != nullptr ? several_->pieces[index]
                               : Piece{box, {detail::kOrigin, box.rank()}};
  }

  // For a shard of layout_from_flat_ranges. Its buffer is that stretch of a row-major buffer of the
  // whole tensor, and then padding. So buffer_shape and data_shape() are the tensor's shape and do
  // not give the buffer's size, and each piece's buffer_offset is its box's offset. Its
  // BufferFormat can have no strides, order, tiles or pages.
  std::optional<FlatRange> flat_range() const {
    if (several_ == nullptr || several_->flat_range == nullptr) return std::nullopt;
    return *several_->flat_range;
  }

 private:
  friend struct detail::ShardAccess;

  // What a shard has beside its box, unless that says it all.
  struct PieceList {
    Span<Piece> pieces;
    DimsView data_shape;
    Span<BoxView> holes = {};
    const FlatRange* flat_range = nullptr;
  };

  Shard(std::int64_t device_id, Placement where, BoxView data, DimsView shape,
        const PieceList* several)
      : device(device_id), placement(where), box(data), buffer_shape(shape), several_(several) {}

  const PieceList* several_;
};

SHARDMATH_NAMESPACE_END
