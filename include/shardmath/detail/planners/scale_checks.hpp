// SPDX-License-Identifier: Apache-2.0
// Lists the copies of a quantized table's scales and biases that a plan must compare.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "shardmath/detail/layout/find_patches.hpp"
#include "shardmath/detail/matching/overlap_search.hpp"
#include "shardmath/detail/plans/replica_check.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// The checks of `plan`, with no transfers yet. Replicas are compared with the buffers of `other`.
SHARDMATH_DETAIL_COLD inline Shared<PlanData> begin_checks(const PlanData& plan,
                                                           const Side& other) {
  auto checks = Shared<PlanData>::make("check", plan.source, other);
  checks->compares = true;
  checks->padding = Padding::keep();
  checks->engine = plan.engine;
  return checks;
}

// For a finished plan. A row's codes are right only with the scale of the shard that they came
// from. So the scales that are copied are compared with those of every other shard that is read.
SHARDMATH_DETAIL_COLD inline Result<void> add_scale_checks(PlanData& plan) {
  const Layout& layout = plan.source.layout();
  Shared<PlanData> checks = begin_checks(plan, plan.source);
  OverlapSearch search(layout);
  DistinctBoxes seen(layout.rank());
  std::uint32_t seen_count = 0;
  for (std::size_t i = 0; i < plan.transfers.size(); ++i) {
    const Transfer read = plan.transfers[i];
    if (!is_compared_scale(layout, read.box) || seen.number_of(read.box) < seen_count) continue;
    ++seen_count;
    for (const Holder holder : search.patches.holders_of(search.find(read.box, 1)[0])) {
      if (holder.shard == read.source_shard || !plan.source_needs.contain(holder.shard)) continue;
      checks->transfers.add(holder.shard, piece_of(layout, holder), read.source_shard,
                            {read.box, read.source_offset});
      checks->read_replicas.push_back(read.source_shard);
    }
  }
  if (checks->transfers.size() == 0) return {};
  SHARDMATH_TRY(finish_plan(*checks));
  plan.checks = std::move(checks);
  return {};
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
