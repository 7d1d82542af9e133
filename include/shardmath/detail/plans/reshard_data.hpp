// SPDX-License-Identifier: Apache-2.0
// What a reshard shares with each tensor of an all-to-all.
#pragma once

#include <cstdint>

#include "shardmath/detail/matching/traffic.hpp"
#include "shardmath/detail/plans/plan_data.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

inline Side source_side(const Layout& layout, const ElementOrConversion& element) {
  return {layout, element.source_element(), Access::kRead, {"source shard"}};
}

inline Side target_side(const Layout& layout, const ElementOrConversion& element) {
  return {layout, element.target_element(), Access::kWrite, {"target shard"}};
}

inline void add_transfers(TransferList& list, const PlanData& plan, Span<Match> matches) {
  list.reserve(matches.size());
  for (const Match match : matches) add_match(list, plan, match);
}

inline void add_matching(PlanData& plan, const Matching& matching) {
  add_transfers(plan.transfers, plan, matching.incoming);
  add_transfers(plan.outgoing, plan, matching.outgoing);
  for (const std::uint32_t shard : matching.target_shards) add_holes(plan, shard);
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
