// TorchRec's ways to shard an embedding table. Arguments are checked where the sharding is used.
#pragma once

#include <cstdint>
#include <vector>

#include "shardmath/detail/support/vector.hpp"
#include "shardmath/layout/placement.hpp"
#include "shardmath/values/span.hpp"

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
  std::vector<std::int64_t> groups = {0};
  bool has_group_per_block = false;
  std::vector<std::int64_t> sizes;  // of the rows, the columns or the memories
  std::int64_t bucket_count = 0;
  std::int64_t min_width = 0;
  // One for each shard, if TorchRec's call names them.
  Vector<DeviceType> device_types;
};

struct EmbeddingAccess;

}  // namespace detail

class EmbeddingSharding {
 public:
  static EmbeddingSharding table_wise(std::int64_t rank) {
    return EmbeddingSharding(Rows::kWhole, Columns::kWhole, 1).in_groups({rank});
  }

  static EmbeddingSharding data_parallel(std::int64_t world_size) {
    return {Rows::kCopies, Columns::kWhole, world_size};
  }

  // ceil(rows / world_size) rows for each rank, until they run out.
  static EmbeddingSharding row_wise(std::int64_t world_size) {
    return {Rows::kEven, Columns::kWhole, world_size};
  }

  // Rank i gets sizes[i] rows, until they run out.
  static EmbeddingSharding row_wise_sizes(Span<std::int64_t> sizes) {
    return {Rows::kSizes, Columns::kWhole, sizes};
  }

  // Equal buckets of rows; the first bucket_count % world_size ranks get one more than the rest.
  static EmbeddingSharding row_wise_buckets(std::int64_t world_size, std::int64_t bucket_count) {
    EmbeddingSharding sharding(Rows::kBuckets, Columns::kWhole, world_size);
    sharding.recipe_.bucket_count = bucket_count;
    return sharding;
  }

  // Rows, or whole buckets if bucket_count is not 0, in proportion to each rank's memory.
  static EmbeddingSharding row_wise_memory(Span<std::int64_t> memory_bytes,
                                           std::int64_t bucket_count = 0) {
    EmbeddingSharding sharding(Rows::kMemory, Columns::kWhole, memory_bytes);
    sharding.recipe_.bucket_count = bucket_count;
    return sharding;
  }

  // Block i goes to ranks[i]. Blocks are column_block_width(columns, columns / ranks.size()) wide,
  // so there may be fewer blocks than ranks: see unused_ranks.
  static EmbeddingSharding column_wise(Span<std::int64_t> ranks) {
    return EmbeddingSharding(Rows::kWhole, Columns::kPerRank, 1).in_group_per_block(ranks);
  }

  // Blocks of column_block_width(columns, min_width); block i goes to rank i % world_size.
  static EmbeddingSharding column_wise_blocks(std::int64_t world_size, std::int64_t min_width = 0) {
    return {Rows::kWhole, Columns::kBlocks, world_size, min_width};
  }

  // Rank i gets widths[i] columns, until they run out.
  static EmbeddingSharding column_wise_sizes(Span<std::int64_t> widths) {
    return {Rows::kWhole, Columns::kSizes, widths};
  }

  // row_wise over the local_size ranks of one host.
  static EmbeddingSharding table_row_wise(std::int64_t host, std::int64_t local_size) {
    return row_wise(local_size).in_groups({host});
  }

  // column_wise_blocks over the local_size ranks of one host.
  static EmbeddingSharding table_column_wise(std::int64_t host, std::int64_t local_size,
                                             std::int64_t min_width = 0) {
    return column_wise_blocks(local_size, min_width).in_groups({host});
  }

  // Column block j is cut row-wise over the ranks of hosts[j]. Each block needs an entry.
  static EmbeddingSharding grid(Span<std::int64_t> hosts, std::int64_t local_size,
                                std::int64_t min_width = 0) {
    return EmbeddingSharding(Rows::kEven, Columns::kBlocks, local_size, min_width)
        .in_group_per_block(hosts);
  }

 private:
  friend struct detail::EmbeddingAccess;
  using Rows = detail::EmbeddingRecipe::Rows;
  using Columns = detail::EmbeddingRecipe::Columns;

  EmbeddingSharding(Rows rows, Columns columns, std::int64_t group_size,
                    std::int64_t min_width = 0) {
    recipe_.rows = rows;
    recipe_.columns = columns;
    recipe_.group_size = group_size;
    recipe_.min_width = min_width;
  }

  EmbeddingSharding(Rows rows, Columns columns, Span<std::int64_t> sizes)
      : EmbeddingSharding(rows, columns, static_cast<std::int64_t>(sizes.size())) {
    recipe_.sizes.assign(sizes.begin(), sizes.end());
  }

  EmbeddingSharding& in_groups(Span<std::int64_t> groups) {
    recipe_.groups.assign(groups.begin(), groups.end());
    return *this;
  }

  EmbeddingSharding& in_group_per_block(Span<std::int64_t> groups) {
    recipe_.has_group_per_block = true;
    return in_groups(groups);
  }

  detail::EmbeddingRecipe recipe_;
};

namespace detail {

struct EmbeddingAccess {
  static const EmbeddingRecipe& recipe(const EmbeddingSharding& sharding) {
    return sharding.recipe_;
  }
  static void set_device_types(EmbeddingSharding& sharding, Span<DeviceType> types) {
    sharding.recipe_.device_types.assign(types.begin(), types.end());
  }
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
