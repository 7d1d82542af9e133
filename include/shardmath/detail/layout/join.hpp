// SPDX-License-Identifier: Apache-2.0
// Moves the shards of several layouts to their places in one tensor.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include "shardmath/detail/layout/layout_builder.hpp"
#include "shardmath/detail/layout/piece_store.hpp"
#include "shardmath/detail/support/flat_boxes.hpp"
#include "shardmath/layout/join.hpp"

SHARDMATH_NAMESPACE_BEGIN

namespace detail {

// The dim of the joined tensor along which its parts lie. A stack's parts lack it.
struct JoinedDim {
  std::size_t dim;
  bool is_new;

  // A part's list of dims at the joined rank, with `value` in a new dim.
  Dims widen(DimsView dims, std::int64_t value) const {
    if (!is_new) return dims;
    Dims wide = dims.subspan(0, dim);
    wide.push_back(value);
    for (std::size_t i = dim; i < dims.size(); ++i) wide.push_back(dims[i]);
    return wide;
  }

  // A box of the part that starts at `start`, in the joined tensor.
  Box place(BoxView box, std::int64_t start) const {
    Box placed(widen(box.offset, 0), widen(box.extent, 1));
    placed.offset[dim] += start;
    return placed;
  }
};

inline Result<JoinedDim> find_joined_dim(Span<Layout> parts, std::int64_t dim, bool is_new) {
  if (parts.empty()) return invalid("there are no layouts to join");
  const std::int64_t rank = to_int64(parts[0].rank()) + (is_new ? 1 : 0);
  if (to_size(rank) > kMaxRank) return too_many_dims_error("the stacked shape");
  if (dim < -rank || dim >= rank) {
    return invalid(is_new ? "a stack of shape " : "shape ", parts[0].shape(), " has no dim ", dim);
  }
  return JoinedDim{to_size(dim < 0 ? dim + rank : dim), is_new};
}

inline Result<void> check_joinable(Span<Layout> parts, std::size_t number, JoinedDim along) {
  const Layout& first = parts[0];
  const Layout& part = parts[number];
  Dims section = part.shape();
  if (!along.is_new && part.rank() == first.rank()) section[along.dim] = first.shape()[along.dim];
  if (DimsView(section) != first.shape()) {
    return invalid("layout ", number, " has shape ", part.shape(), " and layout 0 has shape ",
                   first.shape(),
                   along.is_new ? "; stacked shapes must be equal"
                                : concat("; they may differ only in dim ", along.dim));
  }
  if (part.values() != first.values()) {
    return invalid("layout ", number, " holds ", to_string(part.values()), " and layout 0 holds ",
                   to_string(first.values()));
  }
  if (LayoutAccess::column_block_ends(part) != LayoutAccess::column_block_ends(first)) {
    return fail(ErrorCode::kUnsupported, "layout ", number,
                " is the row state of column blocks that end at ",
                LayoutAccess::column_block_ends(part), ", and layout 0 of blocks that end at ",
                LayoutAccess::column_block_ends(first));
  }
  const bool is_last_dim = along.dim + (along.is_new ? 0 : 1) == part.rank();
  if (LayoutAccess::is_quantized(part) && is_last_dim && (along.is_new || parts.size() > 1)) {
    return fail(ErrorCode::kUnsupported, "layout ", number,
                " has quantized rows, each with its own scale and bias, so they cannot be joined "
                "along their bytes in dim ",
                along.dim);
  }
  return {};
}

inline Result<Dims> joined_shape(Span<Layout> parts, JoinedDim along) {
  Dims shape = along.widen(parts[0].shape(), 1);
  std::int64_t& length = shape[along.dim];
  length = 0;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    SHARDMATH_TRY(check_joinable(parts, i, along));
    length = checked_add(length, along.is_new ? 1 : parts[i].shape()[along.dim]);
    if (length == kOverflow) {
      return fail(ErrorCode::kLimitExceeded, "the first ", i + 1,
                  " layouts have more than 2^62 indices in dim ", along.dim);
    }
  }
  SHARDMATH_TRY(check_shape(shape));
  return shape;
}

class Joiner {
 public:
  // `shape` is the parts' joined_shape.
  Joiner(Span<Layout> parts, JoinedDim along, DimsView shape)
      : parts_(parts), along_(along), shape_(shape), builder_(shape) {
    for (std::size_t dim = 0; dim < along.dim; ++dim) stays_flat_ = stays_flat_ && shape[dim] <= 1;
    for (const Layout& part : parts) {
      stays_flat_ = stays_flat_ && (part.shards().empty() || part.shards()[0].flat_range());
    }
  }

  Result<Layout> join() && {
    SHARDMATH_TRY(check_counts());
    Vector<std::int64_t> replicas;
    for (const Layout& part : parts_) {
      part_shape_ = along_.widen(part.shape(), 1);
      for (const Shard& shard : part.shards()) {
        add(shard);
        replicas.push_back(shard.replica);
      }
      if (LayoutAccess::is_quantized(part)) add_scales(part);
      start_ += part_shape_[along_.dim];
      elements_before_ += element_count(part_shape_);
    }
    builder_.set_replicas(std::move(replicas));
    // States that lie end to end have their blocks over again, unlike the state of joined tables.
    const Span<std::int64_t> ends = LayoutAccess::column_block_ends(parts_[0]);
    const std::size_t repeats =
        along_.dim + 1 == shape_.size() && ends.size() > 1 ? parts_.size() : 1;
    for (std::size_t i = 0; i < repeats; ++i) builder_.add_column_block_ends(ends);
    // Any gap is one that a part was allowed.
    return std::move(builder_).build(parts_[0].values(), /*allow_gaps=*/true);
  }

 private:
  // The dim along which a flat range's elements follow each other.
  static std::size_t row_dim(DimsView shape) {
    std::size_t dim = shape.size() - 1;
    while (dim > 0 && shape[dim] == 1) --dim;
    return dim;
  }

  static std::int64_t count_rows(DimsView shape, FlatRange range) {
    if (range.extent == 0) return 0;
    const std::int64_t width = shape[row_dim(shape)];
    return (range.offset + range.extent - 1) / width - range.offset / width + 1;
  }

  // Before anything is stored.
  Result<void> check_counts() const {
    std::int64_t shard_count = 0;
    std::int64_t box_count = 0;
    for (const Layout& part : parts_) {
      shard_count += to_int64(part.shards().size());
      SHARDMATH_TRY(check_shard_count(shard_count));
    }
    for (const Layout& part : parts_) {
      const Dims shape = along_.widen(part.shape(), 1);
      for (const Shard& shard : part.shards()) {
        const std::optional<FlatRange> range = shard.flat_range();
        box_count +=
            range && !stays_flat_ ? count_rows(shape, *range) : to_int64(shard.piece_count());
        SHARDMATH_TRY(check_box_count(box_count));
      }
    }
    return {};
  }

  void add(const Shard& shard) {
    const std::optional<FlatRange> range = shard.flat_range();
    if (!range) return add_boxes(shard);
    return stays_flat_ ? add_flat(shard, *range) : add_rows(shard, *range);
  }

  void add_boxes(const Shard& shard) {
    PieceStore pieces(shape_.size());
    if (shard.piece_count() == 0) pieces.add(along_.place(shard.box, start_), zeros(shape_.size()));
    for (std::size_t i = 0; i < shard.piece_count(); ++i) {
      const Piece piece = shard.piece(i);
      pieces.add(along_.place(piece.box, start_), along_.widen(piece.buffer_offset, 0));
    }
    builder_.add_shard_of_pieces(shard.device, shard.placement, pieces.list(),
                                 along_.widen(shard.buffer_shape, 1));
  }

  void add_flat(const Shard& shard, FlatRange range) {
    PieceStore pieces(shape_.size());
    range.offset += elements_before_;
    for_each_box_between(shape_, range.offset, range.offset + range.extent,
                         [&](BoxView box) { pieces.add(box, box.offset); });
    builder_.add_flat_shard(shard.device, shard.placement, range, pieces.list());
  }

  // The range is no stretch of the joined tensor, so its rows lie end to end in one long one.
  void add_rows(const Shard& shard, FlatRange range) {
    PieceStore pieces(shape_.size());
    const std::size_t dim = row_dim(part_shape_);
    const DimsView origin = zeros(shape_.size());
    Dims buffer_shape = Dims::filled(shape_.size(), 1);
    Dims in_buffer = origin;
    if (range.extent == 0) pieces.add(whole_box(origin), origin);
    for (std::int64_t& done = in_buffer[dim]; done < range.extent;) {
      Box row(unflatten_index(range.offset + done, part_shape_), buffer_shape);
      row.extent[dim] = smaller(part_shape_[dim] - row.offset[dim], range.extent - done);
      row.offset[along_.dim] += start_;
      pieces.add(row, in_buffer);
      done += row.extent[dim];
    }
    buffer_shape[dim] = range.padded_extent;
    builder_.add_shard_of_pieces(shard.device, shard.placement, pieces.list(), buffer_shape);
  }

  void add_scales(const Layout& part) {
    Vector<Box> scales;
    for (const Box& box : LayoutAccess::compared_scales(part)) {
      scales.push_back(along_.place(box, start_));
    }
    builder_.set_quantized(scales);
  }

  Span<Layout> parts_;
  JoinedDim along_;
  Dims shape_;
  LayoutBuilder builder_;
  bool stays_flat_ = true;

  // Of the part being added.
  Dims part_shape_;  // at the joined rank
  std::int64_t start_ = 0;
  std::int64_t elements_before_ = 0;
};

inline Result<Layout> join(Span<Layout> parts, std::int64_t dim, bool is_new) {
  SHARDMATH_ASSIGN_OR_RETURN(const JoinedDim along, find_joined_dim(parts, dim, is_new));
  SHARDMATH_ASSIGN_OR_RETURN(const Dims shape, joined_shape(parts, along));
  return Joiner(parts, along, shape).join();
}

}  // namespace detail

SHARDMATH_DETAIL_API Result<Layout> concatenate(Span<Layout> layouts, std::int64_t dim) {
  return detail::join(layouts, dim, /*is_new=*/false);
}

SHARDMATH_DETAIL_API Result<Layout> stack(Span<Layout> layouts, std::int64_t dim) {
  return detail::join(layouts, dim, /*is_new=*/true);
}

SHARDMATH_NAMESPACE_END
