// SPDX-License-Identifier: Apache-2.0
// Defines EmbeddingSharding's factories, each as a recipe.
#pragma once

#include <cstdint>
#include <utility>

#include "shardmath/detail/notations/torch/embedding_recipe.hpp"
#include "shardmath/torch/embedding.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

using RowCut = EmbeddingRecipe::Rows;
using ColumnCut = EmbeddingRecipe::Columns;

// What is not set stays as in a table that is whole on rank 0.
class RecipeBuilder {
 public:
  RecipeBuilder& rows(RowCut cut, std::int64_t bucket_count = 0) {
    recipe_.rows = cut;
    recipe_.bucket_count = bucket_count;
    return *this;
  }

  RecipeBuilder& columns(ColumnCut cut, std::int64_t min_width = 0) {
    recipe_.columns = cut;
    recipe_.min_width = min_width;
    return *this;
  }

  // The shards go round the ranks of one group.
  RecipeBuilder& over(std::int64_t group_size, std::int64_t group = 0) {
    recipe_.group_size = group_size;
    recipe_.groups[0] = group;
    return *this;
  }

  // One rank for each size.
  RecipeBuilder& over_sizes(Span<std::int64_t> sizes) {
    recipe_.sizes.append(sizes);
    return over(to_int64(sizes.size()));
  }

  // One group for each column block.
  RecipeBuilder& over_groups(std::int64_t group_size, Span<std::int64_t> groups) {
    recipe_.group_size = group_size;
    recipe_.groups.assign(groups.begin(), groups.end());
    recipe_.has_group_per_block = true;
    return *this;
  }

  EmbeddingSharding build() { return EmbeddingAccess::wrap(std::move(recipe_)); }

 private:
  EmbeddingRecipe recipe_;
};

}  // namespace detail

SHARDMATH_DETAIL_API EmbeddingSharding EmbeddingSharding::table_wise(std::int64_t rank) {
  return detail::RecipeBuilder().over(1, rank).build();
}

SHARDMATH_DETAIL_API EmbeddingSharding EmbeddingSharding::data_parallel(std::int64_t world_size) {
  return detail::RecipeBuilder().rows(detail::RowCut::kCopies).over(world_size).build();
}

SHARDMATH_DETAIL_API EmbeddingSharding EmbeddingSharding::row_wise(std::int64_t world_size) {
  return detail::RecipeBuilder().rows(detail::RowCut::kEven).over(world_size).build();
}

SHARDMATH_DETAIL_API EmbeddingSharding EmbeddingSharding::row_wise_sizes(const IntegerList& sizes) {
  return detail::RecipeBuilder().rows(detail::RowCut::kSizes).over_sizes(sizes).build();
}

SHARDMATH_DETAIL_API EmbeddingSharding
EmbeddingSharding::row_wise_buckets(std::int64_t world_size, std::int64_t bucket_count) {
  return detail::RecipeBuilder()
      .rows(detail::RowCut::kBuckets, bucket_count)
      .over(world_size)
      .build();
}

SHARDMATH_DETAIL_API EmbeddingSharding
EmbeddingSharding::row_wise_memory(const IntegerList& memory_bytes, std::int64_t bucket_count) {
  return detail::RecipeBuilder()
      .rows(detail::RowCut::kMemory, bucket_count)
      .over_sizes(memory_bytes)
      .build();
}

SHARDMATH_DETAIL_API EmbeddingSharding EmbeddingSharding::column_wise(const IntegerList& ranks) {
  return detail::RecipeBuilder().columns(detail::ColumnCut::kPerRank).over_groups(1, ranks).build();
}

SHARDMATH_DETAIL_API EmbeddingSharding
EmbeddingSharding::column_wise_blocks(std::int64_t world_size, std::int64_t min_width) {
  return detail::RecipeBuilder()
      .columns(detail::ColumnCut::kBlocks, min_width)
      .over(world_size)
      .build();
}

SHARDMATH_DETAIL_API EmbeddingSharding
EmbeddingSharding::column_wise_sizes(const IntegerList& widths) {
  return detail::RecipeBuilder().columns(detail::ColumnCut::kSizes).over_sizes(widths).build();
}

SHARDMATH_DETAIL_API EmbeddingSharding EmbeddingSharding::table_row_wise(std::int64_t host,
                                                                         std::int64_t local_size) {
  return detail::RecipeBuilder().rows(detail::RowCut::kEven).over(local_size, host).build();
}

SHARDMATH_DETAIL_API EmbeddingSharding EmbeddingSharding::table_column_wise(
    std::int64_t host, std::int64_t local_size, std::int64_t min_width) {
  return detail::RecipeBuilder()
      .columns(detail::ColumnCut::kBlocks, min_width)
      .over(local_size, host)
      .build();
}

SHARDMATH_DETAIL_API EmbeddingSharding EmbeddingSharding::grid(const IntegerList& hosts,
                                                               std::int64_t local_size,
                                                               std::int64_t min_width) {
  return detail::RecipeBuilder()
      .rows(detail::RowCut::kEven)
      .columns(detail::ColumnCut::kBlocks, min_width)
      .over_groups(local_size, hosts)
      .build();
}

SHARDMATH_NAMESPACE_END
