// SPDX-License-Identifier: Apache-2.0
// The arithmetic from a row id to a rank and a local row, which RowRouter inlines in both modes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "shardmath/core/config.hpp"
#include "shardmath/detail/base/divisor.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// Where each part of a table starts, in ascending order.
struct PartStarts {
  const std::uint64_t* values = nullptr;
  std::size_t count = 0;
};

// The last part that starts at or before `value`, which skips empty ones. Each step takes its mask
// from the sign of a difference: Clang turns a comparison into a branch, which ids mispredict.
inline std::size_t find_part(std::uint64_t value, PartStarts starts) {
  std::size_t part = 0;
  for (std::size_t count = starts.count; count > 1; count -= count / 2) {
    const auto starts_later =
        static_cast<std::size_t>((value - starts.values[part + count / 2]) >> 63);
    part += (count / 2) & (starts_later - 1);
  }
  return part;
}

struct RowPart {
  std::int64_t rank;
  std::uint64_t id_of_local_row_0;  // modulo 2^64
};

// A RowLocation, which this layer cannot name. By default it is that of no row.
struct FoundRow {
  std::int64_t rank = -1;
  std::int64_t local_row = -1;
};

// Small enough for a loop to keep in registers. It points into a RowRouterData.
struct RowRules {
  bool is_bounded = true;
  const RowPart* parts = nullptr;

  // Ids below the limit are rows. They are divided, or searched for if there are `row_starts`.
  std::uint64_t id_limit = 0;
  Divisor rows_per_part;
  PartStarts row_starts;

  // The same for the buckets of the other ids.
  Divisor bucket_count;
  Divisor buckets_per_part;
  PartStarts bucket_starts;

  bool is_even() const { return row_starts.count == 0; }

  // IsEven is is_even(), which a loop asks only once.
  template <bool IsEven, class Id>
  FoundRow locate(Id given) const {
    const std::uint64_t id = static_cast<std::make_unsigned_t<Id>>(given);
    // In a table of over 2^31 rows, a negative int32 would otherwise pass for one.
    if (id < id_limit && (sizeof(Id) == sizeof(id) || given >= 0)) {
      const RowPart part =
          parts[IsEven ? rows_per_part.divide_63_bits(id) : find_part(id, row_starts)];
      return {part.rank, static_cast<std::int64_t>(id - part.id_of_local_row_0)};
    }
    if (is_bounded) return {};
    const std::uint64_t round = bucket_count.divide(id);
    const std::uint64_t bucket = id - round * bucket_count.value();
    const std::uint64_t part = IsEven || bucket_starts.count == 0
                                   ? buckets_per_part.divide_63_bits(bucket)
                                   : find_part(bucket, bucket_starts);
    return {parts[part].rank, static_cast<Id>(round)};
  }
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
