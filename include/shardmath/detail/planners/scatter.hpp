// SPDX-License-Identifier: Apache-2.0
// Chooses the shards that a scatter writes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include "shardmath/detail/planners/host_plan.hpp"
#include "shardmath/plans/scatter.hpp"

SHARDMATH_NAMESPACE_BEGIN

namespace detail {

inline bool holds_last_element(BoxView window, DimsView shape) {
  for (std::size_t dim = 0; dim < shape.size(); ++dim) {
    if (window.end(dim) != shape[dim]) return false;
  }
  return !window.empty() || element_count(shape) == 0;
}

inline void choose_writes(PlanData& plan, const ScatterOptions& options) {
  const Layout& layout = plan.target.layout();
  const Span<Shard> shards = layout.shards();
  const AddressableDevices addressable(options);
  if (!options.window && !options.addressable_devices) {
    plan.transfers.reserve(LayoutAccess::patches(layout).holders.size());
  }
  Matcher(plan.source.layout(), layout).walk_readers(0, [&](Holder reader) {
    if (addressable.contain(shards[reader.shard]))
      add_match(plan.transfers, plan, {kHostPiece, reader});
    return true;
  });
  const bool fills_holes = holds_last_element(window_of(plan.source), layout.shape());
  if (options.addressable_devices) plan.own_targets.emplace();
  for (std::uint32_t i = 0; (fills_holes || plan.own_targets) && i < shards.size(); ++i) {
    if (!addressable.contain(shards[i])) continue;
    if (plan.own_targets) plan.own_targets->push_back(i);
    if (fills_holes) add_holes(plan, i);
  }
  if (plan.own_targets && plan.own_targets->empty() && !shards.empty()) {
    const DimsView devices = *options.addressable_devices;
    plan.why_no_targets = concat("no shard is on the addressable_devices, which start with ",
                                 devices.subspan(0, smaller<std::size_t>(devices.size(), 8)),
                                 "; a compiled program's sharding names positions, which "
                                 "with_device_assignment maps to ids");
  }
}

}  // namespace detail

SHARDMATH_DETAIL_API Result<ScatterPlan> plan_scatter(const Layout& layout,
                                                      const ElementOrConversion& element,
                                                      const ScatterOptions& options) {
  using namespace detail;
  SHARDMATH_ASSIGN_OR_RETURN(const BoxView window, checked_window(layout, options));
  auto plan = Shared<PlanData>::make(
      "scatter", host_side(layout, window, element.source_element(), Access::kRead),
      shard_side(layout, element.target_element(), Access::kWrite));
  SHARDMATH_ASSIGN_OR_RETURN(const Engine engine, make_engine(options.copy));
  SHARDMATH_TRY(begin_plan(*plan, element, engine));
  SHARDMATH_TRY(set_formats(*plan, options.host, options.shards));
  SHARDMATH_TRY(set_padding(*plan, options.padding, element));
  choose_writes(*plan, options);
  SHARDMATH_TRY(finish_plan(*plan));
  return PlanAccess::as<ScatterPlan>(PlanAccess::of_one_tensor(std::move(plan)));
}

SHARDMATH_DETAIL_API std::int64_t ScatterPlan::host_origin_bytes() const {
  return detail::PlanAccess::data(*this).source.origin_and_size(0).offset_bytes;
}

SHARDMATH_DETAIL_API std::optional<ByteRange> ScatterPlan::host_range(std::size_t shard) const {
  return detail::find_host_range(detail::PlanAccess::data(*this), /*is_gather=*/false, shard);
}

SHARDMATH_DETAIL_API Result<ScatterPlan> ScatterPlan::with_pages(const PageTables& tables) const {
  return detail::PlanAccess::with_pages<ScatterPlan>(*this, tables);
}

SHARDMATH_DETAIL_API bool operator==(const ScatterOptions& a, const ScatterOptions& b) {
  return detail::same_host_options(a, b) && a.padding == b.padding;
}

SHARDMATH_NAMESPACE_END

SHARDMATH_DETAIL_API std::size_t std::hash<shardmath::ScatterOptions>::operator()(
    const shardmath::ScatterOptions& options) const {
  shardmath::detail::Hasher hasher = shardmath::detail::hash_host_options(options);
  shardmath::detail::add_to_hash(hasher, options.padding);
  return hasher.value();
}
