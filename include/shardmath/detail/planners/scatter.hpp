// From one host buffer to shards.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

#include "shardmath/detail/base/shared.hpp"
#include "shardmath/detail/planners/host_plan.hpp"

SHARDMATH_NAMESPACE_BEGIN

struct ScatterOptions : HostOptions {
  // With a window, a plan fills the padding next to the data it writes, and the window that holds
  // the tensor's last element fills empty shards and holes. Windows that tile the tensor fill it
  // all.
  Padding padding;

  friend bool operator==(const ScatterOptions& a, const ScatterOptions& b) {
    return detail::same_host_options(a, b) && a.padding == b.padding;
  }
  friend bool operator!=(const ScatterOptions& a, const ScatterOptions& b) { return !(a == b); }
};

class ScatterPlan;

namespace detail {
inline Result<ScatterPlan> make_scatter_plan(const Layout& layout, const Types& types,
                                             const ScatterOptions& options);
}  // namespace detail

// Writes every addressable replica, and its padding. Immutable and cheap to copy; any number of
// threads may run it at once.
class ScatterPlan : public detail::HostPlan<ScatterPlan> {
 public:
  // One buffer for each shard, in shards() order; those that the plan does not write may be empty.
  // Checks the buffers before it writes.
  Result<void> run(ConstBytes host, Span<Bytes> shards, const RunOptions& options = {}) const {
    return detail::run_in_memory(members(), {host}, shards, options);
  }

  // To shards on devices. Whether it succeeds or fails, no write is in flight when it returns.
  Result<void> run(ConstBytes host, const DeviceWriter& writer,
                   const DeviceOptions& options = {}) const {
    return detail::run_on_devices(members(), {nullptr, {host}, &writer, {}}, options);
  }

  friend std::string to_string(const ScatterPlan& plan) {
    return detail::describe_plan("scatter", plan.data());
  }

 private:
  friend Result<ScatterPlan> detail::make_scatter_plan(const Layout&, const detail::Types&,
                                                       const ScatterOptions&);

  explicit ScatterPlan(detail::Shared<const detail::HostPlanData> data)
      : HostPlan(std::move(data)) {}
};

inline std::string to_string(const ScatterPlan& plan);

namespace detail {

inline bool holds_last_element(BoxView window, DimsView shape) {
  for (std::size_t dim = 0; dim < shape.size(); ++dim) {
    if (window.end(dim) != shape[dim]) return false;
  }
  return !window.empty() || element_count(shape) == 0;
}

inline void choose_writes(HostPlanData& plan, const ScatterOptions& options) {
  const Layout& layout = plan.target.layout();
  const Span<Shard> shards = layout.shards();
  const AddressableDevices addressable(options);
  OverlapSearch search(layout);
  const Span<std::uint32_t> found = search.find(plan.window);
  plan.transfers.reserve(found.size());
  for (const std::uint32_t patch : found) {
    for (const Holder& holder : search.patches.holders_of(patch)) {
      if (!addressable.contain(shards[holder.shard])) continue;
      plan.transfers.add(0, plan.host_piece(), holder.shard, piece_of(layout, holder));
    }
  }
  const bool fills_holes = holds_last_element(plan.window, layout.shape());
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

inline Result<ScatterPlan> make_scatter_plan(const Layout& layout, const Types& types,
                                             const ScatterOptions& options) {
  const Result<BoxView> window = checked_window(layout, options);
  SHARDMATH_DETAIL_TRY(window);
  auto plan = Shared<HostPlanData>::make(host_side(*window, options, types.source, Access::kRead),
                                         shard_side(layout, options, types.target, Access::kWrite),
                                         *window);
  plan->padding = options.padding;
  SHARDMATH_DETAIL_TRY(begin_plan(*plan, types, options.copy));
  choose_writes(*plan, options);
  SHARDMATH_DETAIL_TRY(finish_plan(*plan));
  return ScatterPlan(std::move(plan));
}

}  // namespace detail

inline Result<ScatterPlan> plan_scatter(const Layout& layout, Element element,
                                        const ScatterOptions& options = {}) {
  return detail::make_scatter_plan(layout, element, options);
}

// From the host's type to the shards'.
inline Result<ScatterPlan> plan_scatter(const Layout& layout, const Conversion& conversion,
                                        const ScatterOptions& options = {}) {
  return detail::make_scatter_plan(layout, conversion, options);
}

SHARDMATH_NAMESPACE_END

template <>
struct std::hash<shardmath::ScatterOptions> {
  std::size_t operator()(const shardmath::ScatterOptions& options) const {
    shardmath::detail::Hasher hasher = shardmath::detail::hash_host_options(options);
    shardmath::detail::add_to_hash(hasher, options.padding);
    return hasher.value();
  }
};
