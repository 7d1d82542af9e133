// SPDX-License-Identifier: Apache-2.0
// What a Plan holds, and how the rest of the library reaches it.
#pragma once

#include <utility>

#include "shardmath/detail/plans/member.hpp"
#include "shardmath/detail/support/share.hpp"
#include "shardmath/plans/plan.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

struct Members {
  ObjectVector<Member> list;
  bool is_batch = false;
};

struct PlanAccess {
  static Plan wrap(Shared<const Members> members) {
    Plan plan;
    plan.members_ = std::move(members);
    return plan;
  }

  static Plan of_one_tensor(Shared<const PlanData> data) {
    auto members = Shared<Members>::make();
    members->list.emplace_back().plan = std::move(data);
    return wrap(std::move(members));
  }

  // `Kind` is the class of the call that made the plan, such as GatherPlan.
  template <class Kind>
  static Kind as(const Plan& plan) {
    return Kind(plan);
  }

  template <class Kind>
  static Result<Kind> with_pages(const Plan& plan, const PageTables& tables) {
    SHARDMATH_ASSIGN_OR_RETURN(const Plan request, plan.with_pages(tables));
    return Kind(request);
  }

  static const Members& members(const Plan& plan) { return *plan.members_; }

  // For a plan that is no batch.
  static const Member& member(const Plan& plan) { return plan.members_->list[0]; }
  static const PlanData& data(const Plan& plan) { return *member(plan).plan; }
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
