// The part of its interface that every plan of one tensor has.
#pragma once

#include <utility>

#include "shardmath/detail/base/shared.hpp"
#include "shardmath/detail/plans/descriptors.hpp"
#include "shardmath/detail/plans/run_in_memory.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

class AnyPlan {
 public:
  // For a plan that only moves whole bytes. kUnsupported if it converts, or cuts inside a byte.
  Result<Descriptors> descriptors() const { return describe(members()); }

 protected:
  explicit AnyPlan(Shared<const PlanData> data) : member_{std::move(data)} {}

  Span<Member> members() const { return {&member_, 1}; }

  Member member_;

 private:
  friend const Member& member_of(const AnyPlan& plan) { return plan.member_; }
};

template <class Plan>
class PlanHandle : public AnyPlan {
 public:
  // The same plan for one request, with a copy of its tables. A paged plan refuses to run without.
  // It takes time in proportion to the pages.
  Result<Plan> with_pages(const PageTables& tables) const {
    Plan request = static_cast<const Plan&>(*this);
    SHARDMATH_DETAIL_TRY(give_tables(request.member_, tables));
    return request;
  }

 protected:
  using AnyPlan::AnyPlan;
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
