// SPDX-License-Identifier: Apache-2.0
// What a plan moves in one run: its transfers and holes, cut to the request if it is paged.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/plans/paged_request.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

class MovedBoxes {
 public:
  // `pages` is null unless the plan is paged. The plan must outlive this.
  MovedBoxes(const PlanData& plan, const PagedRequest* pages)
      : plan_(plan), shortened_(plan.transfers.rank()) {
    if (pages != nullptr && pages->tables.extent == 0) return;
    transfer_count_ = plan.transfers.size();
    size_ = transfer_count_ + plan.holes.size();
    for (std::size_t i = 0; pages != nullptr && i < size_; ++i) {
      shortened_.add(pages->tables.shorten(plan, in_plan(i)));
    }
  }

  // The transfers come first, and then the holes.
  std::size_t size() const { return size_; }
  std::size_t transfer_count() const { return transfer_count_; }
  bool is_hole(std::size_t number) const { return number >= transfer_count_; }

  Transfer operator[](std::size_t number) const {
    return plan_.is_paged() ? shortened_[number] : in_plan(number);
  }

 private:
  Transfer in_plan(std::size_t number) const {
    return is_hole(number) ? plan_.holes[number - transfer_count_] : plan_.transfers[number];
  }

  const PlanData& plan_;
  TransferList shortened_;
  std::size_t size_ = 0;
  std::size_t transfer_count_ = 0;
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
