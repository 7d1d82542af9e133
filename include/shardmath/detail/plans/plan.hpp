// SPDX-License-Identifier: Apache-2.0
// Defines the members of Plan, but for those that go through callbacks.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

#include "shardmath/detail/plans/describe.hpp"
#include "shardmath/detail/plans/plan_access.hpp"
#include "shardmath/detail/plans/plan_text.hpp"
#include "shardmath/detail/plans/run_in_memory.hpp"

SHARDMATH_NAMESPACE_BEGIN

namespace detail {

inline std::int64_t buffer_bytes(Span<Member> members, bool is_target, std::size_t position) {
  for (const Member& member : members) {
    const Side& side = member.plan->side(is_target);
    const std::size_t count = member.repeats * side.buffer_count();
    if (position < count) return side.origin_and_size(position % side.buffer_count()).size_bytes;
    position -= count;
  }
  return 0;
}

}  // namespace detail

SHARDMATH_DETAIL_API std::size_t Plan::tensor_count() const {
  return detail::count_tensors(members_->list).number;
}

SHARDMATH_DETAIL_API std::size_t Plan::source_count() const {
  return detail::count_tensors(members_->list).first_source;
}

SHARDMATH_DETAIL_API std::size_t Plan::target_count() const {
  return detail::count_tensors(members_->list).first_target;
}

SHARDMATH_DETAIL_API std::int64_t Plan::source_bytes(std::size_t position) const {
  return detail::buffer_bytes(members_->list, /*is_target=*/false, position);
}

SHARDMATH_DETAIL_API std::int64_t Plan::target_bytes(std::size_t position) const {
  return detail::buffer_bytes(members_->list, /*is_target=*/true, position);
}

SHARDMATH_DETAIL_API Result<void> Plan::run(SourceBuffers sources, Span<Bytes> targets,
                                            const RunOptions& options) const {
  const Span<detail::Member> members = members_->list;
  if (members.size() == 1 && detail::try_small_run(members[0], sources, targets)) return {};
  return detail::run_in_memory(members, sources, targets, options);
}

SHARDMATH_DETAIL_API Result<Descriptors> Plan::descriptors() const {
  return detail::describe(members_->list);
}

SHARDMATH_DETAIL_API Result<Plan> Plan::with_pages(const PageTables& tables) const {
  auto members = detail::Shared<detail::Members>::make(*members_);
  bool has_pages = false;
  for (detail::Member& member : members->list) {
    if (!member.plan->is_paged()) continue;
    auto request = detail::Shared<detail::PagedRequest>::make();
    SHARDMATH_TRY(detail::make_request(*member.plan, tables, *request));
    member.pages = std::move(request);
    has_pages = true;
  }
  if (has_pages) return detail::PlanAccess::wrap(std::move(members));
  return detail::invalid("with_pages was called on a ", members_->is_batch
                                                            ? "batch in which no format has paging"
                                                            : "plan whose formats have no paging");
}

SHARDMATH_DETAIL_API std::string to_string(const Plan& plan) {
  const detail::Members& members = detail::PlanAccess::members(plan);
  if (!members.is_batch)
    return detail::describe_plan(members.list[0].plan->kind, *members.list[0].plan);
  std::string text = detail::concat("batch of ", plan.tensor_count(), " tensors\n");
  for (const detail::Member& member : members.list) {
    text += detail::describe_plan(detail::concat(member.repeats, " times"), *member.plan);
  }
  return text;
}

SHARDMATH_NAMESPACE_END
