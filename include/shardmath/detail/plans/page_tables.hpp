// SPDX-License-Identifier: Apache-2.0
// Checks a page table against its pool.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/support/errors.hpp"
#include "shardmath/detail/support/numbering.hpp"
#include "shardmath/plans/page_tables.hpp"
#include "shardmath/values/buffer_format.hpp"

SHARDMATH_NAMESPACE_BEGIN

namespace detail {

// The position of the first entry that indices [skip, extent) need, or else the end of the entries.
inline std::size_t first_used_entry(const Paging& paging, std::int64_t skip, std::int64_t extent) {
  return to_size(skip < extent ? skip / paging.page_extent : ceil_div(extent, paging.page_extent));
}

// `paging` is null for a side without pages.
inline Result<void> check_table(const PageTable& table, const Paging* paging, std::int64_t extent,
                                bool is_target, std::int64_t skip = 0) {
  const char* const side = is_target ? "target" : "source";
  if (paging == nullptr) {
    if (table.size() == 0) return {};
    return invalid("the ", side, " has no pages, but was given a table of ", table.size());
  }
  const std::int64_t needed = ceil_div(extent, paging->page_extent);
  if (to_int64(table.size()) < needed) {
    return invalid("the ", side, " table has ", table.size(), " entries, but an extent of ", extent,
                   " in pages of ", paging->page_extent, " needs ", needed);
  }
  Numbering seen;
  const std::size_t start = first_used_entry(*paging, skip, extent);
  for (std::size_t i = start; i < to_size(needed); ++i) {
    const std::int64_t page = table[i];
    if (page < 0 || page >= paging->page_count) {
      return invalid("the ", side, " table has ", page, " at position ", i,
                     page < 0 ? ", which is negative; its pool has " : ", but its pool has ",
                     paging->page_count, " pages");
    }
    if (!is_target) continue;
    const std::size_t first = start + seen.number_of(to_size(page), [&](std::uint32_t number) {
      return table[start + number] == page;
    });
    if (first == i) continue;
    return invalid("the target table names page ", page, " twice, at position ", first,
                   " and at position ", i);
  }
  return {};
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
