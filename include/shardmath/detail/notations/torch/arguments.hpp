// SPDX-License-Identifier: Apache-2.0
// What PyTorch's notations share: checks of their arguments, and lists of ranks.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "shardmath/detail/support/checks.hpp"
#include "shardmath/detail/support/sort.hpp"
#include "shardmath/detail/support/vector.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

inline Result<std::size_t> resolve_dim(std::int64_t dim, DimsView shape) {
  const std::int64_t rank = to_int64(shape.size());
  if (dim < -rank || dim >= rank) return invalid("shape ", shape, " has no dim ", dim);
  return to_size(dim < 0 ? dim + rank : dim);
}

// `what` names a number of ranks that each get a shard, such as "the world size".
inline Result<void> check_rank_count(std::string_view what, std::int64_t count) {
  if (count < 1) return invalid(what, " is ", count, "; it must be at least 1");
  return check_shard_count(count);
}

inline Result<void> check_table_shape(DimsView shape) {
  SHARDMATH_TRY(check_shape(shape));
  if (shape.size() == 2) return {};
  return invalid("an embedding table has rows and columns, but the shape is ", shape);
}

inline Vector<std::int64_t> rank_range(std::int64_t first, std::int64_t count) {
  Vector<std::int64_t> ranks(to_size(count));
  for (std::int64_t& rank : ranks) rank = first++;
  return ranks;
}

struct RankSlot {
  std::int64_t rank;
  std::size_t position;  // in the caller's list

  friend bool operator<(RankSlot a, RankSlot b) {
    return a.rank != b.rank ? a.rank < b.rank : a.position < b.position;
  }
};

inline Vector<RankSlot> in_rank_order(Span<std::int64_t> ranks) {
  Vector<RankSlot> sorted(ranks.size());
  for (std::size_t i = 0; i < ranks.size(); ++i) sorted[i] = {ranks[i], i};
  sort_ascending(sorted.data(), sorted.size());
  return sorted;
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
