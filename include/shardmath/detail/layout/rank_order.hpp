// SPDX-License-Identifier: Apache-2.0
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/support/sort.hpp"
#include "shardmath/detail/support/vector.hpp"
#include "shardmath/layout/shard.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// Finds a process rank's shards without a pass over them all. By default, for shards whose ranks
// ascend.
class RankOrder {
 public:
  RankOrder() = default;

  explicit RankOrder(Span<Shard> shards) {
    for (std::uint32_t shard = 0; shard < shards.size(); ++shard) order_.push_back(shard);
    sort_by(order_.data(), order_.size(), [shards](std::uint32_t a, std::uint32_t b) {
      return shards[a].placement.rank < shards[b].placement.rank;
    });
  }

  // In the order of `shards`, which are those that it was made for.
  Vector<std::uint32_t> find(Span<Shard> shards, std::int64_t rank) const {
    const auto rank_at = [&](std::size_t place) { return shards[shard_at(place)].placement.rank; };
    std::size_t first = 0;
    for (std::size_t end = shards.size(); first < end;) {
      const std::size_t middle = first + (end - first) / 2;
      if (rank_at(middle) < rank) {
        first = middle + 1;
      } else {
        end = middle;
      }
    }
    Vector<std::uint32_t> found;
    for (; first < shards.size() && rank_at(first) == rank; ++first)
      found.push_back(shard_at(first));
    return found;
  }

 private:
  std::uint32_t shard_at(std::size_t place) const {
    return order_.empty() ? static_cast<std::uint32_t>(place) : order_[place];
  }

  Vector<std::uint32_t> order_;
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
