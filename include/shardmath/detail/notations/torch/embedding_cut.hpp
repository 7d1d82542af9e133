// SPDX-License-Identifier: Apache-2.0
// Where TorchRec cuts a table's rows and its columns.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "shardmath/detail/notations/torch/arguments.hpp"
#include "shardmath/detail/notations/torch/embedding_recipe.hpp"
#include "shardmath/detail/support/vector.hpp"
#include "shardmath/tiling/split.hpp"
#include "shardmath/torch/embedding.hpp"

SHARDMATH_NAMESPACE_BEGIN

SHARDMATH_DETAIL_API Result<std::int64_t> column_block_width(std::int64_t columns,
                                                             std::int64_t min_width) {
  constexpr std::int64_t kDefaultMinWidth = 128;
  constexpr std::int64_t kMostColumns = std::int64_t{1} << 40;  // bounds the search for divisors
  if (columns < 1 || min_width < 0) {
    return detail::invalid("cannot cut ", columns, " columns into blocks of at least ", min_width);
  }
  if (columns > kMostColumns) {
    return detail::fail(ErrorCode::kLimitExceeded, "cannot cut ", columns,
                        " columns into blocks; the limit is 2^40");
  }
  if (min_width == 0) min_width = kDefaultMinWidth;
  std::int64_t best = columns;
  for (std::int64_t divisor = 1; divisor * divisor <= columns; ++divisor) {
    if (columns % divisor != 0) continue;
    for (const std::int64_t width : {divisor, columns / divisor}) {
      if (width % 4 == 0 && width >= min_width) best = detail::smaller(best, width);
    }
  }
  return best;
}

namespace detail {

using TableParts = Vector<Interval>;

// The parts of a split of `unit`-sized blocks.
template <class Split>
TableParts parts_of(const Split& split, std::int64_t unit = 1) {
  TableParts parts(to_size(split.part_count()));
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const Interval part = split.part(to_int64(i));
    parts[i] = {part.offset * unit, part.extent * unit};
  }
  return parts;
}

// A surplus is dropped, and a shortfall is an error.
inline Result<TableParts> parts_of_sizes(Span<std::int64_t> sizes, std::int64_t total,
                                         std::string_view unit) {
  TableParts parts;
  std::int64_t offset = 0;
  for (const std::int64_t size : sizes) {
    if (size < 0) return invalid("shard ", parts.size(), " cannot have ", size, " ", unit);
    parts.push_back({offset, smaller(size, total - offset)});
    offset += parts.back().extent;
  }
  if (offset == total) return parts;
  return fail(ErrorCode::kGap, "the sizes add up to ", offset, ", so no shard holds ", unit, " [",
              offset, ",", total, ")");
}

inline Result<std::int64_t> rows_per_bucket(std::int64_t rows, std::int64_t bucket_count) {
  if (bucket_count > 0 && rows % bucket_count == 0) return rows / bucket_count;
  return invalid(rows, " rows cannot be cut into ", bucket_count, " equal buckets");
}

// TorchRec's int(count * (memory / total)), rounding errors included: 49 * (1 / 49) gives 0. The
// volatiles round each step to a double, whatever the floating-point unit or the compiler's flags.
inline std::int64_t share_by_memory(std::int64_t count, std::int64_t memory, std::int64_t total) {
  const volatile double fraction = static_cast<double>(memory) / static_cast<double>(total);
  const volatile double share = static_cast<double>(count) * fraction;
  return smaller(static_cast<std::int64_t>(share), count);
}

inline Result<TableParts> parts_by_memory(const EmbeddingRecipe& recipe, std::int64_t rows) {
  const bool has_buckets = recipe.bucket_count != 0;
  SHARDMATH_ASSIGN_OR_RETURN(const std::int64_t unit,
                             has_buckets ? rows_per_bucket(rows, recipe.bucket_count) : 1);
  std::int64_t total = 0;
  for (const std::int64_t memory : recipe.sizes) {
    if (memory < 0) return invalid("a rank cannot have ", memory, " bytes of memory");
    total = checked_add(total, memory);
  }
  if (total < 1) return invalid("the ranks' memory must add up to between 1 and 2^62 bytes");

  const std::int64_t unit_count = has_buckets ? recipe.bucket_count : rows;
  Vector<std::int64_t> sizes;
  for (const std::int64_t memory : recipe.sizes) {
    sizes.push_back(share_by_memory(unit_count, memory, total) * unit);
  }
  sizes.back() = rows;  // the last rank takes what is left
  return parts_of_sizes(sizes, rows, "rows");
}

inline Result<void> check_recipe(const EmbeddingRecipe& recipe) {
  SHARDMATH_TRY(check_rank_count("the number of ranks", recipe.group_size));
  const std::string_view group = recipe.group_size == 1 ? "rank" : "host";
  if (recipe.groups.empty()) return invalid("the list of ", group, "s is empty");
  for (const std::int64_t index : recipe.groups) {
    if (checked_multiply(index, recipe.group_size) == kOverflow) {
      return invalid(group, " ", index, " is negative or too large");
    }
  }
  return {};
}

// This and cut_columns take a recipe that has passed check_recipe.
inline Result<TableParts> cut_rows(const EmbeddingRecipe& recipe, std::int64_t rows) {
  using Rows = EmbeddingRecipe::Rows;
  switch (recipe.rows) {
    case Rows::kCopies:
      return TableParts(to_size(recipe.group_size), {0, rows});
    case Rows::kEven:
      if (rows == 0) return invalid("a table of 0 rows cannot be cut evenly by rows");
      return parts_of(CeilSplit(rows, recipe.group_size));
    case Rows::kSizes:
      return parts_of_sizes(recipe.sizes, rows, "rows");
    case Rows::kBuckets: {
      SHARDMATH_ASSIGN_OR_RETURN(const auto unit, rows_per_bucket(rows, recipe.bucket_count));
      return parts_of(BalancedSplit(recipe.bucket_count, recipe.group_size), unit);
    }
    case Rows::kMemory:
      return parts_by_memory(recipe, rows);
    case Rows::kWhole:
      break;
  }
  return TableParts(1, {0, rows});
}

// The width of the blocks, for Columns::kPerRank and Columns::kBlocks.
inline Result<std::int64_t> block_width(const EmbeddingRecipe& recipe, std::int64_t columns) {
  if (recipe.columns == EmbeddingRecipe::Columns::kBlocks) {
    return column_block_width(columns, recipe.min_width);
  }
  const std::int64_t rank_count = to_int64(recipe.groups.size());
  if (columns % rank_count != 0) {
    return invalid(columns, " columns cannot be divided equally among ", rank_count, " ranks");
  }
  return column_block_width(columns, columns / rank_count);
}

inline Result<TableParts> cut_columns(const EmbeddingRecipe& recipe, std::int64_t columns) {
  using Columns = EmbeddingRecipe::Columns;
  if (recipe.columns == Columns::kWhole) return TableParts(1, {0, columns});
  if (recipe.columns == Columns::kSizes) return parts_of_sizes(recipe.sizes, columns, "columns");

  SHARDMATH_ASSIGN_OR_RETURN(const std::int64_t width, block_width(recipe, columns));
  const std::int64_t block_count = columns / width;
  const bool is_grid = recipe.rows == EmbeddingRecipe::Rows::kEven;
  SHARDMATH_TRY(check_shard_count(block_count * (is_grid ? recipe.group_size : 1)));
  const std::int64_t hosts = to_int64(recipe.groups.size());
  if (is_grid && hosts != block_count) {
    const std::string counts =
        concat(hosts, " hosts were given for ", block_count, " column blocks of width ", width);
    if (hosts > block_count) return invalid(counts);
    return fail(ErrorCode::kGap, counts, ", so no shard holds columns [", hosts * width, ",",
                columns, ")");
  }
  return parts_of(CeilSplit(columns, block_count));
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
