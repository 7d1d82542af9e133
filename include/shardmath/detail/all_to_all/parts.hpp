// SPDX-License-Identifier: Apache-2.0
// What an all-to-all plan is made of.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "shardmath/all_to_all/all_to_all.hpp"
#include "shardmath/detail/engine/execute.hpp"
#include "shardmath/detail/matching/traffic.hpp"
#include "shardmath/detail/plans/buffer_need.hpp"
#include "shardmath/detail/plans/plan_data.hpp"
#include "shardmath/detail/support/object_vector.hpp"

SHARDMATH_NAMESPACE_BEGIN

namespace detail {

// One program for each tensor that has a part in it. They read the local sources followed by the
// receive buffer, and write the local targets followed by the send buffer.
struct Stage {
  ObjectVector<Program> programs;
  Load load;
};

struct RoundPrograms {
  Stage pack;
  Stage unpack;
};

// What bind checks the buffers of one tensor against, in the order of the local shards.
struct LocalSide {
  Side side;
  BufferNeeds needs;
};

struct AllToAllData {
  Vector<LocalShard> sources;
  Vector<LocalShard> targets;
  ObjectVector<LocalSide> source_sides;  // by tensor
  ObjectVector<LocalSide> target_sides;
  ObjectVector<Round> rounds;
  ObjectVector<RoundPrograms> programs;
  RankTraffic traffic;
  std::int64_t unit_bytes = 1;
  std::int64_t send_buffer_bytes = 0;
  std::int64_t receive_buffer_bytes = 0;
};

// In the order that a Stage numbers them.
struct BoundBuffers {
  Vector<ConstBytes> readable;
  Vector<Bytes> writable;
};

// The position of a shard among the planning rank's, which are listed tensor after tensor.
inline std::size_t local_number(Span<LocalShard> shards, std::size_t tensor, std::size_t shard) {
  const auto precedes = [&](const LocalShard& local) {
    return local.tensor != tensor ? local.tensor < tensor : local.shard < shard;
  };
  return to_size(std::partition_point(shards.begin(), shards.end(), precedes) - shards.begin());
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
