// SPDX-License-Identifier: Apache-2.0
// From the shards of one layout to those of another, without the whole tensor in between.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "shardmath/detail/base/index_iterator.hpp"
#include "shardmath/layout/layout.hpp"
#include "shardmath/options/conversion.hpp"
#include "shardmath/options/copy_options.hpp"
#include "shardmath/options/padding.hpp"
#include "shardmath/plans/plan.hpp"
#include "shardmath/plans/transfer.hpp"
#include "shardmath/values/buffer_format.hpp"
#include "shardmath/values/shared_span.hpp"

SHARDMATH_NAMESPACE_BEGIN

struct ReshardOptions {
  ShardFormats source;
  ShardFormats target;
  Padding padding;
  // Plans only the transfers that start or end on this process rank. They are the same as in the
  // whole plan. Running such a plan fills the rank's target shards and touches no others. A
  // rank that has no shard gets a plan that does nothing, and that refuses to be given targets.
  //
  // Planning then costs only that rank's overlaps, and only its targets' gaps are reported. A rank
  // that only sends may be given no targets, or all of them.
  std::optional<std::int64_t> rank;
  CopyOptions copy;
  // Copy what the source holds and leave the rest of the targets alone, rather than fail.
  // ReshardPlan::missing() then lists what it lacks.
  bool allow_missing = false;
};

bool operator==(const ReshardOptions& a, const ReshardOptions& b);
inline bool operator!=(const ReshardOptions& a, const ReshardOptions& b) { return !(a == b); }

namespace detail {
struct PlanData;
}  // namespace detail

// The transfers of a reshard, made on demand. It keeps the plan that it came from alive.
class Transfers {
 public:
  using iterator = detail::IndexIterator<Transfers, Transfer>;

  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  iterator begin() const { return {*this, 0}; }
  iterator end() const { return {*this, size_}; }
  // For index < size().
  Transfer operator[](std::size_t index) const;

 private:
  friend class ReshardPlan;

  detail::Kept<const detail::PlanData> plan_;
  std::size_t size_ = 0;
};

// Writes every target shard, and its padding. Each reads a replica on its own device or rank if
// there is one; the other reads are spread over the replicas. It runs as any Plan does.
//
// Remote readers take turns, and each chooses the replica that has sent least of that box. With
// over 16 readers for each replica a hash chooses instead, which evens out transfers but not bytes.
// The choice depends only on the two layouts, so every rank finds the same.
class ReshardPlan : public Plan {
 public:
  // By target shard, then by source shard. In one rank's part, those it sends come last.
  Transfers transfers() const;

  // The ranges of bytes of one of transfers(), so that a rank can list what it sends. They hold no
  // padding. Refuses what descriptors() does, and a box that is not in both buffers.
  Result<Descriptors> descriptors(const Transfer& transfer) const;
  using Plan::descriptors;

  // With allow_missing, the boxes of the targets that no source holds.
  SharedSpan<Box> missing() const;

  // One entry for each rank that either layout names, in ascending order. In one rank's part, that
  // rank's alone.
  SharedSpan<RankTraffic> traffic() const;

  Result<ReshardPlan> with_pages(const PageTables& tables) const;

 private:
  friend struct detail::PlanAccess;

  explicit ReshardPlan(const Plan& plan) : Plan(plan) {}
};

// Refuses layouts of different shapes, an invalid element or format, shards of partial sums or
// manual values (kUnsupported), a part of a target that no source holds (kGap), and more than
// kMaxTransfers transfers.
Result<ReshardPlan> plan_reshard(const Layout& source, const Layout& target,
                                 const ElementOrConversion& element,
                                 const ReshardOptions& options = {});

SHARDMATH_NAMESPACE_END

template <>
struct std::hash<shardmath::ReshardOptions> {
  std::size_t operator()(const shardmath::ReshardOptions& options) const;
};
