// SPDX-License-Identifier: Apache-2.0
// What a Layout holds, and how the rest of the library reaches it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "shardmath/detail/layout/box_index.hpp"
#include "shardmath/detail/layout/device_types.hpp"
#include "shardmath/detail/layout/rank_order.hpp"
#include "shardmath/detail/support/hash.hpp"
#include "shardmath/detail/support/sort.hpp"
#include "shardmath/detail/support/vector.hpp"
#include "shardmath/layout/layout.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

struct ShardAccess {
  using PieceList = Shard::PieceList;

  // Replica 0. `several` is null for a shard whose box says it all.
  static Shard make(std::int64_t device, Placement placement, BoxView box, DimsView buffer_shape,
                    const PieceList* several = nullptr) {
    return {device, placement, box, buffer_shape, several};
  }
  static const PieceList* piece_list(const Shard& shard) { return shard.several_; }
};

using PieceList = ShardAccess::PieceList;

// Disjoint boxes, in the buffer's indices, that tile data_shape() together with the pieces. None
// for a flat shard.
inline Span<BoxView> holes_of(const Shard& shard) {
  const PieceList* const list = ShardAccess::piece_list(shard);
  return list != nullptr ? list->holes : Span<BoxView>();
}

inline bool hold_same_pieces(const Shard& a, const Shard& b) {
  if (a.box != b.box || a.piece_count() != b.piece_count()) return false;
  for (std::size_t i = 0; i < a.piece_count(); ++i) {
    if (a.piece(i).box != b.piece(i).box) return false;
    if (a.piece(i).buffer_offset != b.piece(i).buffer_offset) return false;
  }
  return true;
}

// One piece of one shard.
struct Holder {
  std::uint32_t shard;
  std::uint32_t piece;
};

// The tensor as disjoint patches, each with the pieces that are copies of it.
struct PatchTable {
  BoxIndex index;
  Vector<Holder> holders;  // patch after patch
  // For each patch, and one past the last. Empty if they all have `holders_each`.
  Vector<std::uint32_t> holder_starts;
  std::size_t holders_each = 1;

  BoxView box(std::size_t patch) const { return index.boxes()[patch]; }
  Span<Holder> holders_of(std::size_t patch) const {
    if (holder_starts.empty()) return {holders.data() + patch * holders_each, holders_each};
    return {holders.data() + holder_starts[patch], holder_starts[patch + 1] - holder_starts[patch]};
  }
};

// Everything that the shards' views point into. Never changed once a Layout holds it.
struct LayoutData {
  // `boxes` are the patches, if they are known and already lined up.
  SHARDMATH_DETAIL_NOINLINE explicit LayoutData(DimsView tensor_shape, BoxList boxes = BoxList())
      : shape(tensor_shape), patches{BoxIndex::of_ordered(std::move(boxes)), {}, {}} {}

  Dims shape;
  ShardValues values = ShardValues::kReplicas;
  Vector<Shard> shards;
  RankOrder rank_order;
  PatchTable patches;
  Dims grid_buffer_shape;  // which the shards of a grid share
  Vector<std::int64_t> dims_pool;
  Vector<Piece> pieces;
  Vector<PieceList> piece_lists;
  Vector<BoxView> holes;
  Vector<FlatRange> flat_ranges;

  // A quantized table's scales and biases, of which each column shard has a copy.
  bool is_quantized = false;
  Vector<Box> compared_scales;  // empty if the copies are not to be compared

  // Of a table's row-wise optimizer state: the column at which each of the table's blocks ends.
  Vector<std::int64_t> column_block_ends;

  // A layout that only moves another's shards to other devices, or leaves some out, has just the
  // shards and their order. The rest is in `original`.
  Shared<const LayoutData> original;
  Shared<const LayoutData> patch_owner;  // null if it has its own patches

  // A copy in dims_pool, which must have been reserved in full if earlier copies are in use.
  DimsView keep(DimsView dims) {
    dims_pool.append(dims);
    return {dims_pool.end() - dims.size(), dims.size()};
  }
};

struct LayoutAccess {
  static Layout wrap(Shared<const LayoutData> data) {
    const LayoutData& original = data->original != nullptr ? *data->original : *data;
    Layout layout(original.shape, data->shards, original.values);
    layout.data_ = std::move(data);
    return layout;
  }

  // The same layout, with shards that differ only in where they are.
  static Layout with_shards(const Layout& layout, Vector<Shard> shards) {
    Shared<LayoutData> data = derive(layout, std::move(shards));
    const Shared<const LayoutData>& owner = layout.data_->patch_owner;
    data->patch_owner = owner != nullptr ? owner : layout.data_;
    return wrap(std::move(data));
  }

  // The same layout with only `shards`, whose patches these are.
  static Layout with_some_shards(const Layout& layout, Vector<Shard> shards, PatchTable patches) {
    Shared<LayoutData> data = derive(layout, std::move(shards));
    data->patches = std::move(patches);
    return wrap(std::move(data));
  }

  static const PatchTable& patches(const Layout& layout) {
    const LayoutData& data = *layout.data_;
    return data.patch_owner != nullptr ? data.patch_owner->patches : data.patches;
  }
  static bool is_quantized(const Layout& layout) { return original(layout).is_quantized; }
  static Span<Box> compared_scales(const Layout& layout) {
    return original(layout).compared_scales;
  }
  static Span<std::int64_t> column_block_ends(const Layout& layout) {
    return original(layout).column_block_ends;
  }
  static const RankOrder& rank_order(const Layout& layout) { return layout.data_->rank_order; }

 private:
  static Shared<LayoutData> derive(const Layout& layout, Vector<Shard> shards) {
    auto data = Shared<LayoutData>::make(layout.shape());
    data->original = layout.data_->original != nullptr ? layout.data_->original : layout.data_;
    data->rank_order = RankOrder(shards);
    data->shards = std::move(shards);
    return data;
  }

  static const LayoutData& original(const Layout& layout) {
    return layout.data_->original != nullptr ? *layout.data_->original : *layout.data_;
  }
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
