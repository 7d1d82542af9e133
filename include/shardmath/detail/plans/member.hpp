// SPDX-License-Identifier: Apache-2.0
// A run is of a list of members: one for a single plan, and several for a batch.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/base/shared.hpp"
#include "shardmath/detail/plans/paged_request.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// One plan, for as many tensors as it has repeats.
struct Member {
  Kept<const PlanData> plan;
  Kept<const PagedRequest> pages = {};  // null until a paged plan has its tables
  std::size_t repeats = 1;

  const KeptTables* tables() const { return pages != nullptr ? &pages->tables : nullptr; }
};

// One repeat of a member. Its buffers follow those of the tensors before it.
struct Tensor {
  std::size_t member = 0;
  std::size_t number = 0;
  std::size_t first_source = 0;
  std::size_t first_target = 0;

  std::size_t first_buffer(bool is_target) const { return is_target ? first_target : first_source; }
};

template <class Visit>
void for_each_tensor(Span<Member> members, Visit visit) {
  Tensor tensor;
  for (; tensor.member < members.size(); ++tensor.member) {
    const Member& member = members[tensor.member];
    for (std::size_t i = 0; i < member.repeats; ++i, ++tensor.number) {
      visit(tensor);
      tensor.first_source += member.plan->source.buffer_count();
      tensor.first_target += member.plan->target.buffer_count();
    }
  }
}

// Returns where another tensor would start, which gives the totals.
inline Tensor count_tensors(Span<Member> members) {
  Tensor totals{members.size()};
  for (const Member& member : members) {
    totals.number += member.repeats;
    totals.first_source += member.repeats * member.plan->source.buffer_count();
    totals.first_target += member.repeats * member.plan->target.buffer_count();
  }
  return totals;
}

inline Result<void> check_has_tables(Span<Member> members) {
  for (const Member& member : members) {
    if (!member.plan->is_paged() || member.pages != nullptr) continue;
    return invalid("this plan is paged along dim ", *member.plan->source.paged_dim,
                   " and has no page tables yet: call with_pages, and use the plan that it gives");
  }
  return {};
}

// Says which tensor an error is about, unless there is only one.
SHARDMATH_DETAIL_COLD inline Error about_tensor(Span<Member> members, std::size_t number,
                                                const Error& error) {
  if (members.size() == 1 && members[0].repeats == 1) return error;
  return fail(error.code(), "tensor ", number, ": ", error.message());
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
