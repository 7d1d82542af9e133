// From shards to one host buffer.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "shardmath/detail/base/shared.hpp"
#include "shardmath/detail/support/vector.hpp"
#include "shardmath/detail/planners/host_plan.hpp"
#include "shardmath/detail/plans/run_in_memory.hpp"
#include "shardmath/detail/planners/scale_checks.hpp"

SHARDMATH_NAMESPACE_BEGIN

struct GatherOptions : HostOptions {
  // Each box is read from the addressable shard with this replica number or, failing that, the
  // lowest one.
  std::int64_t preferred_replica = 0;
  // Instead, successive boxes are read from successive replicas.
  bool spread_over_replicas = false;
  // Gather what addressable shards hold and leave the rest of the host buffer alone, rather than
  // fail. GatherPlan::missing() then lists what they lack, gaps in the layout included.
  bool allow_missing = false;
  // After gathering, also read every other addressable replica, and fail at one that differs.
  bool check_replicas = false;

  friend bool operator==(const GatherOptions& a, const GatherOptions& b) {
    return detail::same_host_options(a, b) && a.preferred_replica == b.preferred_replica &&
           a.spread_over_replicas == b.spread_over_replicas && a.allow_missing == b.allow_missing &&
           a.check_replicas == b.check_replicas;
  }
  friend bool operator!=(const GatherOptions& a, const GatherOptions& b) { return !(a == b); }
};

class GatherPlan;

namespace detail {
inline Result<GatherPlan> make_gather_plan(const Layout& layout, const Types& types,
                                           const GatherOptions& options);
}  // namespace detail

// Reads one replica of each box and ignores the shards' padding. Immutable and cheap to copy; any
// number of threads may run it at once.
class GatherPlan : public detail::HostPlan<GatherPlan> {
 public:
  // One buffer for each shard, in shards() order; those that the plan does not read may be empty.
  // Checks the buffers before it writes.
  Result<void> run(SourceBuffers shards, Bytes host, const RunOptions& options = {}) const {
    return detail::run_in_memory(members(), shards, {host}, options);
  }

  // From shards on devices. Whether it succeeds or fails, no read is in flight when it returns.
  Result<void> run(const DeviceReader& reader, Bytes host,
                   const DeviceOptions& options = {}) const {
    return detail::run_on_devices(members(), {&reader, {}, nullptr, {host}}, options);
  }

  // The boxes of the window that no addressable shard holds.
  detail::OwningSpan<Box> missing() const { return {data().missing, member_.plan}; }

  friend std::string to_string(const GatherPlan& plan) {
    return detail::describe_plan("gather", plan.data());
  }

 private:
  friend Result<GatherPlan> detail::make_gather_plan(const Layout&, const detail::Types&,
                                                     const GatherOptions&);

  explicit GatherPlan(detail::Shared<const detail::HostPlanData> data)
      : HostPlan(std::move(data)) {}
};

inline std::string to_string(const GatherPlan& plan);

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
SHARDMATH_DETAIL_COLD inline void add_checks(const HostPlanData& plan, Span<const Holder*> replicas,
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

SHARDMATH_DETAIL_COLD inline Error unheld_error(const HostPlanData& plan, bool is_restricted) {
  BoxList held(plan.window.rank());
  for (std::size_t i = 0; i < plan.transfers.size(); ++i) held.push_back(plan.transfers[i].box);
  return gap_error(is_restricted ? "addressable shard" : "shard", plan.window, held);
}

// `checks` is null unless replicas are to be checked.
inline Result<void> choose_reads(HostPlanData& plan, const GatherOptions& options,
                                 PlanData* checks) {
  const Layout& layout = plan.source.layout();
  OverlapSearch search(layout);
  const Span<std::uint32_t> found = search.find(plan.window);
  plan.transfers.reserve(found.size());
  ReplicaPicker picker(layout, options);
  std::int64_t elements_left = element_count(plan.window.extent);
  for (const std::uint32_t patch : found) {
    if (const Holder* holder = picker.pick(search.patches.holders_of(patch))) {
      plan.transfers.add(holder->shard, piece_of(layout, *holder), 0, plan.host_piece());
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

inline Result<GatherPlan> make_gather_plan(const Layout& layout, const Types& types,
                                           const GatherOptions& options) {
  const Result<BoxView> window = checked_window(layout, options);
  SHARDMATH_DETAIL_TRY(window);
  auto plan = Shared<HostPlanData>::make(shard_side(layout, options, types.source, Access::kRead),
                                         host_side(*window, options, types.target, Access::kWrite),
                                         *window);
  SHARDMATH_DETAIL_TRY(begin_plan(*plan, types, options.copy));
  Shared<PlanData> checks;
  if (options.check_replicas) {
    checks = begin_checks(*plan, plan->converter.convert != nullptr ? plan->source : plan->target);
  }
  SHARDMATH_DETAIL_TRY(choose_reads(*plan, options, checks.get()));
  if (checks != nullptr && checks->transfers.size() > 0) {
    SHARDMATH_DETAIL_TRY(finish_plan(*checks));
    plan->checks = std::move(checks);
  }
  SHARDMATH_DETAIL_TRY(finish_plan(*plan));
  if (!options.check_replicas && plan->has_scales_to_compare()) {
    SHARDMATH_DETAIL_TRY(add_scale_checks(*plan));
  }
  return GatherPlan(std::move(plan));
}

}  // namespace detail

inline Result<GatherPlan> plan_gather(const Layout& layout, Element element,
                                      const GatherOptions& options = {}) {
  return detail::make_gather_plan(layout, element, options);
}

// From the shards' type to the host's.
inline Result<GatherPlan> plan_gather(const Layout& layout, const Conversion& conversion,
                                      const GatherOptions& options = {}) {
  return detail::make_gather_plan(layout, conversion, options);
}

SHARDMATH_NAMESPACE_END

template <>
struct std::hash<shardmath::GatherOptions> {
  std::size_t operator()(const shardmath::GatherOptions& options) const {
    return shardmath::detail::hash_host_options(options)
        .add(options.preferred_replica)
        .add(options.spread_over_replicas)
        .add(options.allow_missing)
        .add(options.check_replicas)
        .value();
  }
};
