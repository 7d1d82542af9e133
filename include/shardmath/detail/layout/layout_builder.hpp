// SPDX-License-Identifier: Apache-2.0
// Builds and validates a layout of arbitrary boxes. Every notation that is not a grid ends here.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include "shardmath/detail/base/shared.hpp"
#include "shardmath/detail/layout/coverage.hpp"
#include "shardmath/detail/layout/find_holes.hpp"
#include "shardmath/detail/layout/find_patches.hpp"
#include "shardmath/detail/layout/layout_data.hpp"
#include "shardmath/detail/support/checks.hpp"
#include "shardmath/detail/support/numbering.hpp"
#include "shardmath/detail/support/sort.hpp"
#include "shardmath/detail/support/vector.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

struct BoxPair {
  std::size_t first;
  std::size_t second;
};

// The first two boxes that overlap, if any do.
inline std::optional<BoxPair> first_overlap(const BoxIndex& index) {
  Vector<std::uint32_t> found;
  for (std::size_t i = 0; i < index.boxes().size(); ++i) {
    index.find(index.boxes()[i], found);
    if (found.size() < 2) continue;
    sort_ascending(found.data(), found.size());
    return BoxPair{found[0], found[1]};
  }
  return std::nullopt;
}

inline Result<void> check_box_count(std::int64_t count) {
  if (count <= kMaxBoxes) return {};
  return fail(ErrorCode::kLimitExceeded, "a layout may hold at most ", kMaxBoxes, " boxes");
}

// The first fault in what is added is kept and reported by build(), so callers need not test each
// step. Ask has_failed() only to leave a long loop early.
class LayoutBuilder {
 public:
  explicit LayoutBuilder(DimsView shape) : status_(check_shape(shape)) {
    if (status_.ok()) shape_ = shape;
  }

  bool has_failed() const { return !status_.ok(); }

  // A shard of one box, which may be empty. An empty `buffer_shape` means no padding.
  void add_shard(std::int64_t device, Placement placement, BoxView box,
                 DimsView buffer_shape = {}) {
    const Piece piece{box, zeros(shape_.size())};
    add_shard_of_pieces(device, placement, {&piece, 1}, buffer_shape);
  }

  // The pieces may leave holes in the buffer, but not overlap there. Empty ones are dropped.
  void add_shard_of_pieces(std::int64_t device, Placement placement, Span<Piece> pieces,
                           DimsView buffer_shape = {}) {
    if (status_.ok()) status_ = try_add(device, placement, pieces, buffer_shape);
  }

  // `range` is valid, and `pieces` are its boxes. Either all of a layout's shards are flat, or
  // none.
  void add_flat_shard(std::int64_t device, Placement placement, FlatRange range,
                      Span<Piece> pieces) {
    if (status_.ok()) status_ = admit(device, placement, pieces.size());
    if (!status_.ok()) return;
    Box bounds = pieces.empty() ? whole_box(zeros(rank())) : pieces[0].box;
    for (const Piece& piece : pieces) enclose(bounds, piece.box);
    entries_.push_back({device, placement, /*has_list=*/true, pieces.size()});
    flat_ranges_.push_back(range);
    store({bounds.offset, bounds.extent, shape_});
    store_list(shape_, pieces);
  }

  // For a quantized table. Plans compare the replicas within `compared_scales`, which may be empty.
  void set_quantized(Span<Box> compared_scales) {
    is_quantized_ = true;
    compared_scales_.append(compared_scales);
  }

  // For a table's row-wise optimizer state.
  void add_column_block_ends(Span<std::int64_t> ends) { column_block_ends_.append(ends); }

  // For shards that already have their numbers: one for each.
  void set_replicas(Vector<std::int64_t> replicas) { replicas_ = std::move(replicas); }

  // Unless they were set, numbers as replicas, in the order they were added, the shards that hold
  // the same pieces.
  Result<Layout> build(ShardValues values = ShardValues::kReplicas, bool allow_gaps = false) && {
    SHARDMATH_TRY(status_);
    SHARDMATH_TRY(check_enum("ShardValues", values, ShardValues::kManual));
    auto data = Shared<LayoutData>::make(shape_);
    data->values = values;
    data->dims_pool = std::move(dims_pool_);
    data->flat_ranges = std::move(flat_ranges_);
    data->is_quantized = is_quantized_;
    data->compared_scales = std::move(compared_scales_);
    data->column_block_ends = std::move(column_block_ends_);
    make_shards(*data);
    data->patches = make_patch_table(shape_.size(), data->shards);
    SHARDMATH_TRY(check_patches(data->patches, allow_gaps));
    if (replicas_.empty()) number_replicas(data->shards);
    for (std::size_t i = 0; i < replicas_.size(); ++i) data->shards[i].replica = replicas_[i];
    data->rank_order = RankOrder(data->shards);
    return LayoutAccess::wrap(std::move(data));
  }

 private:
  struct Entry {
    std::int64_t device;
    Placement placement;
    bool has_list = false;  // false where the shard's box says it all
    std::size_t listed_pieces = 0;
    std::size_t holes = 0;
  };

  Result<void> admit(std::int64_t device, Placement placement, std::size_t box_count) {
    const std::size_t shard = entries_.size();
    SHARDMATH_TRY(check_shard_count(to_int64(shard) + 1));
    box_count_ += to_int64(box_count);
    SHARDMATH_TRY(check_box_count(box_count_));
    if (device < 0 || placement.rank < 0) {
      return invalid("shard ", shard, " has device ", device, " and rank ", placement.rank,
                     "; neither may be negative");
    }
    return check_device_type(placement.device_type);
  }

  Result<void> try_add(std::int64_t device, Placement placement, Span<Piece> pieces,
                       DimsView buffer_shape) {
    const std::size_t shard = entries_.size();
    SHARDMATH_TRY(admit(device, placement, pieces.size()));
    if (pieces.empty()) return invalid("shard ", shard, " has no box");

    filled_.clear();
    for (const Piece& piece : pieces) {
      if (!lies_within(piece.box, shape_)) {
        return outside_error(concat("shard ", shard, "'s box"), piece.box, shape_);
      }
      if (!piece.box.empty()) filled_.push_back(piece);
    }
    Box bounds = filled_.empty() ? pieces[0].box : filled_[0].box;
    for (const Piece& piece : filled_) enclose(bounds, piece.box);

    Dims data_shape = bounds.extent;
    const bool is_plain = filled_.empty() ||
                          (filled_.size() == 1 && filled_[0].buffer_offset == zeros(shape_.size()));
    if (!is_plain) {
      const Result<Dims> joined = shape_around_pieces(shard);
      SHARDMATH_TRY(joined);
      data_shape = *joined;
    }
    if (buffer_shape.empty()) buffer_shape = data_shape;
    SHARDMATH_TRY(check_shape(buffer_shape, "buffer shape"));
    if (!lies_within(whole_box(data_shape), buffer_shape)) {
      return invalid("shard ", shard, "'s data of shape ", data_shape,
                     " does not fit its buffer shape ", buffer_shape);
    }

    entries_.push_back({device, placement, !is_plain, is_plain ? 0 : filled_.size()});
    store({bounds.offset, bounds.extent, buffer_shape});
    if (is_plain) return {};
    store_list(data_shape, filled_);
    return store_holes(shard, data_shape);
  }

  // The box from the buffer's origin around filled_.
  Result<Dims> shape_around_pieces(std::size_t shard) const {
    const Dims largest_shape = Dims::filled(rank(), kMaxBytes);
    Box bounds(zeros(rank()), zeros(rank()));
    for (const Piece& piece : filled_) {
      const BoxView box{piece.buffer_offset, piece.box.extent};
      if (has_too_many_dims(box.offset)) {
        return too_many_dims_error(concat("a buffer offset of shard ", shard));
      }
      if (!lies_within(box, largest_shape)) {
        return invalid("shard ", shard, "'s piece ", piece.box, " has the buffer offset ",
                       box.offset, ", which is no place for it in a buffer of rank ", rank());
      }
      enclose(bounds, box);
    }
    return bounds.extent;
  }

  // Fails if filled_ overlap in the buffer.
  Result<void> store_holes(std::size_t shard, DimsView data_shape) {
    BoxList in_buffer(rank());
    for (const Piece& piece : filled_) in_buffer.push_back({piece.buffer_offset, piece.box.extent});
    const BoxIndex index = BoxIndex::of_any(std::move(in_buffer));
    if (const auto pair = first_overlap(index)) {
      return fail(ErrorCode::kOverlap, "two pieces of shard ", shard, " overlap in its buffer, at ",
                  intersect(index.boxes()[pair->first], index.boxes()[pair->second]));
    }
    if (count_uncovered(whole_box(data_shape), index.boxes()) == 0) return {};

    const std::optional<BoxList> holes =
        find_holes(whole_box(data_shape), index.boxes(), kMaxBoxes - box_count_);
    if (!holes) {
      return fail(ErrorCode::kLimitExceeded, "the holes between the ", filled_.size(),
                  " pieces of shard ", shard, " take the layout past ", kMaxBoxes, " boxes");
    }
    box_count_ += to_int64(holes->size());
    entries_.back().holes = holes->size();
    for (std::size_t i = 0; i < holes->size(); ++i) store({(*holes)[i].offset, (*holes)[i].extent});
    return {};
  }

  void store_list(DimsView data_shape, Span<Piece> pieces) {
    store({data_shape});
    for (const Piece& piece : pieces) {
      store({piece.box.offset, piece.box.extent, piece.buffer_offset});
    }
  }

  void store(Span<DimsView> lists) {
    for (const DimsView list : lists) dims_pool_.append(list);
  }

  // Reads the pool back in the order that it was stored.
  void make_shards(LayoutData& data) const {
    const std::int64_t* cursor = data.dims_pool.data();
    const auto next = [&] { return DimsView(std::exchange(cursor, cursor + rank()), rank()); };

    // Reserved in full, because the shards point into them.
    std::size_t list_total = 0;
    std::size_t piece_total = 0;
    std::size_t hole_total = 0;
    for (const Entry& entry : entries_) {
      list_total += entry.has_list ? 1 : 0;
      piece_total += entry.listed_pieces;
      hole_total += entry.holes;
    }
    data.piece_lists.reserve(list_total);
    data.pieces.reserve(piece_total);
    data.holes.reserve(hole_total);

    data.shards.reserve(entries_.size());
    for (const Entry& entry : entries_) {
      const BoxView box{next(), next()};
      const DimsView buffer_shape = next();
      const PieceList* several = nullptr;
      if (entry.has_list) {
        const Span<Piece> pieces(data.pieces.end(), entry.listed_pieces);
        const Span<BoxView> holes(data.holes.end(), entry.holes);
        const FlatRange* const flat_range =
            data.flat_ranges.empty() ? nullptr : &data.flat_ranges[data.shards.size()];
        data.piece_lists.push_back({pieces, next(), holes, flat_range});
        several = &data.piece_lists.back();
        for (std::size_t i = 0; i < entry.listed_pieces; ++i) {
          data.pieces.push_back({{next(), next()}, next()});
        }
        for (std::size_t i = 0; i < entry.holes; ++i) data.holes.push_back({next(), next()});
      }
      data.shards.push_back(
          ShardAccess::make(entry.device, entry.placement, box, buffer_shape, several));
    }
  }

  Result<void> check_patches(const PatchTable& patches, bool allow_gaps) const {
    if (const auto pair = first_overlap(patches.index)) {
      const auto [a, b] = *pair;
      return fail(ErrorCode::kOverlap, "shard ", patches.holders_of(a)[0].shard, "'s box ",
                  patches.box(a), " and shard ", patches.holders_of(b)[0].shard, "'s box ",
                  patches.box(b), " overlap in ", intersect(patches.box(a), patches.box(b)));
    }
    if (!allow_gaps && count_uncovered(whole_box(shape_), patches.index.boxes()) > 0) {
      return gap_error("shard", whole_box(shape_), patches.index.boxes());
    }
    return {};
  }

  // An empty shard is a replica of nothing.
  static void number_replicas(Vector<Shard>& shards) {
    Numbering kinds;
    Vector<const Shard*> latest_of_kind;
    for (Shard& shard : shards) {
      if (shard.piece_count() == 0) continue;
      Hasher hasher;
      for (std::size_t i = 0; i < shard.piece_count(); ++i) {
        hasher.add(shard.piece(i).box.offset).add(shard.piece(i).buffer_offset);
      }
      const std::uint32_t kind = kinds.number_of(hasher.value(), [&](std::uint32_t seen) {
        return hold_same_pieces(*latest_of_kind[seen], shard);
      });
      if (kind == latest_of_kind.size()) {
        latest_of_kind.push_back(&shard);
      } else {
        shard.replica = std::exchange(latest_of_kind[kind], &shard)->replica + 1;
      }
    }
  }

  std::size_t rank() const { return shape_.size(); }

  Result<void> status_;
  Dims shape_;
  std::int64_t box_count_ = 0;
  Vector<Entry> entries_;
  Vector<std::int64_t> dims_pool_;
  Vector<FlatRange> flat_ranges_;
  Vector<std::int64_t> replicas_;
  bool is_quantized_ = false;
  Vector<Box> compared_scales_;
  Vector<std::int64_t> column_block_ends_;
  Vector<Piece> filled_;  // the non-empty pieces of the shard being added
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
