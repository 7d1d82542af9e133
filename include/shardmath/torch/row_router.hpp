// SPDX-License-Identifier: Apache-2.0
// From a global row id to a rank and a local row.
#pragma once

#include <cstdint>
#include <optional>
#include <type_traits>

#include "shardmath/detail/base/row_rules.hpp"
#include "shardmath/detail/base/shared.hpp"
#include "shardmath/layout/layout.hpp"
#include "shardmath/torch/embedding.hpp"

SHARDMATH_NAMESPACE_BEGIN

// What an id stands for.
enum class RowIds {
  // A row of the table. Any other id reaches no row.
  kBounded,
  // The same, but other ids are dealt round the ranks as by FBGEMM's
  // block_bucketize_sparse_features, to local rows that belong to other ids or do not exist. A
  // Layout with the boxes of row_wise is routed as row_wise is, which matters only for ids within
  // its last block.
  kWrapped,
  // A key of a table with the hash size 0. It goes to the owner of bucket id % bucket_count, with
  // the local id of id / bucket_count, which the owner has yet to map to a row. A table with no
  // buckets has one for each rank.
  kUnbounded,
};

// "bounded", "wrapped" or "unbounded".
const char* to_string(RowIds ids);

// The rank and the local row of an id that reaches no row.
inline constexpr std::int32_t kNoRow = -1;

// Where an id goes.
struct RowLocation {
  std::int64_t rank = 0;
  std::int64_t local_row = 0;

  constexpr bool has_row() const { return rank != kNoRow; }

  friend constexpr bool operator==(RowLocation a, RowLocation b) {
    return a.rank == b.rank && a.local_row == b.local_row;
  }
  friend constexpr bool operator!=(RowLocation a, RowLocation b) { return !(a == b); }
};

namespace detail {
struct RowRouterData;
struct RowRouterAccess;
}  // namespace detail

// Finds the rank and the local row of an id. Here it is row 1 of rank 2:
//
//   make_row_router(EmbeddingSharding::row_wise(4), 10).value().route(7)
//
// It is immutable, cheap to copy, and safe to share between threads. One that was moved from keeps
// its value.
class RowRouter {
 public:
  // Takes any id. It is inline in both modes, so a loop of the caller's own may use it.
  RowLocation route(std::int64_t id) const { return route_one(id); }

  // As route_int32. As a template, this leaves every other type to the one above.
  template <class Id, class = std::enable_if_t<std::is_same_v<Id, std::int32_t>>>
  RowLocation route(Id id) const {
    return route_one(id);
  }

  // Writes ids.size() values to each output. One of them may be the ids' own array. Before it
  // writes, it refuses a null output, and outputs that would overwrite each other or unread ids.
  Result<void> route(Span<std::int64_t> ids, std::int64_t* ranks, std::int64_t* local_rows) const;

  // The same, for ids that FBGEMM gets as int32. It reads them as 32 unsigned bits, so a negative
  // one that is wrapped or unbounded goes elsewhere than the same id as int64, which is read as 64
  // unsigned bits: on 7 ranks, -1 goes to rank 3 here and to rank 1 there. Also refuses a table
  // with a rank or a local row that an int32 cannot hold.
  Result<void> route_int32(Span<std::int32_t> ids, std::int32_t* ranks,
                           std::int32_t* local_rows) const;

 private:
  friend struct detail::RowRouterAccess;

  RowRouter() = default;

  template <class Id>
  RowLocation route_one(Id id) const {
    const auto found = rules_.is_even() ? rules_.locate<true>(id) : rules_.locate<false>(id);
    return {found.rank, found.local_row};
  }

  detail::RowRules rules_;
  detail::Kept<const detail::RowRouterData> data_;  // what rules_ points into
};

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

// Routes to each shard's placement.rank, and to the rows of its buffer, in any layout of one or two
// dims. Refuses a row with no holder (kGap), replicas and flat ranges (kUnsupported), and a rank
// with rows in two shards, unless it routes by shard. Unless the ids are bounded, the shards must
// be one run of rows each, in row order (kUnsupported), and hold whole buckets.
Result<RowRouter> make_row_router(const Layout& table, const RowRouterOptions& options = {});

// For the row-wise kinds, table_row_wise and grid, on the sharding's own ranks. A grid's are those
// of its first host; on each other host, the rank with the same local index holds the rest of the
// row. With buckets, 0 rows are TorchRec's hash size 0, and mean RowIds::kUnbounded.
//
// Any other kind is kUnsupported. Refuses a cut of the rows that make_layout would, the options
// that are for a Layout, and a bucket_count that is not the sharding's.
Result<RowRouter> make_row_router(const EmbeddingSharding& sharding, std::int64_t rows,
                                  const RowRouterOptions& options = {});

SHARDMATH_NAMESPACE_END
