// SPDX-License-Identifier: Apache-2.0
// How many bytes a reshard moves between ranks.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>

#include "shardmath/detail/matching/matching.hpp"
#include "shardmath/plans/transfer.hpp"
#include "shardmath/values/element.hpp"

SHARDMATH_NAMESPACE_BEGIN

namespace detail {

// kOverflow past kMaxBytes.
inline std::int64_t count_bytes(const Layout& source, const Layout& target, Match match,
                                Element element) {
  return element.bytes_for(count_shared_elements(piece_of(source, match.source).box,
                                                 piece_of(target, match.target).box));
}

// Zero traffic for each rank that either layout names, in ascending order.
inline Vector<RankTraffic> idle_ranks(const Layout& source, const Layout& target) {
  Vector<std::int64_t> ranks;
  ranks.reserve(source.shards().size() + target.shards().size());
  for (const Layout* layout : {&source, &target}) {
    for (const Shard& shard : layout->shards()) ranks.push_back(shard.placement.rank);
  }
  sort_ascending(ranks.data(), ranks.size());
  Vector<RankTraffic> traffic;
  for (const std::int64_t rank : ranks) {
    if (traffic.empty() || traffic.back().rank != rank) traffic.push_back({rank});
  }
  return traffic;
}

// Null if there is no entry.
inline RankTraffic* find_rank(Vector<RankTraffic>& traffic, std::int64_t rank) {
  // Ranks usually count up from 0 with no holes.
  RankTraffic* entry = &traffic[to_size(smaller(rank, to_int64(traffic.size()) - 1))];
  if (entry->rank > rank) {
    entry = std::partition_point(traffic.data(), entry,
                                 [&](const RankTraffic& other) { return other.rank < rank; });
  }
  return entry->rank == rank ? entry : nullptr;
}

// Adds a matching to the entries of `traffic`, which is in ascending order of rank. Ranks that
// have no entry are not counted.
inline Result<void> add_traffic(Vector<RankTraffic>& traffic, const Layout& source,
                                const Layout& target, const Matching& matching, Element element) {
  const auto add = [&](std::int64_t rank, std::int64_t RankTraffic::*total, std::int64_t bytes) {
    if (RankTraffic* entry = find_rank(traffic, rank))
      entry->*total = checked_add(entry->*total, bytes);
  };
  for (const Vector<Match>* matches : {&matching.incoming, &matching.outgoing}) {
    for (const Match match : *matches) {
      const std::int64_t from = rank_of(source, match.source);
      const std::int64_t to = rank_of(target, match.target);
      const std::int64_t bytes = count_bytes(source, target, match, element);
      add(to, from == to ? &RankTraffic::kept_bytes : &RankTraffic::received_bytes, bytes);
      if (from != to) add(from, &RankTraffic::sent_bytes, bytes);
    }
  }
  for (const RankTraffic& entry : traffic) {
    if (entry.sent_bytes >= 0 && entry.received_bytes >= 0 && entry.kept_bytes >= 0) continue;
    return fail(ErrorCode::kLimitExceeded, "rank ", entry.rank, " would move more than 2^62 bytes");
  }
  return {};
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
