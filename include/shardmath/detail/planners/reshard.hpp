// From the shards of one layout to those of another, without the whole tensor in between.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "shardmath/values/owning_span.hpp"
#include "shardmath/detail/base/shared.hpp"
#include "shardmath/detail/layout/find_patches.hpp"
#include "shardmath/detail/device/prepared_run.hpp"
#include "shardmath/detail/matching/traffic.hpp"
#include "shardmath/detail/plans/plan_handle.hpp"
#include "shardmath/detail/plans/views.hpp"
#include "shardmath/detail/planners/scale_checks.hpp"

SHARDMATH_NAMESPACE_BEGIN

struct ReshardOptions {
  ShardFormats source;
  ShardFormats target;
  Padding padding;
  // Plans only the transfers that start or end on this process rank. They are the same as in the
  // whole plan. Running such a plan fills the rank's target shards and touches no others. A
  // rank that has no shard gets a plan that does nothing, and that refuses to be given targets.
  std::optional<std::int64_t> rank;
  CopyOptions copy;
  // Copy what the source holds and leave the rest of the targets alone, rather than fail.
  // ReshardPlan::missing() then lists what it lacks.
  bool allow_missing = false;

  friend bool operator==(const ReshardOptions& a, const ReshardOptions& b) {
    return a.source == b.source && a.target == b.target && a.padding == b.padding &&
           a.rank == b.rank && a.copy == b.copy && a.allow_missing == b.allow_missing;
  }
  friend bool operator!=(const ReshardOptions& a, const ReshardOptions& b) { return !(a == b); }
};

class ReshardPlan;

namespace detail {

// `transfers` holds those that a run makes.
struct ReshardData : PlanData {
  ReshardData(const Layout& from, const Layout& to, const Types& types,
              const ReshardOptions& options)
      : PlanData({from, options.source, types.source, Access::kRead, "source shard"},
                 {to, options.target, types.target, Access::kWrite, "target shard"}),
        outgoing(to.rank()) {
    padding = options.padding;
  }

  TransferList outgoing;  // in one rank's part, what other ranks read from it
  Vector<RankTraffic> traffic;
  Vector<Box> missing;
};

inline void add_transfers(TransferList& list, const PlanData& plan, Span<Match> matches) {
  list.reserve(matches.size());
  for (const Match match : matches) {
    list.add(match.source.shard, piece_of(plan.source.layout(), match.source), match.target.shard,
             piece_of(plan.target.layout(), match.target));
  }
}

inline void add_matching(ReshardData& plan, const Matching& matching) {
  add_transfers(plan.transfers, plan, matching.incoming);
  add_transfers(plan.outgoing, plan, matching.outgoing);
  for (const std::uint32_t shard : matching.target_shards) add_holes(plan, shard);
}

// Each box of the target is looked at once, however many of the shards hold it.
SHARDMATH_DETAIL_COLD inline Result<void> list_missing(ReshardData& plan,
                                                       Span<std::uint32_t> target_shards) {
  OverlapSearch in_source(plan.source.layout());
  DistinctBoxes seen(plan.transfers.rank());
  std::uint32_t seen_count = 0;
  for (const std::uint32_t number : target_shards) {
    const Shard& shard = plan.target.layout().shards()[number];
    for (std::size_t i = 0; i < shard.piece_count(); ++i) {
      if (seen.number_of(shard.piece(i).box) < seen_count) continue;
      ++seen_count;
      SHARDMATH_DETAIL_TRY(in_source.add_gaps(shard.piece(i).box, plan.missing));
    }
  }
  return {};
}

inline Result<void> choose_transfers(ReshardData& plan, const ReshardOptions& options) {
  const Layout& source = plan.source.layout();
  const Layout& target = plan.target.layout();
  const Result<Matching> matching =
      match_layouts(source, target, options.rank, 0, kMaxTransfers, options.allow_missing);
  SHARDMATH_DETAIL_TRY(matching);
  add_matching(plan, *matching);
  if (options.rank) plan.own_targets = matching->target_shards;
  if (options.rank && matching->target_shards.empty()) {
    plan.only_sends = !matching->source_shards.empty();
    plan.why_no_targets = concat("rank ", *options.rank,
                                 " holds no shard of the target; with_device_assignment and "
                                 "with_placements give a layout other ranks");
  }
  if (options.allow_missing) SHARDMATH_DETAIL_TRY(list_missing(plan, matching->target_shards));
  plan.traffic =
      options.rank ? Vector<RankTraffic>{RankTraffic{*options.rank}} : idle_ranks(source, target);
  return add_traffic(plan.traffic, source, target, *matching,
                     wire_element(plan.source.element, plan.target.element));
}

// The one nest of whole bytes that a transfer lowers to.
SHARDMATH_DETAIL_NOINLINE inline Result<CopyList> lower_to_bytes(const PlanData& plan,
                                                                 const Transfer& transfer) {
  TransferLowering lowering(plan);
  SHARDMATH_DETAIL_TRY(lowering.source.select(transfer.source_shard));
  SHARDMATH_DETAIL_TRY(lowering.target.select(transfer.target_shard));
  if (transfer.box.empty() || transfer.box.offset.size() != transfer.box.rank() ||
      !lies_within(source_box(transfer), plan.source.buffer_shape(transfer.source_shard)) ||
      !lies_within(target_box(transfer), plan.target.buffer_shape(transfer.target_shard))) {
    return invalid(describe_transfer(plan, transfer), " is not a transfer of this plan");
  }
  if (plan.has_scales_to_compare()) return uncompared_scales_error("byte runs");
  if (plan.is_paged() || plan.converter.convert != nullptr) {
    return fail(ErrorCode::kUnsupported, "a plan that ",
                plan.is_paged() ? "is paged has descriptors(), but" : "converts has",
                " no byte runs");
  }
  lowering.builder.add_copy(transfer.box.extent, lowering.source.operand(transfer.source_shard),
                            transfer.source_offset, lowering.target.operand(transfer.target_shard),
                            transfer.target_offset);
  CopyList list = lowering.builder.take();
  if (list.copies.size() > 1 || list.loops.size() > kMaxRank) {
    return fail(ErrorCode::kUnsupported, "tiles cut ", describe_transfer(plan, transfer),
                " into runs of several sizes; use descriptors()");
  }
  if (list.copies[0].operation == Operation::kMove) return list;
  return fail(ErrorCode::kUnsupported, "the ", plan.source.element.size(), "-bit elements of ",
              describe_transfer(plan, transfer), " do not move as whole bytes");
}

inline Result<ReshardPlan> make_reshard_plan(const Layout& source, const Layout& target,
                                             const Types& types, const ReshardOptions& options);

}  // namespace detail

// Writes every target shard, and its padding. Each reads a replica on its own device or rank if
// there is one; the other reads are spread over the replicas. Immutable and cheap to copy; any
// number of threads may run it at once.
class ReshardPlan : public detail::PlanHandle<ReshardPlan> {
 public:
  // One buffer for each shard, in shards() order; those that the plan does not touch may be empty.
  // Checks the buffers before it writes.
  Result<void> run(SourceBuffers sources, Span<Bytes> targets,
                   const RunOptions& options = {}) const {
    return detail::run_in_memory(members(), sources, targets, options);
  }

  // Between shards on devices, through staging. Whether it succeeds or fails, nothing is in flight
  // when it returns.
  Result<void> run(const DeviceReader& sources, const DeviceWriter& targets,
                   const DeviceOptions& options = {}) const {
    return detail::run_on_devices(members(), {&sources, {}, &targets, {}}, options);
  }

  // From devices into memory, and the reverse. Long runs skip staging.
  Result<void> run(const DeviceReader& sources, Span<Bytes> targets,
                   const DeviceOptions& options = {}) const {
    return detail::run_on_devices(members(), {&sources, {}, nullptr, targets}, options);
  }
  Result<void> run(SourceBuffers sources, const DeviceWriter& targets,
                   const DeviceOptions& options = {}) const {
    return detail::run_on_devices(members(), {nullptr, sources, &targets, {}}, options);
  }

  // Works out a run through callbacks once, to be looked at and run many times.
  Result<PreparedRun> prepare(Reach sources, Reach targets,
                              const DeviceOptions& options = {}) const {
    return detail::prepare_run(members(), sources, targets, options);
  }

  // By target shard, then by source shard. In one rank's part, those it sends come last.
  Transfers transfers() const { return {member_.plan, data().transfers, data().outgoing}; }

  // For one of transfers(). Fails unless it moves whole bytes in runs of one size, which tiles,
  // pages and conversions may prevent.
  Result<ByteRuns> byte_runs(const Transfer& transfer) const {
    const Result<detail::CopyList> list = detail::lower_to_bytes(data(), transfer);
    SHARDMATH_DETAIL_TRY(list);
    return ByteRuns(list->nest_of(list->copies[0]));
  }

  // With allow_missing, the boxes of the targets that no source holds.
  detail::OwningSpan<Box> missing() const { return {data().missing, member_.plan}; }

  // One entry for each rank that either layout names, in ascending order. In one rank's part, that
  // rank's alone.
  detail::OwningSpan<RankTraffic> traffic() const { return {data().traffic, member_.plan}; }

  // The size of a shard's buffer. The format of a shard that a run does not touch is never
  // checked; if it is invalid, or there is no such shard, this is 0.
  std::int64_t source_bytes(std::size_t shard) const {
    return data().source.origin_and_size(shard).size_bytes;
  }
  std::int64_t target_bytes(std::size_t shard) const {
    return data().target.origin_and_size(shard).size_bytes;
  }

  friend std::string to_string(const ReshardPlan& plan) { return plan.describe(); }

 private:
  friend Result<ReshardPlan> detail::make_reshard_plan(const Layout&, const Layout&,
                                                       const detail::Types&, const ReshardOptions&);

  explicit ReshardPlan(detail::Shared<const detail::ReshardData> data)
      : PlanHandle(std::move(data)) {}

  const detail::ReshardData& data() const {
    return static_cast<const detail::ReshardData&>(*member_.plan);
  }

  SHARDMATH_DETAIL_COLD std::string describe() const {
    std::string text = detail::describe_plan("reshard", data());
    for (std::size_t i = 0; i < data().outgoing.size(); ++i) {
      text += detail::concat("  to send: ", detail::describe_transfer(data(), data().outgoing[i]),
                             "\n");
    }
    for (const RankTraffic& entry : traffic()) {
      text += detail::concat("  ", detail::describe_traffic(entry), "\n");
    }
    return text;
  }
};

inline std::string to_string(const ReshardPlan& plan);

inline Result<ReshardPlan> detail::make_reshard_plan(const Layout& source, const Layout& target,
                                                     const Types& types,
                                                     const ReshardOptions& options) {
  auto plan = detail::Shared<ReshardData>::make(source, target, types, options);
  SHARDMATH_DETAIL_TRY(begin_plan(*plan, types, options.copy));
  SHARDMATH_DETAIL_TRY(choose_transfers(*plan, options));
  SHARDMATH_DETAIL_TRY(finish_plan(*plan));
  if (plan->has_scales_to_compare()) SHARDMATH_DETAIL_TRY(add_scale_checks(*plan));
  return ReshardPlan(std::move(plan));
}

inline Result<ReshardPlan> plan_reshard(const Layout& source, const Layout& target, Element element,
                                        const ReshardOptions& options = {}) {
  return detail::make_reshard_plan(source, target, element, options);
}

inline Result<ReshardPlan> plan_reshard(const Layout& source, const Layout& target,
                                        const Conversion& conversion,
                                        const ReshardOptions& options = {}) {
  return detail::make_reshard_plan(source, target, conversion, options);
}

SHARDMATH_NAMESPACE_END

template <>
struct std::hash<shardmath::ReshardOptions> {
  std::size_t operator()(const shardmath::ReshardOptions& options) const {
    shardmath::detail::Hasher hasher;
    shardmath::detail::add_to_hash(hasher, options.source);
    shardmath::detail::add_to_hash(hasher, options.target);
    shardmath::detail::add_to_hash(hasher, options.padding);
    shardmath::detail::add_to_hash(hasher, options.copy);
    return hasher.add(options.rank.value_or(-1)).add(options.allow_missing).value();
  }
};
