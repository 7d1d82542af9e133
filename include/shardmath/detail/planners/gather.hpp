// SPDX-License-Identifier: Apache-2.0
// Chooses the replica of each box that a gather reads.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include "shardmath/detail/planners/host_plan.hpp"
#include "shardmath/detail/planners/scale_checks.hpp"
#include "shardmath/plans/gather.hpp"

SHARDMATH_NAMESPACE_BEGIN

namespace detail {

// The holder of the preferred replica or, failing that, of the lowest.
inline Holder preferred_holder(Span<Shard> shards, Span<Holder> holders,
                               std::int64_t preferred_replica) {
  const auto precedence = [&](Holder holder) {
    const std::int64_t replica = shards[holder.shard].replica;
    return replica == preferred_replica ? -1 : replica;
  };
  Holder best = holders[0];
  for (const Holder holder : holders.subspan(1, holders.size() - 1)) {
    if (precedence(holder) < precedence(best)) best = holder;
  }
  return best;
}

// Reads the part of the holder's piece that lies in the window, and returns how many elements.
SHARDMATH_DETAIL_NOINLINE inline std::int64_t add_read(PlanData& plan, Holder holder) {
  add_match(plan.transfers, plan, {holder, kHostPiece});
  return element_count(plan.transfers[plan.transfers.size() - 1].box.extent);
}

// Adds the check of each of `replicas` but `read`, which the plan's last transfer reads.
SHARDMATH_DETAIL_COLD inline void add_checks(const PlanData& plan, Span<Holder> replicas,
                                             Holder read, PlanData& checks) {
  const Transfer transfer = plan.transfers[plan.transfers.size() - 1];
  const bool with_host = checks.target.is_written();
  const Piece other{transfer.box, with_host ? transfer.target_offset : transfer.source_offset};
  for (const Holder replica : replicas) {
    if (replica.shard == read.shard && replica.piece == read.piece) continue;
    checks.transfers.add(replica.shard, piece_of(plan.source.layout(), replica),
                         with_host ? 0 : read.shard, other);
    checks.read_replicas.push_back(read.shard);
  }
}

SHARDMATH_DETAIL_COLD inline Error unheld_error(const PlanData& plan, bool is_restricted) {
  BoxList held(plan.transfers.rank());
  for (std::size_t i = 0; i < plan.transfers.size(); ++i) held.push_back(plan.transfers[i].box);
  return gap_error(is_restricted ? "addressable shard" : "shard", window_of(plan.target), held);
}

// What choose_reads does with the default options.
inline Result<void> read_lowest_replicas(PlanData& plan) {
  const Layout& layout = plan.source.layout();
  Matcher matcher(layout, plan.target.layout());
  const PatchTable& patches = matcher.source_patches();
  const Span<std::uint32_t> found = matcher.patches_for(kHostPiece);
  plan.transfers.reserve(found.size());
  std::int64_t elements_left = element_count(window_of(plan.target).extent);
  for (const std::uint32_t patch : found) {
    elements_left -=
        add_read(plan, preferred_holder(layout.shards(), patches.holders_of(patch), 0));
  }
  return elements_left == 0 ? Result<void>() : unheld_error(plan, /*is_restricted=*/false);
}

// `checks` is null unless replicas are to be checked.
inline Result<void> choose_reads(PlanData& plan, const GatherOptions& options, PlanData* checks) {
  const Layout& layout = plan.source.layout();
  const AddressableDevices addressable(options);
  Matcher matcher(layout, plan.target.layout());
  const PatchTable& patches = matcher.source_patches();
  const Span<std::uint32_t> found = matcher.patches_for(kHostPiece);
  plan.transfers.reserve(found.size());
  Vector<Holder> candidates;
  std::int64_t elements_left = element_count(window_of(plan.target).extent);
  for (const std::uint32_t patch : found) {
    candidates.clear();
    for (const Holder holder : patches.holders_of(patch)) {
      if (addressable.contain(layout.shards()[holder.shard])) candidates.push_back(holder);
    }
    if (candidates.empty()) {
      if (options.allow_missing)
        plan.missing.push_back(intersect(patches.box(patch), window_of(plan.target)));
      continue;
    }
    const Holder read =
        options.spread_over_replicas
            ? candidates[plan.transfers.size() % candidates.size()]
            : preferred_holder(layout.shards(), candidates, options.preferred_replica);
    elements_left -= add_read(plan, read);
    if (checks != nullptr) add_checks(plan, candidates, read, *checks);
  }
  if (elements_left == 0) return {};
  if (options.allow_missing)
    return OverlapSearch(layout).add_gaps(window_of(plan.target), plan.missing);
  return unheld_error(plan, options.addressable_devices.has_value());
}

inline Shared<PlanData> gather_data(const Layout& layout, const ElementOrConversion& element,
                                    BoxView window) {
  return Shared<PlanData>::make(
      "gather", shard_side(layout, element.source_element(), Access::kRead),
      host_side(layout, window, element.target_element(), Access::kWrite));
}

// A plan that checks every replica has the scales among them.
inline Result<GatherPlan> finish_gather(Shared<PlanData> plan) {
  SHARDMATH_TRY(finish_plan(*plan));
  if (plan->checks == nullptr && plan->has_scales_to_compare()) {
    SHARDMATH_TRY(add_scale_checks(*plan));
  }
  return PlanAccess::as<GatherPlan>(PlanAccess::of_one_tensor(std::move(plan)));
}

}  // namespace detail

SHARDMATH_DETAIL_API Result<GatherPlan> plan_gather(const Layout& layout,
                                                    const ElementOrConversion& element) {
  using namespace detail;
  Shared<PlanData> plan = gather_data(layout, element, whole_box(layout.shape()));
  SHARDMATH_TRY(begin_plan(*plan, element, default_engine()));
  SHARDMATH_TRY(read_lowest_replicas(*plan));
  return finish_gather(std::move(plan));
}

SHARDMATH_DETAIL_API Result<GatherPlan> plan_gather(const Layout& layout,
                                                    const ElementOrConversion& element,
                                                    const GatherOptions& options) {
  using namespace detail;
  SHARDMATH_ASSIGN_OR_RETURN(const BoxView window, checked_window(layout, options));
  Shared<PlanData> plan = gather_data(layout, element, window);
  SHARDMATH_ASSIGN_OR_RETURN(const Engine engine, make_engine(options.copy));
  SHARDMATH_TRY(begin_plan(*plan, element, engine));
  SHARDMATH_TRY(set_formats(*plan, options.shards, options.host));
  Shared<PlanData> checks;
  if (options.check_replicas) {
    checks = begin_checks(*plan, plan->converter.convert != nullptr ? plan->source : plan->target);
  }
  SHARDMATH_TRY(choose_reads(*plan, options, checks.get()));
  if (checks != nullptr && checks->transfers.size() > 0) {
    SHARDMATH_TRY(finish_plan(*checks));
    plan->checks = std::move(checks);
  }
  return finish_gather(std::move(plan));
}

SHARDMATH_DETAIL_API SharedSpan<Box> GatherPlan::missing() const {
  const auto& plan = detail::PlanAccess::member(*this).plan;
  return detail::share<Box>(plan->missing, plan);
}

SHARDMATH_DETAIL_API std::int64_t GatherPlan::host_origin_bytes() const {
  return detail::PlanAccess::data(*this).target.origin_and_size(0).offset_bytes;
}

SHARDMATH_DETAIL_API std::optional<ByteRange> GatherPlan::host_range(std::size_t shard) const {
  return detail::find_host_range(detail::PlanAccess::data(*this), /*is_gather=*/true, shard);
}

SHARDMATH_DETAIL_API Result<GatherPlan> GatherPlan::with_pages(const PageTables& tables) const {
  return detail::PlanAccess::with_pages<GatherPlan>(*this, tables);
}

SHARDMATH_DETAIL_API bool operator==(const GatherOptions& a, const GatherOptions& b) {
  return detail::same_host_options(a, b) && a.preferred_replica == b.preferred_replica &&
         a.spread_over_replicas == b.spread_over_replicas && a.allow_missing == b.allow_missing &&
         a.check_replicas == b.check_replicas;
}

SHARDMATH_NAMESPACE_END

SHARDMATH_DETAIL_API std::size_t std::hash<shardmath::GatherOptions>::operator()(
    const shardmath::GatherOptions& options) const {
  return shardmath::detail::hash_host_options(options)
      .add(options.preferred_replica)
      .add(options.spread_over_replicas)
      .add(options.allow_missing)
      .add(options.check_replicas)
      .value();
}
