// SPDX-License-Identifier: Apache-2.0
// The stated limits. Input past one is refused before anything large is allocated.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/core/config.hpp"

SHARDMATH_NAMESPACE_BEGIN

// The most dims that a tensor may have.
inline constexpr std::size_t kMaxRank = 16;
// The most shards, or devices, that a layout may have.
inline constexpr std::int64_t kMaxShards = std::int64_t{1} << 22;
// Boxes in one layout, counting each box of a shard that holds several, and each hole.
inline constexpr std::int64_t kMaxBoxes = std::int64_t{1} << 24;
// Transfers in one reshard plan, or in one rank's part of it.
inline constexpr std::int64_t kMaxTransfers = std::int64_t{1} << 22;
// Loop nests in one plan. A transfer takes one, or a few with tiles and padding. Tile sizes that do
// not divide each other take as many as there are tiles in their least common multiple. One box may
// take at most 2^18.
inline constexpr std::int64_t kMaxLoopNests = std::int64_t{1} << 25;
// Bounds a buffer's bytes and a tensor's elements alike, so that the sum of two still fits. A
// 32-bit build also refuses what it cannot address.
inline constexpr std::int64_t kMaxBytes = std::int64_t{1} << 62;

// The check that buffers do not overlap allocates only for more than this many targets, for more
// than this many buffers whose ranges overlap, or for buffers whose formats share bytes.
inline constexpr std::size_t kMaxBuffersWithoutHeap = 256;

SHARDMATH_NAMESPACE_END
