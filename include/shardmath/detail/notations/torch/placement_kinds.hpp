// SPDX-License-Identifier: Apache-2.0
// What plain and strided shards have in common.
#pragma once

#include <cstdint>

#include "shardmath/torch/dtensor.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

inline bool cuts_a_dim(const DTensorPlacement& placement) {
  return placement.kind == DTensorPlacement::Kind::kShard ||
         placement.kind == DTensorPlacement::Kind::kStridedShard;
}

// A plain shard has the split factor 1.
inline std::int64_t split_factor_of(const DTensorPlacement& placement) {
  return placement.kind == DTensorPlacement::Kind::kStridedShard ? placement.split_factor : 1;
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
