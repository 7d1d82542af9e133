#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

#include "shardmath/detail/support/hash.hpp"
#include "shardmath/values/owning_span.hpp"
#include "shardmath/values/result.hpp"
#include "shardmath/detail/base/shared.hpp"
#include "shardmath/detail/support/sort.hpp"
#include "shardmath/detail/support/vector.hpp"
#include "shardmath/detail/layout/box_index.hpp"
#include "shardmath/detail/layout/rank_order.hpp"
#include "shardmath/layout/shard.hpp"

SHARDMATH_NAMESPACE_BEGIN

// What the shards that hold one box have in it. Only replicas can be gathered or scattered.
enum class ShardValues {
  kReplicas,     // the tensor's values
  kPartialSums,  // terms of a reduction that has yet to be made
  kManual,       // values of their own, with no global meaning
};

namespace detail {

// One piece of one shard.
struct Holder {
  std::uint32_t shard;
  std::uint32_t piece;
};

// The tensor as disjoint patches, each with the pieces that are copies of it.
struct PatchTable {
  BoxIndex index;
  Vector<Holder> holders;               // patch after patch
  Vector<std::uint32_t> holder_starts;  // for each patch, and one past the last

  BoxView box(std::size_t patch) const { return index.boxes()[patch]; }
  Span<Holder> holders_of(std::size_t patch) const {
    return {holders.data() + holder_starts[patch], holder_starts[patch + 1] - holder_starts[patch]};
  }
};

// Everything that the shards' views point into. Never changed once a Layout holds it.
struct LayoutData {
  Dims shape;
  ShardValues values = ShardValues::kReplicas;
  Vector<Shard> shards;
  RankOrder rank_order;
  PatchTable patches;
  Vector<std::int64_t> dims_pool;
  Vector<Piece> pieces;
  Vector<PieceList> piece_lists;
  Vector<BoxView> holes;
  Vector<FlatRange> flat_ranges;

  // A quantized table's scales and biases, of which each column shard has a copy.
  bool is_quantized = false;
  Vector<Box> compared_scales;  // empty if the copies are not to be compared
};

struct PlacedShards {
  RankOrder rank_order;
  Vector<Shard> shards;
};

inline bool hold_same_pieces(const Shard& a, const Shard& b) {
  if (a.box != b.box || a.piece_count() != b.piece_count()) return false;
  for (std::size_t i = 0; i < a.piece_count(); ++i) {
    if (a.piece(i).box != b.piece(i).box) return false;
    if (a.piece(i).buffer_offset != b.piece(i).buffer_offset) return false;
  }
  return true;
}

inline Result<void> check_device_assignment(Span<std::int64_t> assignment) {
  SHARDMATH_DETAIL_TRY(check_shard_count(to_int64(assignment.size())));
  Vector<std::int64_t> ids(assignment.begin(), assignment.end());
  sort_ascending(ids.data(), ids.size());
  for (std::size_t i = 0; i < ids.size(); ++i) {
    if (ids[i] < 0) return invalid("the device assignment holds the negative id ", ids[i]);
    if (i > 0 && ids[i] == ids[i - 1]) {
      return invalid("the device assignment lists device ", ids[i], " twice");
    }
  }
  return {};
}

struct LayoutAccess;

}  // namespace detail

// Which buffer, on which device, holds which part of a tensor. Any two pieces are either the same
// box or disjoint. Immutable, cheap to copy, and safe to share between threads.
class Layout {
 public:
  SHARDMATH_DETAIL_OUT_OF_LINE_COPIES(Layout);

  DimsView shape() const& { return data_->shape; }
  std::size_t rank() const { return data_->shape.size(); }
  Span<Shard> shards() const& { return placed_ ? placed_->shards : data_->shards; }
  ShardValues values() const { return data_->values; }

  // The lists of a temporary keep it alive.
  detail::OwningSpan<std::int64_t, Layout> shape() &&;
  detail::OwningSpan<Shard, Layout> shards() &&;

  // The same layout with one given placement for each shard, in shards() order: for a notation
  // that names devices only, this says which process each belongs to.
  Result<Layout> with_placements(Span<Placement> placements) const {
    if (placements.size() != shards().size()) {
      return detail::invalid(placements.size(), " placements were given for ", shards().size(),
                             " shards");
    }
    detail::Vector<Shard> placed(shards().begin(), shards().end());
    for (std::size_t i = 0; i < placed.size(); ++i) {
      if (placements[i].rank < 0) {
        return detail::invalid("shard ", i, " has the negative rank ", placements[i].rank);
      }
      SHARDMATH_DETAIL_TRY(detail::check_device_type(placements[i].device_type));
      placed[i].placement = placements[i];
    }
    return with_shards(std::move(placed));
  }

  // The same layout with each shard's `device` d replaced by assignment[d]: the numbers in a
  // compiled program's sharding are positions in its device assignment. Shards keep their order and
  // their replica numbers. Where each shard's rank is its device, the ranks follow.
  Result<Layout> with_device_assignment(Span<std::int64_t> assignment) const {
    SHARDMATH_DETAIL_TRY(detail::check_device_assignment(assignment));
    detail::Vector<Shard> placed(shards().begin(), shards().end());
    bool names_processes = false;
    for (const Shard& shard : placed) {
      names_processes = names_processes || shard.placement.rank != shard.device;
    }
    for (Shard& shard : placed) {
      if (shard.device >= detail::to_int64(assignment.size())) {
        return detail::invalid("the layout names position ", shard.device,
                               ", but the device assignment has ", assignment.size(), " devices");
      }
      shard.device = assignment[detail::to_size(shard.device)];
      if (!names_processes) shard.placement.rank = shard.device;
    }
    return with_shards(std::move(placed));
  }

  // The same on every process that runs this release on the same kind of machine.
  std::size_t hash() const {
    detail::Hasher hasher;
    hasher.add(shape()).add(values()).add(data_->compared_scales.size());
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

  friend bool operator==(const Layout& a, const Layout& b) {
    if (a.shards().size() != b.shards().size()) return false;
    if (a.shape() != b.shape() || a.values() != b.values()) return false;
    if (a.data_->compared_scales != b.data_->compared_scales) return false;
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
  friend bool operator!=(const Layout& a, const Layout& b) { return !(a == b); }

 private:
  friend struct detail::LayoutAccess;

  explicit Layout(detail::Shared<const detail::LayoutData> data) : data_(std::move(data)) {}

  Layout with_shards(detail::Vector<Shard> placed) const {
    Layout layout(data_);
    layout.placed_ = detail::Shared<const detail::PlacedShards>::make(
        detail::PlacedShards{detail::RankOrder(placed), std::move(placed)});
    return layout;
  }

  detail::Kept<const detail::LayoutData> data_;
  detail::Kept<const detail::PlacedShards> placed_;  // null unless made by with_shards
};

inline detail::OwningSpan<std::int64_t, Layout> Layout::shape() && { return {shape(), *this}; }
inline detail::OwningSpan<Shard, Layout> Layout::shards() && { return {shards(), *this}; }

namespace detail {

// The same for `make_layout(...)->shards()`, where `->` hides that the layout is a temporary.
template <>
struct Expiring<Layout> {
  struct Temporary : Layout {
    OwningSpan<std::int64_t, Layout> shape() const { return {Layout::shape(), *this}; }
    OwningSpan<Shard, Layout> shards() const { return {Layout::shards(), *this}; }
  };

  static Expiring arrow(const Layout* value) { return {{*value}}; }
  const Temporary* operator->() const { return &layout; }

  Temporary layout;
};

struct LayoutAccess {
  static Layout wrap(Shared<const LayoutData> data) { return Layout(std::move(data)); }
  static const PatchTable& patches(const Layout& layout) { return layout.data_->patches; }
  static bool is_quantized(const Layout& layout) { return layout.data_->is_quantized; }
  static Span<Box> compared_scales(const Layout& layout) { return layout.data_->compared_scales; }
  static const RankOrder& rank_order(const Layout& layout) {
    return layout.placed_ ? layout.placed_->rank_order : layout.data_->rank_order;
  }
};

}  // namespace detail
SHARDMATH_NAMESPACE_END

template <>
struct std::hash<shardmath::Layout> {
  std::size_t operator()(const shardmath::Layout& layout) const { return layout.hash(); }
};
