// SPDX-License-Identifier: Apache-2.0
// Matches two layouts, and keeps what the matching tells of them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "shardmath/detail/layout/find_patches.hpp"
#include "shardmath/detail/planners/scale_checks.hpp"
#include "shardmath/detail/planners/transfer_descriptors.hpp"
#include "shardmath/detail/plans/option_hashes.hpp"
#include "shardmath/detail/plans/plan_access.hpp"
#include "shardmath/detail/plans/reshard_data.hpp"
#include "shardmath/plans/reshard.hpp"

SHARDMATH_NAMESPACE_BEGIN

namespace detail {

// Each box of the target is looked at once, however many of the shards hold it.
SHARDMATH_DETAIL_COLD inline Result<void> list_missing(PlanData& plan,
                                                       Span<std::uint32_t> target_shards) {
  OverlapSearch in_source(plan.source.layout());
  DistinctBoxes seen(plan.transfers.rank());
  std::uint32_t seen_count = 0;
  for (const std::uint32_t number : target_shards) {
    const Shard& shard = plan.target.layout().shards()[number];
    for (std::size_t i = 0; i < shard.piece_count(); ++i) {
      if (seen.number_of(shard.piece(i).box) < seen_count) continue;
      ++seen_count;
      SHARDMATH_TRY(in_source.add_gaps(shard.piece(i).box, plan.missing));
    }
  }
  return {};
}

inline Result<void> choose_transfers(PlanData& plan, const ReshardOptions& options) {
  const Layout& source = plan.source.layout();
  const Layout& target = plan.target.layout();
  const Result<Matching> matching =
      match_layouts(source, target, options.rank, 0, kMaxTransfers, options.allow_missing);
  SHARDMATH_TRY(matching);
  add_matching(plan, *matching);
  if (options.rank) plan.own_targets = matching->target_shards;
  if (options.rank && matching->target_shards.empty()) {
    plan.only_sends = !matching->source_shards.empty();
    plan.why_no_targets = concat("rank ", *options.rank,
                                 " holds no shard of the target; with_device_assignment and "
                                 "with_placements give a layout other ranks");
  }
  if (options.allow_missing) SHARDMATH_TRY(list_missing(plan, matching->target_shards));
  plan.traffic =
      options.rank ? Vector<RankTraffic>{RankTraffic{*options.rank}} : idle_ranks(source, target);
  return add_traffic(plan.traffic, source, target, *matching,
                     wire_element(plan.source.element, plan.target.element));
}

}  // namespace detail

SHARDMATH_DETAIL_API Result<ReshardPlan> plan_reshard(const Layout& source, const Layout& target,
                                                      const ElementOrConversion& element,
                                                      const ReshardOptions& options) {
  using namespace detail;
  auto plan =
      Shared<PlanData>::make("reshard", source_side(source, element), target_side(target, element));
  SHARDMATH_ASSIGN_OR_RETURN(const Engine engine, make_engine(options.copy));
  SHARDMATH_TRY(begin_plan(*plan, element, engine));
  SHARDMATH_TRY(set_formats(*plan, options.source, options.target));
  SHARDMATH_TRY(set_padding(*plan, options.padding, element));
  SHARDMATH_TRY(choose_transfers(*plan, options));
  SHARDMATH_TRY(finish_plan(*plan));
  if (plan->has_scales_to_compare()) SHARDMATH_TRY(add_scale_checks(*plan));
  return PlanAccess::as<ReshardPlan>(PlanAccess::of_one_tensor(std::move(plan)));
}

SHARDMATH_DETAIL_API Transfers ReshardPlan::transfers() const {
  Transfers list;
  list.plan_ = detail::PlanAccess::member(*this).plan;
  list.size_ = list.plan_->transfers.size() + list.plan_->outgoing.size();
  return list;
}

SHARDMATH_DETAIL_API Transfer Transfers::operator[](std::size_t index) const {
  const std::size_t incoming = plan_->transfers.size();
  return index < incoming ? plan_->transfers[index] : plan_->outgoing[index - incoming];
}

SHARDMATH_DETAIL_API Result<Descriptors> ReshardPlan::descriptors(const Transfer& transfer) const {
  return detail::describe_one(detail::PlanAccess::member(*this), transfer);
}

SHARDMATH_DETAIL_API SharedSpan<Box> ReshardPlan::missing() const {
  const auto& plan = detail::PlanAccess::member(*this).plan;
  return detail::share<Box>(plan->missing, plan);
}

SHARDMATH_DETAIL_API SharedSpan<RankTraffic> ReshardPlan::traffic() const {
  const auto& plan = detail::PlanAccess::member(*this).plan;
  return detail::share<RankTraffic>(plan->traffic, plan);
}

SHARDMATH_DETAIL_API Result<ReshardPlan> ReshardPlan::with_pages(const PageTables& tables) const {
  return detail::PlanAccess::with_pages<ReshardPlan>(*this, tables);
}

SHARDMATH_DETAIL_API bool operator==(const ReshardOptions& a, const ReshardOptions& b) {
  return a.source == b.source && a.target == b.target && a.padding == b.padding &&
         a.rank == b.rank && a.copy == b.copy && a.allow_missing == b.allow_missing;
}

SHARDMATH_NAMESPACE_END

SHARDMATH_DETAIL_API std::size_t std::hash<shardmath::ReshardOptions>::operator()(
    const shardmath::ReshardOptions& options) const {
  shardmath::detail::Hasher hasher;
  shardmath::detail::add_to_hash(hasher, options.source);
  shardmath::detail::add_to_hash(hasher, options.target);
  shardmath::detail::add_to_hash(hasher, options.padding);
  shardmath::detail::add_to_hash(hasher, options.copy);
  return hasher.add(options.rank.value_or(-1)).add(options.allow_missing).value();
}
