// SPDX-License-Identifier: Apache-2.0
// A plan's transfers and holes in the indices of its real buffers.
//
// A pool is an Addressing like any other, in which page p holds the indices from p times the page's
// extent on. So a paged plan with its tables is an ordinary plan with a transfer for each segment,
// and whatever lowers these boxes needs to know nothing of pages.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/plans/paged_request.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

class PoolBoxes {
 public:
  // `pages` is null unless the plan is paged. The plan must outlive this.
  PoolBoxes(const PlanData& plan, const PagedRequest* pages)
      : plan_(plan), own_(plan.transfers.rank()) {
    if (pages != nullptr) add_segments(*pages);
  }

  // The transfers come first, and then the holes.
  std::size_t size() const { return (plan_.transfers.size() + plan_.holes.size()) * repeats_; }
  std::size_t transfer_count() const { return plan_.transfers.size() * repeats_; }
  bool is_hole(std::size_t number) const { return number >= transfer_count(); }
  std::size_t number_in_plan(std::size_t number) const { return number / repeats_; }

  Transfer operator[](std::size_t number) const {
    return plan_.is_paged() ? own_[number] : in_plan(number);
  }

  // Replicas of a target read the same elements, and so may two uses of one page.
  bool reads_each_element_once() const {
    if (plan_.source.paging() != nullptr || plan_.compares) return false;
    if (!plan_.target.has_layout()) return true;
    const PatchTable& patches = LayoutAccess::patches(plan_.target.layout());
    return patches.holders.size() == patches.index.boxes().size();
  }

 private:
  Transfer in_plan(std::size_t number) const {
    const std::size_t count = plan_.transfers.size();
    return number < count ? plan_.transfers[number] : plan_.holes[number - count];
  }

  SHARDMATH_DETAIL_COLD void add_segments(const PagedRequest& pages) {
    const std::size_t dim = *plan_.source.paged_dim;
    AddressingCache sources(plan_.source);
    AddressingCache targets(plan_.target);
    // A check of one replica against another has the source's pages on both sides.
    const bool has_two_sources = plan_.compares && plan_.target.has_layout();
    repeats_ = pages.segments.size();
    own_.reserve(size());
    for (std::size_t i = 0; i < plan_.transfers.size() + plan_.holes.size(); ++i) {
      const Transfer whole = in_plan(i);
      const std::int64_t source_extent =
          i < plan_.transfers.size() ? sources.of(whole.source_shard).granule(dim) : 0;
      const std::int64_t target_extent = targets.of(whole.target_shard).granule(dim);
      for (const Segment& segment : pages.segments) {
        const PagePlace& from = segment.source;
        const PagePlace& to = has_two_sources ? segment.source : segment.target;
        own_.add(clip_to_segment(whole, dim, segment, from.page * source_extent + from.index,
                                 to.page * target_extent + to.index));
      }
    }
  }

  const PlanData& plan_;
  TransferList own_;         // if the plan is paged
  std::size_t repeats_ = 1;  // of each of the plan's
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
