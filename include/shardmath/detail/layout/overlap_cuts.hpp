// SPDX-License-Identifier: Apache-2.0
// Cuts pieces that overlap in part, until any two are equal or disjoint.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "shardmath/detail/layout/cells.hpp"
#include "shardmath/detail/layout/find_patches.hpp"
#include "shardmath/detail/support/errors.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// Takes every piece of a layout through add(), and after cut() gives each one's parts.
class OverlapCuts {
 public:
  // The pieces lie within `shape`, which must outlive this.
  explicit OverlapCuts(DimsView shape)
      : shape_(shape), distinct_(shape.size()), cells_(shape.size()) {}

  void add(const Piece& piece) {
    const std::uint32_t number = distinct_.number_of(piece.box);
    if (number == copies_.size()) copies_.push_back(0);
    ++copies_[number];
    numbers_.push_back(number);
  }

  // The parts are counted before any is stored.
  Result<void> cut() {
    const BoxIndex index = BoxIndex::of_any(distinct_.take());
    BoxList tangled(shape_.size());
    Vector<std::uint32_t> number_of_tangled;
    Vector<std::uint32_t> found;
    std::int64_t part_count = 0;
    for (std::uint32_t number = 0; number < index.boxes().size(); ++number) {
      index.find(index.boxes()[number], found, /*at_most=*/2);
      if (found.size() < 2) {
        part_count += copies_[number];
      } else {
        tangled.push_back(index.boxes()[number]);
        number_of_tangled.push_back(number);
      }
    }

    starts_.resize(copies_.size() + 1);
    if (number_of_tangled.empty()) return {};
    const auto count = [&](BoxView, Span<std::uint32_t> covering) {
      for (const std::uint32_t box : covering) {
        ++starts_[number_of_tangled[box]];
        part_count += copies_[number_of_tangled[box]];
      }
      return part_count <= kMaxBoxes;
    };
    if (!for_each_cell(whole_box(shape_), tangled, count)) {
      return fail(ErrorCode::kLimitExceeded, "cutting the ", tangled.size(),
                  " boxes that overlap in part gives more than the limit of ", kMaxBoxes, " boxes");
    }

    // A counting sort by box, filled from the back.
    for (std::size_t i = 1; i < starts_.size(); ++i) starts_[i] += starts_[i - 1];
    cells_of_boxes_.resize(starts_.back());
    for_each_cell(whole_box(shape_), tangled, [&](BoxView cell, Span<std::uint32_t> covering) {
      for (const std::uint32_t box : covering) {
        cells_of_boxes_[--starts_[number_of_tangled[box]]] =
            static_cast<std::uint32_t>(cells_.size());
      }
      if (!covering.empty()) cells_.push_back(cell);
      return true;
    });
    return {};
  }

  // To be called with the same pieces as add(), in the same order. Valid until the next call.
  Span<Piece> parts_of_next(Span<Piece> pieces) {
    parts_.clear();
    buffer_offsets_.clear();
    for (const Piece& piece : pieces) {
      const std::uint32_t number = numbers_[next_piece_++];
      if (starts_[number] == starts_[number + 1]) add_part(piece, piece.box);
      for (std::uint32_t i = starts_[number + 1]; i-- > starts_[number];) {
        add_part(piece, cells_[cells_of_boxes_[i]]);
      }
    }
    const std::size_t rank = shape_.size();
    for (std::size_t i = 0; i < parts_.size(); ++i) {
      parts_[i].buffer_offset = {buffer_offsets_.data() + i * rank, rank};
    }
    return parts_;
  }

 private:
  void add_part(const Piece& piece, BoxView box) {
    parts_.push_back({box, {}});
    for (std::size_t dim = 0; dim < box.rank(); ++dim) {
      const std::int64_t inset = box.offset[dim] - piece.box.offset[dim];
      buffer_offsets_.push_back(box.empty() ? 0 : piece.buffer_offset[dim] + inset);
    }
  }

  DimsView shape_;
  DistinctBoxes distinct_;
  Vector<std::uint32_t> numbers_;  // of each piece's box
  Vector<std::int64_t> copies_;    // of each box
  BoxList cells_;
  Vector<std::uint32_t> cells_of_boxes_;  // box after box; none for one that stays whole
  Vector<std::uint32_t> starts_;          // for each box, and one past the last
  std::size_t next_piece_ = 0;
  Vector<Piece> parts_;
  Vector<std::int64_t> buffer_offsets_;
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
