// SPDX-License-Identifier: Apache-2.0
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <utility>

#include "shardmath/detail/support/index_math.hpp"
#include "shardmath/detail/support/object_vector.hpp"
#include "shardmath/detail/support/vector.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// Boxes of one rank, stored flat: a Box has room for 16 dims, which is too much to keep millions.
class BoxList {
 public:
  explicit BoxList(std::size_t rank = 0) : rank_(rank) {}
  // `count` boxes for set() to fill in.
  BoxList(std::size_t rank, std::size_t count)
      : rank_(rank), size_(count), values_(count * 2 * rank) {}

  std::size_t rank() const { return rank_; }
  std::size_t size() const { return size_; }
  void reserve(std::size_t count) { values_.reserve(count * 2 * rank_); }

  SHARDMATH_DETAIL_NOINLINE void push_back(BoxView box) {
    values_.append(box.offset);
    values_.append(box.extent);
    ++size_;
  }

  void set(std::size_t index, std::size_t dim, std::int64_t offset, std::int64_t extent) {
    std::int64_t* box = values_.data() + index * 2 * rank_;
    std::int64_t* extents = box + rank_;
    box[dim] = offset;
    extents[dim] = extent;
  }

  // Valid until the list grows.
  BoxView operator[](std::size_t index) const {
    const std::int64_t* first = values_.data() + index * 2 * rank_;
    return {DimsView(first, rank_), DimsView(first + rank_, rank_)};
  }

 private:
  std::size_t rank_;
  std::size_t size_ = 0;
  Vector<std::int64_t> values_;
};

// Finds the boxes that overlap a query without looking at the rest: the boxes are lined up so that
// neighbours lie close, and each level of a tree keeps the bounds of eight entries of the last.
class BoxIndex {
 public:
  BoxIndex() = default;

  // For boxes that are already lined up, as the tiles of a grid are. Takes linear time.
  static BoxIndex of_ordered(BoxList boxes) { return BoxIndex(std::move(boxes), {}); }

  static BoxIndex of_any(BoxList boxes) {
    Vector<std::uint32_t> order(boxes.size());
    std::iota(order.begin(), order.end(), 0U);
    line_up(boxes, order.data(), order.size());
    return BoxIndex(std::move(boxes), std::move(order));
  }

  const BoxList& boxes() const { return boxes_; }

  // The position in boxes() of the one at `place` in the line. Searching for each box of one index
  // in another is much faster in this order, as each search goes where the last one did.
  std::uint32_t box_at(std::size_t place) const {
    return order_.empty() ? static_cast<std::uint32_t>(place) : order_[place];
  }

  // Replaces `found` with the positions in boxes() of those that overlap `query`, in no set order.
  // Stops when it has `at_most`.
  void find(BoxView query, Vector<std::uint32_t>& found, std::size_t at_most = SIZE_MAX) const {
    found.clear();
    search(levels_.size(), 0, query, found, at_most);
  }

 private:
  static constexpr std::size_t kFanOut = 8;

  BoxIndex(BoxList boxes, Vector<std::uint32_t> order)
      : boxes_(std::move(boxes)), order_(std::move(order)), lined_up_(boxes_.rank()) {
    lined_up_.reserve(order_.size());
    for (const std::uint32_t box : order_) lined_up_.push_back(boxes_[box]);
    while (entries(levels_.size()).size() > kFanOut) add_level();
  }

  // Level 0 is the boxes themselves, lined up.
  const BoxList& entries(std::size_t level) const {
    return level > 0 ? levels_[level - 1] : order_.empty() ? boxes_ : lined_up_;
  }

  void add_level() {
    const BoxList& below = entries(levels_.size());
    BoxList level(boxes_.rank());
    level.reserve(below.size() / kFanOut + 1);
    Box bounds = below[0];
    for (std::size_t first = 0; first < below.size(); first += kFanOut) {
      const BoxView leader = below[first];
      for (std::size_t dim = 0; dim < leader.rank(); ++dim) {
        bounds.offset[dim] = leader.offset[dim];
        bounds.extent[dim] = leader.extent[dim];
      }
      for (std::size_t i = first + 1; i < smaller(first + kFanOut, below.size()); ++i) {
        enclose(bounds, below[i]);
      }
      level.push_back(bounds);
    }
    levels_.emplace_back(std::move(level));
  }

  void search(std::size_t level, std::size_t first, BoxView query, Vector<std::uint32_t>& found,
              std::size_t at_most) const {
    const BoxList& list = entries(level);
    const std::size_t end = smaller(first + kFanOut, list.size());
    for (std::size_t i = first; i < end && found.size() < at_most; ++i) {
      if (!overlaps(list[i], query)) continue;
      if (level == 0) {
        found.push_back(box_at(i));
      } else {
        search(level - 1, i * kFanOut, query, found, at_most);
      }
    }
  }

  // Unlike a corner, this tells a long row from a long column that starts next to it.
  static std::int64_t middle(BoxView box, std::size_t dim) {
    return box.offset[dim] + box.extent[dim] / 2;
  }

  // Ties are broken too, or a row of boxes on a cut would be scattered over both halves.
  static bool precedes(BoxView a, BoxView b, std::size_t dim) {
    if (middle(a, dim) != middle(b, dim)) return middle(a, dim) < middle(b, dim);
    return std::lexicographical_compare(a.offset.begin(), a.offset.end(), b.offset.begin(),
                                        b.offset.end());
  }

  // The dim along which the boxes lie furthest apart for their length. Cutting along any other
  // would leave long boxes reaching into both halves.
  static std::size_t most_separating_dim(const BoxList& boxes, Span<std::uint32_t> members) {
    std::size_t best_dim = 0;
    double best_separation = -1;
    for (std::size_t dim = 0; dim < boxes.rank(); ++dim) {
      std::int64_t lowest = kMaxBytes;
      std::int64_t highest = 0;
      double total_extent = 1;
      for (const std::uint32_t member : members) {
        lowest = smaller(lowest, middle(boxes[member], dim));
        highest = larger(highest, middle(boxes[member], dim));
        total_extent += static_cast<double>(boxes[member].extent[dim]);
      }
      const double separation = static_cast<double>(highest - lowest) / total_extent;
      if (separation > best_separation) {
        best_separation = separation;
        best_dim = dim;
      }
    }
    return best_dim;
  }

  // A k-d ordering. It cuts at powers of two, so that the tree's groups never straddle a cut.
  static void line_up(const BoxList& boxes, std::uint32_t* members, std::size_t count) {
    if (count <= kFanOut || boxes.rank() == 0) return;
    std::size_t cut = kFanOut;
    while (cut * 2 < count) cut *= 2;
    const std::size_t dim = most_separating_dim(boxes, {members, count});
    std::nth_element(
        members, members + cut, members + count,
        [&](std::uint32_t a, std::uint32_t b) { return precedes(boxes[a], boxes[b], dim); });
    line_up(boxes, members, cut);
    line_up(boxes, members + cut, count - cut);
  }

  BoxList boxes_;
  Vector<std::uint32_t> order_;  // empty if boxes_ is lined up as it is
  BoxList lined_up_;             // boxes_ in that order, so that a group shares cache lines
  ObjectVector<BoxList> levels_;
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
