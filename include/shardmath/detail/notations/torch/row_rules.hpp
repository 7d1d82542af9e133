// The arithmetic from a row id to a part of a table and a row of it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "shardmath/detail/notations/torch/divisor.hpp"
#include "shardmath/detail/notations/torch/row_owners.hpp"
#include "shardmath/detail/support/vector.hpp"

SHARDMATH_NAMESPACE_BEGIN

// What an id stands for.
enum class RowIds {
  // A row of the table. Any other id reaches no row.
  kBounded,
  // The same, but other ids are dealt round the ranks as by FBGEMM's
  // block_bucketize_sparse_features, to local rows that belong to other ids or do not exist.
  kWrapped,
  // A key of a table with the hash size 0. It goes to the owner of bucket id % bucket_count, with
  // the local id of id / bucket_count, which the owner has yet to map to a row.
  kUnbounded,
};

// The rank and the local row of an id that reaches no row.
inline constexpr std::int32_t kNoRow = -1;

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

// The last part that starts at or before `value`, which skips empty ones. Each step takes its mask
// from the sign of a difference: Clang turns a comparison into a branch, which ids mispredict.
inline std::size_t find_part(std::uint64_t value, Span<std::uint64_t> starts) {
  std::size_t part = 0;
  for (std::size_t count = starts.size(); count > 1; count -= count / 2) {
    const auto starts_later = static_cast<std::size_t>((value - starts[part + count / 2]) >> 63);
    part += (count / 2) & (starts_later - 1);
  }
  return part;
}

struct RowPart {
  std::int64_t rank;
  std::uint64_t id_of_local_row_0;  // modulo 2^64
};

// Small enough for a loop to keep in registers. It points into a RowTables.
struct RowRules {
  bool is_bounded = true;
  const RowPart* parts = nullptr;

  // Ids below the limit are rows. They are divided, or searched for if there are `row_starts`.
  std::uint64_t id_limit = 0;
  Divisor rows_per_part;
  Span<std::uint64_t> row_starts;

  // The same for the buckets of the other ids.
  Divisor bucket_count;
  Divisor buckets_per_part;
  Span<std::uint64_t> bucket_starts;

  template <bool IsEven, class Id>
  RowLocation locate(Id given) const {
    const std::uint64_t id = static_cast<std::make_unsigned_t<Id>>(given);
    // In a table of over 2^31 rows, a negative int32 would otherwise pass for one.
    if (id < id_limit && (sizeof(Id) == sizeof(id) || given >= 0)) {
      const RowPart part =
          parts[IsEven ? rows_per_part.divide_63_bits(id) : find_part(id, row_starts)];
      return {part.rank, static_cast<std::int64_t>(id - part.id_of_local_row_0)};
    }
    if (is_bounded) return {kNoRow, kNoRow};
    const std::uint64_t round = bucket_count.divide(id);
    const std::uint64_t bucket = id - round * bucket_count.value();
    const std::uint64_t part = IsEven || bucket_starts.empty()
                                   ? buckets_per_part.divide_63_bits(bucket)
                                   : find_part(bucket, bucket_starts);
    return {parts[part].rank, static_cast<Id>(round)};
  }
};

struct RowTables {
  Vector<RowPart> parts;
  Vector<std::uint64_t> row_starts;
  Vector<std::uint64_t> bucket_starts;
};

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
inline void set_wrapping(const RoutedTable& table, RowRules& rules, RowTables& tables) {
  const std::int64_t part_count = to_int64(table.owners.size());
  const std::int64_t block_rows = ceil_div(table.row_count, part_count);
  const bool is_even = !table.has_given_sizes && table.bucket_count % part_count == 0 &&
                       is_cut_in_blocks(table, block_rows);
  const std::int64_t bucket_count = is_even ? larger(table.bucket_count, part_count) : part_count;
  rules.bucket_count = Divisor(to_uint64(bucket_count));
  rules.buckets_per_part = Divisor(to_uint64(bucket_count / part_count));
  if (!is_even) return;
  rules.id_limit = to_uint64(block_rows * part_count);
  for (std::size_t i = 0; i < tables.parts.size(); ++i) {
    tables.parts[i].id_of_local_row_0 = i * to_uint64(block_rows);
  }
}

// A table with no buckets has one for each part. Otherwise its parts hold whole buckets.
inline void set_bucket_owners(const RoutedTable& table, RowRules& rules, RowTables& tables) {
  const std::int64_t part_count = to_int64(table.owners.size());
  rules.id_limit = 0;
  rules.bucket_count = Divisor(to_uint64(table.bucket_count > 0 ? table.bucket_count : part_count));
  if (table.bucket_count == 0) return;
  const std::int64_t bucket_rows = table.row_count / table.bucket_count;
  if (rules.row_starts.empty()) {
    rules.buckets_per_part = Divisor(to_uint64(table.owners[0].rows.extent / bucket_rows));
  }
  for (const std::uint64_t start : rules.row_starts) {
    tables.bucket_starts.push_back(start / to_uint64(bucket_rows));
  }
  rules.bucket_starts = tables.bucket_starts;
}

// For a table of at least one part. Unless its ids are bounded, it has at least one row.
inline RowRules make_row_rules(const RoutedTable& table, RowIds ids, RowTables& tables) {
  RowRules rules;
  rules.is_bounded = ids == RowIds::kBounded;
  rules.id_limit = to_uint64(table.row_count);
  const std::int64_t block_rows = larger<std::int64_t>(table.owners[0].rows.extent, 1);
  const bool is_in_blocks = is_cut_in_blocks(table, block_rows);
  rules.rows_per_part = Divisor(to_uint64(block_rows));
  for (const RowOwner& owner : table.owners) {
    tables.parts.push_back({owner.rank, to_uint64(owner.rows.offset - owner.first_local_row)});
    if (!is_in_blocks) tables.row_starts.push_back(to_uint64(owner.rows.offset));
  }
  rules.parts = tables.parts.data();
  rules.row_starts = tables.row_starts;
  if (ids == RowIds::kWrapped) set_wrapping(table, rules, tables);
  if (ids == RowIds::kUnbounded) set_bucket_owners(table, rules, tables);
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
