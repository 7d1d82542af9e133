// SPDX-License-Identifier: Apache-2.0
// Routes whole arrays of ids.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/notations/torch/row_router_data.hpp"
#include "shardmath/detail/support/errors.hpp"
#include "shardmath/torch/row_router.hpp"

SHARDMATH_NAMESPACE_BEGIN

namespace detail {

inline bool arrays_overlap(const void* a, const void* b, std::size_t size_bytes) {
  const auto first = reinterpret_cast<std::uintptr_t>(a);
  const auto second = reinterpret_cast<std::uintptr_t>(b);
  return larger(first, second) - smaller(first, second) < size_bytes;
}

template <bool IsEven, class Id>
void route_all(const RowRules& shared_rules, Span<Id> ids, Id* ranks, Id* local_rows) {
  // A copy, which the compiler knows that the stores below cannot change.
  const RowRules rules = shared_rules;
  for (std::size_t i = 0; i < ids.size(); ++i) {
    const FoundRow found = rules.locate<IsEven>(ids[i]);
    ranks[i] = static_cast<Id>(found.rank);
    local_rows[i] = static_cast<Id>(found.local_row);
  }
}

template <class Id>
Result<void> route_checked(const RowRules& rules, Span<Id> ids, Id* ranks, Id* local_rows) {
  if (!ids.empty() && (ranks == nullptr || local_rows == nullptr)) {
    return invalid(ranks == nullptr ? "ranks" : "local_rows", " is a null pointer, but there are ",
                   ids.size(), " ids");
  }
  const std::size_t size_bytes = ids.size() * sizeof(Id);
  // An output that starts after the ids would overwrite those that are yet to be read.
  const auto overtakes_ids = [&](const Id* output) {
    return arrays_overlap(output, ids.data(), size_bytes) && output > ids.data();
  };
  if (arrays_overlap(ranks, local_rows, size_bytes) || overtakes_ids(ranks) ||
      overtakes_ids(local_rows)) {
    return invalid("the arrays of ", ids.size(), " ids, ranks and local rows overlap; ",
                   "give each output its own, or one of them the ids' very array");
  }
  if (rules.is_even()) {
    route_all<true>(rules, ids, ranks, local_rows);
  } else {
    route_all<false>(rules, ids, ranks, local_rows);
  }
  return {};
}

}  // namespace detail

SHARDMATH_DETAIL_API Result<void> RowRouter::route(Span<std::int64_t> ids, std::int64_t* ranks,
                                                   std::int64_t* local_rows) const {
  return detail::route_checked(rules_, ids, ranks, local_rows);
}

SHARDMATH_DETAIL_API Result<void> RowRouter::route_int32(Span<std::int32_t> ids,
                                                         std::int32_t* ranks,
                                                         std::int32_t* local_rows) const {
  if (data_->highest_output > INT32_MAX) {
    return detail::invalid("the local row or rank ", data_->highest_output,
                           " is not an int32; route the ids as int64");
  }
  return detail::route_checked(rules_, ids, ranks, local_rows);
}

SHARDMATH_NAMESPACE_END
