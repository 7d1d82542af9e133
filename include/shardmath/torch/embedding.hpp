// SPDX-License-Identifier: Apache-2.0
// TorchRec's ways to shard an embedding table, and the layouts that they give.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "shardmath/detail/base/shared.hpp"
#include "shardmath/layout/layout.hpp"

SHARDMATH_NAMESPACE_BEGIN

namespace detail {
struct EmbeddingRecipe;
struct EmbeddingAccess;
}  // namespace detail

// How a table of any shape is cut, and which ranks get the parts. Here they get 3, 3, 3 and 1 rows:
//
//   make_layout(EmbeddingSharding::row_wise(4), {10, 64})
//
// The arguments are checked where the sharding is used. None may be negative, no list may be empty,
// and a number of ranks is at least 1.
//
// It is immutable, cheap to copy, and safe to share between threads. One that was moved from keeps
// its value.
class EmbeddingSharding {
 public:
  // One rank has the whole table.
  static EmbeddingSharding table_wise(std::int64_t rank);

  // Each rank has a replica.
  static EmbeddingSharding data_parallel(std::int64_t world_size);

  // Each rank gets ceil(rows / world_size) rows, until they run out. A table of no rows is refused.
  static EmbeddingSharding row_wise(std::int64_t world_size);

  // Rank i gets sizes[i] rows, until they run out. A shortfall is kGap.
  static EmbeddingSharding row_wise_sizes(const IntegerList& sizes);

  // The rows fall into equal buckets, whose count must divide them. The first
  // bucket_count % world_size ranks get one bucket more than the rest.
  static EmbeddingSharding row_wise_buckets(std::int64_t world_size, std::int64_t bucket_count);

  // Each rank gets rows, or whole buckets if bucket_count is not 0, in proportion to its memory.
  // The shares are computed in double precision and rounded down, and the last rank takes the rest.
  static EmbeddingSharding row_wise_memory(const IntegerList& memory_bytes,
                                           std::int64_t bucket_count = 0);

  // Block i goes to ranks[i], which may repeat. Their count must divide the columns. Blocks are
  // column_block_width(columns, columns / ranks.size()) wide, so there may be fewer blocks than
  // ranks: see unused_ranks.
  static EmbeddingSharding column_wise(const IntegerList& ranks);

  // Blocks are column_block_width(columns, min_width) wide. Block i goes to rank i % world_size.
  static EmbeddingSharding column_wise_blocks(std::int64_t world_size, std::int64_t min_width = 0);

  // Rank i gets widths[i] columns, until they run out. A shortfall is kGap.
  static EmbeddingSharding column_wise_sizes(const IntegerList& widths);

  // As row_wise, over the local_size ranks of one host.
  static EmbeddingSharding table_row_wise(std::int64_t host, std::int64_t local_size);

  // As column_wise_blocks, over the local_size ranks of one host.
  static EmbeddingSharding table_column_wise(std::int64_t host, std::int64_t local_size,
                                             std::int64_t min_width = 0);

  // Column block j is cut row-wise over the ranks of hosts[j]. More hosts than blocks are refused,
  // and fewer are kGap.
  static EmbeddingSharding grid(const IntegerList& hosts, std::int64_t local_size,
                                std::int64_t min_width = 0);

 private:
  friend struct detail::EmbeddingAccess;

  EmbeddingSharding() = default;

  detail::Kept<const detail::EmbeddingRecipe> recipe_;
};

struct EmbeddingOptions {
  // One rank for each shard, in place of the sharding's own, as TorchRec's planner assigns them.
  std::vector<std::int64_t> ranks;
  // Gives rank r the placement "rank:r/<type>", with the index r % local_size on CUDA, MTIA and
  // TPU. A local_size of 0 means one host. Devices that the sharding's text names come first. For
  // other mixed devices, see Layout::with_placements.
  DeviceType device_type = DeviceType::kUnspecified;
  std::int64_t local_size = 0;
};

// Gives TorchRec's boxes, unpadded and in its order, for the shape {rows, columns}. Each shard's
// `device` is its entry in TorchRec's list of ranks, which may differ from its placement.rank.
// Refuses what the sharding's factory rules out, and ranks or named devices that are not one for
// each shard.
Result<Layout> make_layout(const EmbeddingSharding& sharding, const IntegerList& shape,
                           const EmbeddingOptions& options = {});

// TorchRec's width of a column block: the smallest multiple of 4, from min_width up, that divides
// `columns`; failing that, `columns`. So 16 columns make at most 4 blocks, even on 8 ranks. A
// min_width of 0 means 128. Takes from 1 to 2^40 columns.
Result<std::int64_t> column_block_width(std::int64_t columns, std::int64_t min_width = 0);

// The ranks that the sharding names but gives no shard to, which TorchRec drops silently: the tail
// of column_wise's list, or the ranks that column blocks do not reach. An empty shard counts as a
// shard, and a rank that is listed twice may be both used and unused. Refuses a shape, ranks or a
// cut of the columns that make_layout would.
Result<std::vector<std::int64_t>> unused_ranks(const EmbeddingSharding& sharding,
                                               const IntegerList& shape);

// For TorchRec's own spellings, which leave these to construct_module_sharding_plan. 0 if unknown.
struct EmbeddingTextOptions {
  std::int64_t world_size = 0;
  std::int64_t local_size = 0;  // the ranks of one host
};

// Reads a call of one of the factories, or of TorchRec's own:
//
//   row_wise(4)     column_wise(ranks=[3, 1])     grid(hosts=[0, 1], local_size=8)
//   row_wise()      grid_shard(host_indexes=[0, 1])
//
// Arguments come in the order of the factory's parameters, and are checked where the sharding is
// used. A size that is in neither the call nor the options is kParse. Kernels are skipped, and so
// are the arguments of a construct_module_sharding_plan around the call: give its device_type in
// EmbeddingOptions.
//
// The devices that a call names give its shards TorchRec's placements. A CPU shard is always at
// rank:0/cpu, and any other shard, on rank r, is placed as follows:
//   - table_wise(r, device='cuda') gives rank:r/cuda:r.
//   - row_wise(sizes_placement=([8, 2], 'cuda')), which may also have a list of types, gives
//     rank:r/cuda:k, where k counts the earlier CUDA shards.
//   - column_wise(ranks, device_types=[...]) gives rank:k/cuda:k, where k counts the earlier
//     shards that are not on a CPU.
Result<EmbeddingSharding> parse_embedding_sharding(std::string_view text,
                                                   const EmbeddingTextOptions& options = {});

SHARDMATH_NAMESPACE_END
