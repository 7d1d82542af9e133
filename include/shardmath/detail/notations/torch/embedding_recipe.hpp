// SPDX-License-Identifier: Apache-2.0
// What an EmbeddingSharding holds, and how the rest of the library reaches it.
#pragma once

#include <cstdint>
#include <utility>

#include "shardmath/detail/support/vector.hpp"
#include "shardmath/torch/embedding.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// Every kind is a cut of the rows, a cut of the columns, and a way to pick the ranks.
struct EmbeddingRecipe {
  enum class Rows { kWhole, kCopies, kEven, kSizes, kBuckets, kMemory };
  enum class Columns { kWhole, kPerRank, kBlocks, kSizes };

  Rows rows = Rows::kWhole;
  Columns columns = Columns::kWhole;
  // Shards go round a group of this many consecutive ranks: the world, one host, or one rank.
  std::int64_t group_size = 1;
  // Group g starts at rank g * group_size. One for all shards, or one for each column block.
  Vector<std::int64_t> groups = {0};
  bool has_group_per_block = false;
  Vector<std::int64_t> sizes;  // of the rows, the columns or the memories
  std::int64_t bucket_count = 0;
  std::int64_t min_width = 0;
  // One for each shard, if TorchRec's call names them.
  Vector<DeviceType> device_types;
};

struct EmbeddingAccess {
  static EmbeddingSharding wrap(EmbeddingRecipe recipe) {
    EmbeddingSharding sharding;
    sharding.recipe_ = Shared<EmbeddingRecipe>::make(std::move(recipe));
    return sharding;
  }

  static const EmbeddingRecipe& recipe(const EmbeddingSharding& sharding) {
    return *sharding.recipe_;
  }
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
