// SPDX-License-Identifier: Apache-2.0
// A copy is a plan of one transfer.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "shardmath/detail/layout/one_shard_layout.hpp"
#include "shardmath/detail/plans/option_hashes.hpp"
#include "shardmath/detail/plans/plan_access.hpp"
#include "shardmath/plans/copy.hpp"

SHARDMATH_NAMESPACE_BEGIN

SHARDMATH_DETAIL_API Result<CopyPlan> plan_copy(const IntegerList& shape,
                                                const ElementOrConversion& element,
                                                const BufferFormat& source,
                                                const BufferFormat& target,
                                                const CopyPlanOptions& options) {
  using namespace detail;
  SHARDMATH_TRY(check_shape(shape));
  const BoxView whole = whole_box(shape);
  const Layout layout = one_shard_layout(shape, whole);
  auto plan = Shared<PlanData>::make(
      "copy",
      Side(layout, element.source_element(), Access::kRead, {"the source", /*is_numbered=*/false}),
      Side(layout, element.target_element(), Access::kWrite,
           {"the target", /*is_numbered=*/false}));
  SHARDMATH_ASSIGN_OR_RETURN(const Engine engine, make_engine(options.copy));
  SHARDMATH_TRY(begin_plan(*plan, element, engine));
  SHARDMATH_TRY(set_formats(*plan, source, target));
  SHARDMATH_TRY(set_padding(*plan, options.padding, element));
  if (!whole.empty()) plan->transfers.add({0, 0, whole, whole.offset, whole.offset});
  SHARDMATH_TRY(finish_plan(*plan));
  return PlanAccess::as<CopyPlan>(PlanAccess::of_one_tensor(std::move(plan)));
}

SHARDMATH_DETAIL_API std::int64_t CopyPlan::source_origin_bytes() const {
  return detail::PlanAccess::data(*this).source.origin_and_size(0).offset_bytes;
}

SHARDMATH_DETAIL_API std::int64_t CopyPlan::target_origin_bytes() const {
  return detail::PlanAccess::data(*this).target.origin_and_size(0).offset_bytes;
}

SHARDMATH_DETAIL_API Result<CopyPlan> CopyPlan::with_pages(const PageTables& tables) const {
  return detail::PlanAccess::with_pages<CopyPlan>(*this, tables);
}

SHARDMATH_DETAIL_API bool operator==(const CopyPlanOptions& a, const CopyPlanOptions& b) {
  return a.padding == b.padding && a.copy == b.copy;
}

SHARDMATH_NAMESPACE_END

SHARDMATH_DETAIL_API std::size_t std::hash<shardmath::CopyPlanOptions>::operator()(
    const shardmath::CopyPlanOptions& options) const {
  shardmath::detail::Hasher hasher;
  shardmath::detail::add_to_hash(hasher, options.padding);
  shardmath::detail::add_to_hash(hasher, options.copy);
  return hasher.value();
}
