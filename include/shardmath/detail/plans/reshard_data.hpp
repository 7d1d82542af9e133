// What a reshard shares with each tensor of an all-to-all.
#pragma once

#include <cstdint>

#include "shardmath/detail/matching/traffic.hpp"
#include "shardmath/detail/plans/plan_data.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

inline PlanData reshard_data(const Layout& source, const ShardFormats& source_formats,
                             const Layout& target, const ShardFormats& target_formats,
                             const ElementOrConversion& element, const Padding& padding) {
  PlanData plan("reshard",
                {source, source_formats, element.source_element(), Access::kRead, "source shard"},
                {target, target_formats, element.target_element(), Access::kWrite, "target shard"});
  plan.padding = padding;
  return plan;
}

inline void add_transfers(TransferList& list, const PlanData& plan, Span<Match> matches) {
  list.reserve(matches.size());
  for (const Match match : matches) {
    list.add(match.source.shard, piece_of(plan.source.layout(), match.source), match.target.shard,
             piece_of(plan.target.layout(), match.target));
  }
}

inline void add_matching(PlanData& plan, const Matching& matching) {
  add_transfers(plan.transfers, plan, matching.incoming);
  add_transfers(plan.outgoing, plan, matching.outgoing);
  for (const std::uint32_t shard : matching.target_shards) add_holes(plan, shard);
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
