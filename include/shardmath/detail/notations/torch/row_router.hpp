// From a global row id to a rank and a local row.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <type_traits>
#include <utility>

#include "shardmath/detail/base/shared.hpp"
#include "shardmath/detail/notations/torch/embedding_cut.hpp"
#include "shardmath/detail/notations/torch/row_rules.hpp"

SHARDMATH_NAMESPACE_BEGIN

struct RowRouterOptions {
  RowIds ids = RowIds::kBounded;
  // The table's buckets, or 0 if it has none. A Layout does not show them, so it needs this unless
  // the ids are bounded.
  std::optional<std::int64_t> bucket_count = {};
  // For a Layout whose columns are cut too: ids go to the shards that hold this column.
  std::int64_t column = 0;
  // For a Layout: give the shard's position in shards() in place of its rank.
  bool by_shard = false;
};

class RowRouter;

namespace detail {
inline Result<RowRouter> make_router_of(const RoutedTable& table, RowIds ids);
}  // namespace detail

// Immutable, cheap to copy, and safe to share between threads. A move is a copy.
class RowRouter {
 public:
  RowRouter(const RowRouter&) = default;
  RowRouter& operator=(const RowRouter&) = default;

  RowLocation route(std::int64_t id) const { return route_one(id); }

  // As route_int32. As a template, this leaves every other type to the one above.
  template <class Id, class = std::enable_if_t<std::is_same_v<Id, std::int32_t>>>
  RowLocation route(Id id) const {
    return route_one(id);
  }

  // Writes ids.size() values to each output. One of them may be the ids' own array.
  Result<void> route(Span<std::int64_t> ids, std::int64_t* ranks, std::int64_t* local_rows) const {
    return route_checked(ids, ranks, local_rows);
  }

  // For ids that FBGEMM gets as int32. It reads them as 32 unsigned bits, so a negative one that is
  // wrapped or unbounded goes elsewhere than the same id as int64.
  Result<void> route_int32(Span<std::int32_t> ids, std::int32_t* ranks,
                           std::int32_t* local_rows) const {
    if (highest_output_ > INT32_MAX) {
      return detail::invalid("the local row or rank ", highest_output_,
                             " is not an int32; route the ids as int64");
    }
    return route_checked(ids, ranks, local_rows);
  }

 private:
  friend Result<RowRouter> detail::make_router_of(const detail::RoutedTable& table, RowIds ids);

  RowRouter(const detail::RoutedTable& table, RowIds ids)
      : tables_(detail::Shared<detail::RowTables>::make()),
        rules_(detail::make_row_rules(table, ids, *tables_)),
        highest_output_(detail::highest_output(table.owners)) {}

  template <class Id>
  RowLocation route_one(Id id) const {
    return rules_.row_starts.empty() ? rules_.locate<true>(id) : rules_.locate<false>(id);
  }

  static bool overlap(const void* a, const void* b, std::size_t size_bytes) {
    const auto first = reinterpret_cast<std::uintptr_t>(a);
    const auto second = reinterpret_cast<std::uintptr_t>(b);
    return detail::larger(first, second) - detail::smaller(first, second) < size_bytes;
  }

  template <class Id>
  Result<void> route_checked(Span<Id> ids, Id* ranks, Id* local_rows) const {
    if (!ids.empty() && (ranks == nullptr || local_rows == nullptr)) {
      return detail::invalid(ranks == nullptr ? "ranks" : "local_rows",
                             " is a null pointer, but there are ", ids.size(), " ids");
    }
    const std::size_t size_bytes = ids.size() * sizeof(Id);
    // An output that starts after the ids would overwrite those that are yet to be read.
    const auto overtakes_ids = [&](const Id* output) {
      return overlap(output, ids.data(), size_bytes) && output > ids.data();
    };
    if (overlap(ranks, local_rows, size_bytes) || overtakes_ids(ranks) ||
        overtakes_ids(local_rows)) {
      return detail::invalid("the arrays of ", ids.size(), " ids, ranks and local rows overlap; ",
                             "give each output its own, or one of them the ids' very array");
    }
    if (rules_.row_starts.empty()) {
      route_all<true>(ids, ranks, local_rows);
    } else {
      route_all<false>(ids, ranks, local_rows);
    }
    return {};
  }

  template <bool IsEven, class Id>
  void route_all(Span<Id> ids, Id* ranks, Id* local_rows) const {
    // A copy, which the compiler knows that the stores below cannot change.
    const detail::RowRules rules = rules_;
    for (std::size_t i = 0; i < ids.size(); ++i) {
      const RowLocation location = rules.locate<IsEven>(ids[i]);
      ranks[i] = static_cast<Id>(location.rank);
      local_rows[i] = static_cast<Id>(location.local_row);
    }
  }

  detail::Shared<detail::RowTables> tables_;  // what rules_ points into
  detail::RowRules rules_;
  std::int64_t highest_output_;
};

namespace detail {

inline Result<void> check_whole_buckets(const RoutedTable& table) {
  const Result<std::int64_t> bucket_rows = rows_per_bucket(table.row_count, table.bucket_count);
  SHARDMATH_TRY(bucket_rows);
  for (const RowOwner& owner : table.owners) {
    if (owner.rows.offset % *bucket_rows == 0) continue;
    return invalid("shard ", owner.shard, " starts at row ", owner.rows.offset, ", inside one of ",
                   table.bucket_count, " buckets of ", *bucket_rows,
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
  return RowRouter(table, ids);
}

}  // namespace detail

// Routes to each shard's placement.rank, and to the rows of its buffer. Fails unless each row has
// one holder, and each rank at most one shard with rows.
inline Result<RowRouter> make_row_router(const Layout& table,
                                         const RowRouterOptions& options = {}) {
  Result<detail::RowOwners> owners = detail::list_row_owners(table, options.column);
  SHARDMATH_TRY(owners);
  const bool is_dealt = options.ids == RowIds::kWrapped || options.ids == RowIds::kUnbounded;
  if (is_dealt && !detail::is_in_torchrec_order(*owners)) {
    return detail::fail(ErrorCode::kUnsupported, "FBGEMM deals ids to one run of rows for each ",
                        "shard, in row order, which this layout of ", table.shape(),
                        " does not have; use RowIds::kBounded");
  }
  if (is_dealt && !options.bucket_count.has_value()) {
    return detail::invalid(
        "where ids go among ", owners->size(), " shards depends on the table's ",
        "buckets, which a layout does not show; set bucket_count, to 0 for none");
  }
  SHARDMATH_TRY(detail::put_in_row_order(*owners, table.shape()[0]));
  if (options.by_shard) {
    for (detail::RowOwner& owner : *owners) owner.rank = detail::to_int64(owner.shard);
  }
  SHARDMATH_TRY(detail::check_one_shard_per_rank(*owners));
  return detail::make_router_of(
      {std::move(*owners), table.shape()[0], options.bucket_count.value_or(0)}, options.ids);
}

// For the row-wise kinds, table_row_wise and grid, on the sharding's own ranks. A grid's are those
// of its first host; on each other host, the rank with the same local index holds the rest of the
// row. With buckets, 0 rows are TorchRec's hash size 0, and mean RowIds::kUnbounded.
inline Result<RowRouter> make_row_router(const EmbeddingSharding& sharding, std::int64_t rows,
                                         const RowRouterOptions& options = {}) {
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
                           " buckets, but the sharding "
                           "has ",
                           recipe.bucket_count, "; give them to row_wise_buckets");
  }

  const bool is_unbounded =
      rows == 0 && (recipe.bucket_count > 0 || options.ids != RowIds::kBounded);
  // Any number of rows that the buckets divide gives them the same owners.
  if (is_unbounded) rows = recipe.bucket_count > 0 ? recipe.bucket_count : recipe.group_size;
  SHARDMATH_TRY(detail::check_shape({rows}, "the bucket count"));
  const Result<detail::TableParts> parts = detail::cut_rows(recipe, rows);
  SHARDMATH_TRY(parts);

  const bool has_given_sizes = recipe.rows == Rows::kSizes || recipe.rows == Rows::kMemory;
  detail::RoutedTable table{{}, rows, recipe.bucket_count, has_given_sizes};
  const std::int64_t first_rank = recipe.groups[0] * recipe.group_size;
  for (std::size_t i = 0; i < parts->size(); ++i) {
    table.owners.push_back({(*parts)[i], first_rank + detail::to_int64(i), 0, i});
  }
  return detail::make_router_of(table, is_unbounded ? RowIds::kUnbounded : options.ids);
}

SHARDMATH_NAMESPACE_END
