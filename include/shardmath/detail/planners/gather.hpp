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

class ReplicaPicker {
 public:
  ReplicaPicker(const Layout& layout, const GatherOptions& options)
      : shards_(layout.shards()), options_(options), addressable_(options) {}

  // Null if no holder is addressable.
  const Holder* pick(Span<Holder> holders) {
    candidates_.clear();
    for (const Holder& holder : holders) {
      if (addressable_.contain(shards_[holder.shard])) candidates_.push_back(&holder);
    }
    if (candidates_.empty()) return nullptr;
    if (options_.spread_over_replicas) return candidates_[turn_++ % candidates_.size()];
    const Holder* best = candidates_[0];
    for (const Holder* holder : candidates_) {
      if (precedence(*holder) < precedence(*best)) best = holder;
    }
    return best;
  }

  // The addressable holders that the last pick() chose from.
  Span<const Holder*> candidates() const { return candidates_; }

 private:
  std::int64_t precedence(const Holder& holder) const {
    const std::int64_t replica = shards_[holder.shard].replica;
    return replica == options_.preferred_replica ? -1 : replica;
  }

  Span<Shard> shards_;
  const GatherOptions& options_;
  AddressableDevices addressable_;
  Vector<const Holder*> candidates_;
  std::size_t turn_ = 0;
};

// Adds the check of each of `replicas` but the one that the plan's last transfer reads.
SHARDMATH_DETAIL_COLD inline void add_checks(const PlanData& plan, Span<const Holder*> replicas,
                                             const Holder* read, PlanData& checks) {
  const Transfer transfer = plan.transfers[plan.transfers.size() - 1];
  const bool with_host = !checks.target.has_layout();
  const Piece other{transfer.box, with_host ? transfer.target_offset : transfer.source_offset};
  for (const Holder* replica : replicas) {
    if (replica == read) continue;
    checks.transfers.add(replica->shard, piece_of(plan.source.layout(), *replica),
                         with_host ? 0 : read->shard, other);
    checks.read_replicas.push_back(read->shard);
  }
}

SHARDMATH_DETAIL_COLD inline Error unheld_error(const PlanData& plan, bool is_restricted) {
  BoxList held(plan.window.rank());
  for (std::size_t i = 0; i < plan.transfers.size(); ++i) held.push_back(plan.transfers[i].box);
  return gap_error(is_restricted ? "addressable shard" : "shard", plan.window, held);
}

// `checks` is null unless replicas are to be checked.
inline Result<void> choose_reads(PlanData& plan, const GatherOptions& options, PlanData* checks) {
  const Layout& layout = plan.source.layout();
  OverlapSearch search(layout);
  const Span<std::uint32_t> found = search.find(plan.window);
  plan.transfers.reserve(found.size());
  ReplicaPicker picker(layout, options);
  std::int64_t elements_left = element_count(plan.window.extent);
  for (const std::uint32_t patch : found) {
    if (const Holder* holder = picker.pick(search.patches.holders_of(patch))) {
      plan.transfers.add(holder->shard, piece_of(layout, *holder), 0, host_piece(plan));
      elements_left -= element_count(plan.transfers[plan.transfers.size() - 1].box.extent);
      if (checks != nullptr) add_checks(plan, picker.candidates(), holder, *checks);
    } else if (options.allow_missing) {
      plan.missing.push_back(intersect(search.patches.box(patch), plan.window));
    }
  }
  if (elements_left == 0) return {};
  if (options.allow_missing) return search.add_gaps(plan.window, plan.missing);
  return unheld_error(plan, options.addressable_devices.has_value());
}

}  // namespace detail

SHARDMATH_DETAIL_API Result<GatherPlan> plan_gather(const Layout& layout,
                                                    const ElementOrConversion& element,
                                                    const GatherOptions& options) {
  using namespace detail;
  SHARDMATH_ASSIGN_OR_RETURN(const BoxView window, checked_window(layout, options));
  auto plan = Shared<PlanData>::make(
      "gather", shard_side(layout, options, element.source_element(), Access::kRead),
      host_side(window, options, element.target_element(), Access::kWrite));
  plan->window = window;
  SHARDMATH_TRY(begin_plan(*plan, element, options.copy));
  Shared<PlanData> checks;
  if (options.check_replicas) {
    checks = begin_checks(*plan, plan->converter.convert != nullptr ? plan->source : plan->target);
  }
  SHARDMATH_TRY(choose_reads(*plan, options, checks.get()));
  if (checks != nullptr && checks->transfers.size() > 0) {
    SHARDMATH_TRY(finish_plan(*checks));
    plan->checks = std::move(checks);
  }
  SHARDMATH_TRY(finish_plan(*plan));
  if (!options.check_replicas && plan->has_scales_to_compare()) {
    SHARDMATH_TRY(add_scale_checks(*plan));
  }
  return PlanAccess::as<GatherPlan>(PlanAccess::of_one_tensor(std::move(plan)));
}

SHARDMATH_DETAIL_API SharedSpan<Box> GatherPlan::missing() const {
  const auto& plan = detail::PlanAccess::member(*this).plan;
  return detail::share<Box>(plan->missing, plan);
}

SHARDMATH_DETAIL_API std::int64_t GatherPlan::host_origin_bytes() const {
  return detail::PlanAccess::data(*this).target.origin_and_size(0).offset_bytes;
}

SHARDMATH_DETAIL_API std::optional<ByteRange> GatherPlan::host_range(std::size_t shard) const {
  return detail::find_host_range(detail::PlanAccess::data(*this), shard);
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
