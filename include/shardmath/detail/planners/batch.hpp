// SPDX-License-Identifier: Apache-2.0
// Joins the members of several plans.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "shardmath/detail/plans/plan_access.hpp"
#include "shardmath/plans/batch.hpp"

SHARDMATH_NAMESPACE_BEGIN

namespace detail {

inline Result<void> check_entries(Span<BatchEntry> entries) {
  std::int64_t buffer_count = 0;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const std::int64_t count = entries[i].count;
    if (count < 0) return invalid("entry ", i, " of the batch has the count ", count);
    for (const Member& member : PlanAccess::members(entries[i].plan).list) {
      const std::size_t buffers =
          larger(member.plan->source.buffer_count(), member.plan->target.buffer_count());
      buffer_count += smaller(count, kMaxBatchBuffers + 1) *
                      to_int64(member.repeats * larger<std::size_t>(buffers, 1));
      if (buffer_count <= kMaxBatchBuffers) continue;
      return fail(ErrorCode::kLimitExceeded, "entry ", i, ", of ", count,
                  " tensors, takes the batch past the limit of ", kMaxBatchBuffers, " buffers");
    }
  }
  return {};
}

// Neighbours that are alike become one member.
inline void add_member(ObjectVector<Member>& members, const Member& member, std::size_t times) {
  if (members.empty() || members.back().plan != member.plan ||
      members.back().pages != member.pages) {
    members.emplace_back(Member{member.plan, member.pages, 0});
  }
  members.back().repeats += member.repeats * times;
}

}  // namespace detail

SHARDMATH_DETAIL_API Result<BatchPlan> plan_batch(Span<BatchEntry> entries) {
  using namespace detail;
  SHARDMATH_TRY(check_entries(entries));
  auto members = Shared<Members>::make();
  members->is_batch = true;
  for (const BatchEntry& entry : entries) {
    const Span<Member> own = PlanAccess::members(entry.plan).list;
    if (entry.count == 0 || own.empty()) continue;
    if (own.size() == 1) {
      add_member(members->list, own[0], to_size(entry.count));
      continue;
    }
    for (std::int64_t i = 0; i < entry.count; ++i) {
      for (const Member& member : own) add_member(members->list, member, 1);
    }
  }
  return PlanAccess::as<BatchPlan>(PlanAccess::wrap(std::move(members)));
}

SHARDMATH_DETAIL_API Result<BatchPlan> BatchPlan::with_pages(const PageTables& tables) const {
  return detail::PlanAccess::with_pages<BatchPlan>(*this, tables);
}

SHARDMATH_NAMESPACE_END
