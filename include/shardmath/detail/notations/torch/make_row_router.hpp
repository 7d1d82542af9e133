// SPDX-License-Identifier: Apache-2.0
// Makes a RowRouter from a layout or from an embedding sharding.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "shardmath/detail/notations/torch/embedding_cut.hpp"
#include "shardmath/detail/notations/torch/make_row_rules.hpp"
#include "shardmath/torch/row_router.hpp"

SHARDMATH_NAMESPACE_BEGIN

namespace detail {

inline Result<void> check_whole_buckets(const RoutedTable& table) {
  SHARDMATH_ASSIGN_OR_RETURN(const std::int64_t bucket_rows,
                             rows_per_bucket(table.row_count, table.bucket_count));
  for (const RowOwner& owner : table.owners) {
    if (owner.rows.offset % bucket_rows == 0) continue;
    return invalid("shard ", owner.shard, " starts at row ", owner.rows.offset, ", inside one of ",
                   table.bucket_count, " buckets of ", bucket_rows,
                   " rows; give the bucket_count that the table was cut by");
  }
  return {};
}

inline Result<RowRouter> make_router_of(const RoutedTable& table, RowIds ids) {
  SHARDMATH_TRY(check_enum("RowIds", ids, RowIds::kUnbounded));
  if (table.owners.empty() || (ids != RowIds::kBounded && table.row_count == 0)) {
    return invalid(
        "the table has no rows to route to; lay it out with its number of rows, not "
        "its hash size");
  }
  if (ids != RowIds::kBounded && table.bucket_count != 0) {
    SHARDMATH_TRY(check_whole_buckets(table));
  }
  auto data = Shared<RowRouterData>::make();
  data->highest_output = highest_output(table.owners);
  const RowRules rules = make_row_rules(table, ids, *data);
  return RowRouterAccess::wrap(rules, std::move(data));
}

}  // namespace detail

SHARDMATH_DETAIL_API const char* to_string(RowIds ids) {
  static constexpr const char* kNames[] = {"bounded", "wrapped", "unbounded"};
  return detail::name_among(kNames, ids);
}

SHARDMATH_DETAIL_API Result<RowRouter> make_row_router(const Layout& table,
                                                       const RowRouterOptions& options) {
  SHARDMATH_ASSIGN_OR_RETURN(auto owners, detail::list_row_owners(table, options.column));
  const bool is_dealt = options.ids == RowIds::kWrapped || options.ids == RowIds::kUnbounded;
  if (is_dealt && !detail::is_in_torchrec_order(owners)) {
    return detail::fail(ErrorCode::kUnsupported, "FBGEMM deals ids to one run of rows for each ",
                        "shard, in row order, which this layout of ", table.shape(),
                        " does not have; use RowIds::kBounded");
  }
  if (is_dealt && !options.bucket_count.has_value()) {
    return detail::invalid(
        "where ids go among ", owners.size(), " shards depends on the table's ",
        "buckets, which a layout does not show; set bucket_count, to 0 for none");
  }
  SHARDMATH_TRY(detail::put_in_row_order(owners, table.shape()[0]));
  if (options.by_shard) {
    for (detail::RowOwner& owner : owners) owner.rank = detail::to_int64(owner.shard);
  }
  SHARDMATH_TRY(detail::check_one_shard_per_rank(owners));
  return detail::make_router_of(
      {std::move(owners), table.shape()[0], options.bucket_count.value_or(0)}, options.ids);
}

SHARDMATH_DETAIL_API Result<RowRouter> make_row_router(const EmbeddingSharding& sharding,
                                                       std::int64_t rows,
                                                       const RowRouterOptions& options) {
  using Rows = detail::EmbeddingRecipe::Rows;
  const detail::EmbeddingRecipe& recipe = detail::EmbeddingAccess::recipe(sharding);
  if (recipe.rows == Rows::kWhole || recipe.rows == Rows::kCopies) {
    return detail::fail(ErrorCode::kUnsupported,
                        "this sharding does not cut the rows, so there is nothing to route");
  }
  SHARDMATH_TRY(detail::check_shape({rows}, "the row count"));
  SHARDMATH_TRY(detail::check_recipe(recipe));
  SHARDMATH_TRY(detail::check_enum("RowIds", options.ids, RowIds::kUnbounded));
  if (options.column != 0 || options.by_shard) {
    return detail::invalid(
        "column and by_shard need the table's layout; give make_row_router "
        "what make_layout returns");
  }
  if (options.bucket_count.value_or(recipe.bucket_count) != recipe.bucket_count) {
    return detail::invalid("the options name ", *options.bucket_count,
                           " buckets, but the sharding has ", recipe.bucket_count,
                           "; give them to row_wise_buckets");
  }

  const bool is_unbounded =
      rows == 0 && (recipe.bucket_count > 0 || options.ids != RowIds::kBounded);
  // Any number of rows that the buckets divide gives them the same owners.
  if (is_unbounded) rows = recipe.bucket_count > 0 ? recipe.bucket_count : recipe.group_size;
  SHARDMATH_TRY(detail::check_shape({rows}, "the bucket count"));
  SHARDMATH_ASSIGN_OR_RETURN(const auto parts, detail::cut_rows(recipe, rows));

  const bool has_given_sizes = recipe.rows == Rows::kSizes || recipe.rows == Rows::kMemory;
  detail::RoutedTable table{{}, rows, recipe.bucket_count, has_given_sizes};
  const std::int64_t first_rank = recipe.groups[0] * recipe.group_size;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    table.owners.push_back({parts[i], first_rank + detail::to_int64(i), 0, i});
  }
  return detail::make_router_of(table, is_unbounded ? RowIds::kUnbounded : options.ids);
}

SHARDMATH_NAMESPACE_END
