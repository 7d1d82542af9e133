// SPDX-License-Identifier: Apache-2.0
// Cuts a region into cells, so that each box of a list either covers a cell or misses it.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/layout/box_index.hpp"
#include "shardmath/detail/support/sort.hpp"
#include "shardmath/detail/support/vector.hpp"
#include "shardmath/values/function_ref.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// Takes a cell and the positions of the boxes that cover it. Returns false to stop.
using CellVisitor = FunctionRef<bool(BoxView, Span<std::uint32_t>)>;

// A k-d partition. Each cut halves the faces that lie inside the cell in one dim, so the depth is
// logarithmic, and only the path to the current cell is kept.
class CellCutter {
 public:
  CellCutter(BoxView region, const BoxList& boxes, CellVisitor visit)
      : cell_(region), boxes_(boxes), visit_(visit) {}

  // `candidates` are positions in the list. False if the visitor stopped it.
  bool cut(Span<std::uint32_t> candidates) {
    const std::size_t inherited = covering_.size();
    Vector<std::uint32_t> partial;
    for (const std::uint32_t box : candidates) {
      if (overlaps(boxes_[box], cell_)) (covers(boxes_[box]) ? covering_ : partial).push_back(box);
    }
    const bool goes_on = partial.empty() ? visit_(cell_, covering_) : cut_in_two(partial);
    covering_.resize(inherited);
    return goes_on;
  }

 private:
  struct Plane {
    std::size_t dim;
    std::int64_t index;
  };

  bool covers(BoxView box) const {
    for (std::size_t dim = 0; dim < box.rank(); ++dim) {
      if (box.offset[dim] > cell_.offset[dim] || box.end(dim) < cell_.end(dim)) return false;
    }
    return true;
  }

  bool cut_in_two(Span<std::uint32_t> partial) {
    const Plane plane = best_plane(partial);
    std::int64_t& offset = cell_.offset[plane.dim];
    std::int64_t& extent = cell_.extent[plane.dim];
    const std::int64_t begin = offset;
    const std::int64_t end = offset + extent;
    extent = plane.index - begin;
    if (!cut(partial)) return false;
    offset = plane.index;
    extent = end - plane.index;
    if (!cut(partial)) return false;
    offset = begin;
    extent = end - begin;
    return true;
  }

  // Of each dim's median face, the one whose plane runs through the fewest boxes.
  Plane best_plane(Span<std::uint32_t> partial) {
    Plane best{};
    std::size_t fewest_crossed = SIZE_MAX;
    for (std::size_t dim = 0; dim < cell_.rank() && fewest_crossed > 0; ++dim) {
      faces_.clear();
      for (const std::uint32_t member : partial) {
        const BoxView box = boxes_[member];
        if (box.offset[dim] > cell_.offset[dim]) faces_.push_back(box.offset[dim]);
        if (box.end(dim) < cell_.end(dim)) faces_.push_back(box.end(dim));
      }
      if (faces_.empty()) continue;
      sort_ascending(faces_.data(), faces_.size());
      const std::int64_t median = faces_[faces_.size() / 2];
      std::size_t crossed = 0;
      for (const std::uint32_t member : partial) {
        if (boxes_[member].offset[dim] < median && median < boxes_[member].end(dim)) ++crossed;
      }
      if (crossed < fewest_crossed) {
        fewest_crossed = crossed;
        best = {dim, median};
      }
    }
    return best;
  }

  Box cell_;
  const BoxList& boxes_;
  CellVisitor visit_;
  Vector<std::uint32_t> covering_;
  Vector<std::int64_t> faces_;
};

// The cells tile `region`, which is not empty. False if the visitor stopped it.
inline bool for_each_cell(BoxView region, const BoxList& boxes, CellVisitor visit) {
  Vector<std::uint32_t> all;
  for (std::uint32_t box = 0; box < boxes.size(); ++box) all.push_back(box);
  return CellCutter(region, boxes, visit).cut(all);
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
