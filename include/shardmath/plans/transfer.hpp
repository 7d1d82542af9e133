// SPDX-License-Identifier: Apache-2.0
// What a plan moves, as plain values.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/values/box.hpp"

SHARDMATH_NAMESPACE_BEGIN

// One box that moves from one buffer to another. Its views live as long as the plan it came from.
struct Transfer {
  std::size_t source_shard;
  std::size_t target_shard;
  BoxView box;             // in the global tensor; never empty
  DimsView source_offset;  // the index of the box's first element in the source's buffer
  DimsView target_offset;
};

// What one rank moves in a reshard. It is data only, not padding. A transfer of packed elements
// counts as whole bytes. With a conversion, the narrower type is counted, which is the one that
// travels.
struct RankTraffic {
  std::int64_t rank = 0;
  std::int64_t sent_bytes = 0;
  std::int64_t received_bytes = 0;
  std::int64_t kept_bytes = 0;  // copied from the rank's old shards to its new ones

  friend constexpr bool operator==(const RankTraffic& a, const RankTraffic& b) {
    return a.rank == b.rank && a.sent_bytes == b.sent_bytes &&
           a.received_bytes == b.received_bytes && a.kept_bytes == b.kept_bytes;
  }
  friend constexpr bool operator!=(const RankTraffic& a, const RankTraffic& b) { return !(a == b); }
};

SHARDMATH_NAMESPACE_END
