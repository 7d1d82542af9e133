// SPDX-License-Identifier: Apache-2.0
// Blocks that are dealt round the devices.
#pragma once

#include <cstdint>
#include <vector>

#include "shardmath/layout/layout.hpp"

SHARDMATH_NAMESPACE_BEGIN

// The tensor is cut into blocks of one shape, numbered row-major. Block i goes to device
// i % device_count, as that device's block i / device_count.
struct BlockCyclicSharding {
  std::vector<std::int64_t> block;
  std::int64_t device_count = 1;
};

// Gives one shard for each of the devices 0 to device_count - 1, with a piece for each block. Every
// buffer has room for the most blocks that any device gets, stacked along dim 0. What a block at
// the tensor's edge lacks is padding. Here six blocks go to four buffers of [4,2]:
//
//   make_layout(BlockCyclicSharding{/*block=*/{2, 2}, /*device_count=*/4}, {5, 3})
//
// Refuses a scalar, a block of another rank or with an extent below 1, and a count below 1.
Result<Layout> make_layout(const BlockCyclicSharding& sharding, const IntegerList& shape);

SHARDMATH_NAMESPACE_END
