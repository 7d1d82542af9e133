// SPDX-License-Identifier: Apache-2.0
// Works out a router's rules from the owners of a table's rows.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/base/row_rules.hpp"
#include "shardmath/detail/notations/torch/row_owners.hpp"
#include "shardmath/detail/notations/torch/row_router_data.hpp"
#include "shardmath/detail/support/vector.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// A table as the rules need it.
struct RoutedTable {
  RowOwners owners;
  std::int64_t row_count = 0;
  std::int64_t bucket_count = 0;  // 0 for none
  // FBGEMM is given the parts' boundaries, even if they are those of an even cut.
  bool has_given_sizes = false;
};

constexpr std::uint64_t to_uint64(std::int64_t value) { return static_cast<std::uint64_t>(value); }

// Whether part i is the i-th block of `block_rows` rows, until they run out.
inline bool is_cut_in_blocks(const RoutedTable& table, std::int64_t block_rows) {
  for (const RowOwner& owner : table.owners) {
    if (owner.rows.extent != smaller(block_rows, table.row_count - owner.rows.offset)) return false;
  }
  return true;
}

// FBGEMM's even rule takes the ids up to the end of the last block for rows. Its uneven rule deals
// ids round the ranks, whatever the buckets.
inline void set_wrapping(const RoutedTable& table, RowRules& rules, RowRouterData& data) {
  const std::int64_t part_count = to_int64(table.owners.size());
  const std::int64_t block_rows = ceil_div(table.row_count, part_count);
  const bool is_even = !table.has_given_sizes && table.bucket_count % part_count == 0 &&
                       is_cut_in_blocks(table, block_rows);
  const std::int64_t bucket_count = is_even ? larger(table.bucket_count, part_count) : part_count;
  rules.bucket_count = Divisor(to_uint64(bucket_count));
  rules.buckets_per_part = Divisor(to_uint64(bucket_count / part_count));
  if (!is_even) return;
  rules.id_limit = to_uint64(block_rows * part_count);
  for (std::size_t i = 0; i < data.parts.size(); ++i) {
    data.parts[i].id_of_local_row_0 = i * to_uint64(block_rows);
  }
}

// A table with no buckets has one for each part. Otherwise its parts hold whole buckets.
inline void set_bucket_owners(const RoutedTable& table, RowRules& rules, RowRouterData& data) {
  const std::int64_t part_count = to_int64(table.owners.size());
  rules.id_limit = 0;
  rules.bucket_count = Divisor(to_uint64(table.bucket_count > 0 ? table.bucket_count : part_count));
  if (table.bucket_count == 0) return;
  const std::int64_t bucket_rows = table.row_count / table.bucket_count;
  if (rules.is_even()) {
    rules.buckets_per_part = Divisor(to_uint64(table.owners[0].rows.extent / bucket_rows));
  }
  for (const std::uint64_t start : data.row_starts) {
    data.bucket_starts.push_back(start / to_uint64(bucket_rows));
  }
  rules.bucket_starts = {data.bucket_starts.data(), data.bucket_starts.size()};
}

// For a table of at least one part. Unless its ids are bounded, it has at least one row.
inline RowRules make_row_rules(const RoutedTable& table, RowIds ids, RowRouterData& data) {
  RowRules rules;
  rules.is_bounded = ids == RowIds::kBounded;
  rules.id_limit = to_uint64(table.row_count);
  const std::int64_t block_rows = larger<std::int64_t>(table.owners[0].rows.extent, 1);
  const bool is_in_blocks = is_cut_in_blocks(table, block_rows);
  rules.rows_per_part = Divisor(to_uint64(block_rows));
  for (const RowOwner& owner : table.owners) {
    data.parts.push_back({owner.rank, to_uint64(owner.rows.offset - owner.first_local_row)});
    if (!is_in_blocks) data.row_starts.push_back(to_uint64(owner.rows.offset));
  }
  rules.parts = data.parts.data();
  rules.row_starts = {data.row_starts.data(), data.row_starts.size()};
  if (ids == RowIds::kWrapped) set_wrapping(table, rules, data);
  if (ids == RowIds::kUnbounded) set_bucket_owners(table, rules, data);
  return rules;
}

// The highest rank, or local row that may be higher than its id.
inline std::int64_t highest_output(const RowOwners& owners) {
  std::int64_t highest = 0;
  for (const RowOwner& owner : owners) {
    highest = larger(highest, owner.rank);
    if (owner.first_local_row <= owner.rows.offset) continue;
    highest = larger(highest, owner.first_local_row + owner.rows.extent - 1);
  }
  return highest;
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
