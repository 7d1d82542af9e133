// From a global row id to a rank and a local row, as FBGEMM's block_bucketize_sparse_features.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "shardmath/core/vector.hpp"
#include "shardmath/dialects/torch/divisor.hpp"
#include "shardmath/dialects/torch/embedding_cut.hpp"

SHARDMATH_NAMESPACE_BEGIN

struct RowLocation {
  std::int64_t rank = 0;
  std::int64_t local_row = 0;

  friend constexpr bool operator==(RowLocation a, RowLocation b) {
    return a.rank == b.rank && a.local_row == b.local_row;
  }
  friend constexpr bool operator!=(RowLocation a, RowLocation b) { return !(a == b); }
};

namespace detail {

// Counts ranks from 0. The three cases of routing, small enough for a loop to keep in registers.
struct RowRules {
  std::uint64_t id_limit = 0;  // ids from here on are wrapped
  Divisor rows_per_rank;
  Divisor bucket_count;
  Divisor buckets_per_rank;

  RowLocation divide(std::uint64_t id) const {
    const std::uint64_t part = rows_per_rank.divide_63_bits(id);
    return at(part, id - part * rows_per_rank.value());
  }

  // The last part that starts at or before `id`, which skips empty ones. Each step takes its mask
  // from the sign of a difference: Clang turns a comparison into a branch, which ids mispredict.
  static RowLocation search(std::uint64_t id, Span<std::uint64_t> starts) {
    std::size_t part = 0;
    for (std::size_t count = starts.size(); count > 1; count -= count / 2) {
      const auto starts_later = static_cast<std::size_t>((id - starts[part + count / 2]) >> 63);
      part += (count / 2) & (starts_later - 1);
    }
    return at(part, id - starts[part]);
  }

  RowLocation wrap(std::uint64_t id) const {
    const std::uint64_t round = bucket_count.divide(id);
    return at(buckets_per_rank.divide(id - round * bucket_count.value()), round);
  }

  static RowLocation at(std::uint64_t part, std::uint64_t local_row) {
    return {static_cast<std::int64_t>(part), static_cast<std::int64_t>(local_row)};
  }
};

}  // namespace detail

// Immutable and safe to share between threads. No id is refused: as in FBGEMM, ids are read as
// unsigned, and those past the table are dealt round the ranks, to local rows that may not exist.
class RowRouter {
 public:
  RowLocation route(std::int64_t id) const {
    RowLocation location;
    route_all<std::int64_t>({&id, 1}, &location.rank, &location.local_row);
    return location;
  }

  // Writes ids.size() values to each output. Either output may be the ids' own array.
  Result<void> route(Span<std::int64_t> ids, std::int64_t* ranks, std::int64_t* local_rows) const {
    return route_checked(ids, ranks, local_rows);
  }

  // For ids that FBGEMM gets as int32. It reads them as 32 unsigned bits, so a negative one goes
  // elsewhere than the same id as int64.
  Result<void> route_int32(Span<std::int32_t> ids, std::int32_t* ranks,
                           std::int32_t* local_rows) const {
    if (last_rank_ > INT32_MAX) return detail::invalid("rank ", last_rank_, " is not an int32");
    return route_checked(ids, ranks, local_rows);
  }

 private:
  friend Result<RowRouter> make_row_router(const EmbeddingSharding& sharding, std::int64_t rows);

  RowRouter() = default;

  template <class Id>
  Result<void> route_checked(Span<Id> ids, Id* ranks, Id* local_rows) const {
    if (!ids.empty() && (ranks == nullptr || local_rows == nullptr)) {
      return detail::invalid(ranks == nullptr ? "ranks" : "local_rows",
                             " is a null pointer, but there are ", ids.size(), " ids");
    }
    route_all(ids, ranks, local_rows);
    return {};
  }

  template <class Id>
  void route_all(Span<Id> ids, Id* ranks, Id* local_rows) const {
    if (starts_.empty()) {
      route_by_rule<true>(ids, ranks, local_rows);
    } else {
      route_by_rule<false>(ids, ranks, local_rows);
    }
  }

  template <bool IsEven, class Id>
  void route_by_rule(Span<Id> ids, Id* ranks, Id* local_rows) const {
    // Copies, which the compiler knows that the stores below cannot change.
    const detail::RowRules rules = rules_;
    const Span<std::uint64_t> starts = starts_;
    const std::int64_t first_rank = first_rank_;
    for (std::size_t i = 0; i < ids.size(); ++i) {
      const std::uint64_t id = static_cast<std::make_unsigned_t<Id>>(ids[i]);
      const RowLocation location = id >= rules.id_limit ? rules.wrap(id)
                                   : IsEven             ? rules.divide(id)
                                                        : detail::RowRules::search(id, starts);
      ranks[i] = static_cast<Id>(first_rank + location.rank);
      local_rows[i] = static_cast<Id>(location.local_row);
    }
  }

  detail::RowRules rules_;
  detail::Vector<std::uint64_t> starts_;  // each rank's first row; empty if the split is even
  std::int64_t first_rank_ = 0;
  std::int64_t last_rank_ = 0;
};

// For the row-wise kinds, table_row_wise and grid. A grid's ranks are those of its first host; on
// each other host, the rank with the same local index holds the rest of the row.
inline Result<RowRouter> make_row_router(const EmbeddingSharding& sharding, std::int64_t rows) {
  using Rows = detail::EmbeddingRecipe::Rows;
  const detail::EmbeddingRecipe& recipe = detail::EmbeddingAccess::recipe(sharding);
  if (recipe.rows == Rows::kWhole || recipe.rows == Rows::kCopies) {
    return detail::fail(ErrorCode::kUnsupported,
                        "this sharding does not cut the rows, so there is nothing to route");
  }
  SHARDMATH_DETAIL_TRY(detail::check_shape({rows}, "the row count"));
  SHARDMATH_DETAIL_TRY(detail::check_recipe(recipe));
  const Result<detail::TableParts> parts = detail::cut_rows(recipe, rows);
  SHARDMATH_DETAIL_TRY(parts);

  const auto to_unsigned = [](std::int64_t value) { return static_cast<std::uint64_t>(value); };
  const std::int64_t rank_count = recipe.group_size;
  const bool has_even_buckets =
      recipe.rows == Rows::kBuckets && recipe.bucket_count % rank_count == 0;
  const std::int64_t bucket_count = has_even_buckets ? recipe.bucket_count : rank_count;

  RowRouter router;
  router.first_rank_ = recipe.groups[0] * rank_count;
  router.last_rank_ = router.first_rank_ + rank_count - 1;
  detail::RowRules& rules = router.rules_;
  rules.bucket_count = detail::Divisor(to_unsigned(bucket_count));
  rules.buckets_per_rank = detail::Divisor(to_unsigned(bucket_count / rank_count));
  if (recipe.rows == Rows::kEven || has_even_buckets) {
    const std::int64_t block = parts->front().extent;
    rules.rows_per_rank = detail::Divisor(to_unsigned(detail::larger<std::int64_t>(block, 1)));
    rules.id_limit = to_unsigned(block * rank_count);
  } else {
    for (const Interval part : *parts) router.starts_.push_back(to_unsigned(part.offset));
    rules.id_limit = to_unsigned(rows);
  }
  return router;
}

SHARDMATH_NAMESPACE_END
