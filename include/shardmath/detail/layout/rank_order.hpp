// SPDX-License-Identifier: Apache-2.0
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/support/sort.hpp"
#include "shardmath/detail/support/vector.hpp"
#include "shardmath/layout/shard.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// Finds the shards with one key without a pass over them all. By default, for shards whose keys
// ascend.
template <std::int64_t (*key_of)(const Shard&)>
class SortedShards {
 public:
  SortedShards() = default;

  explicit SortedShards(Span<Shard> shards) {
    for (std::uint32_t shard = 0; shard < shards.size(); ++shard) order_.push_back(shard);
    sort_by(order_.data(), order_.size(), [shards](std::uint32_t a, std::uint32_t b) {
      return key_of(shards[a]) < key_of(shards[b]);
    });
  }

  // In the order of `shards`, which are those that it was made for.
  Vector<std::uint32_t> find(Span<Shard> shards, std::int64_t key) const {
    const auto key_at = [&](std::size_t place) { return key_of(shards[shard_at(place)]); };
    std::size_t first = 0;
    for (std::size_t end = shards.size(); first < end;) {
      const std::size_t middle = first + (end - first) / 2;
      if (key_at(middle) < key) {
        first = middle + 1;
      } else {
        end = middle;
      }
    }
    Vector<std::uint32_t> found;
    for (; first < shards.size() && key_at(first) == key; ++first) found.push_back(shard_at(first));
    return found;
  }

 private:
  std::uint32_t shard_at(std::size_t place) const {
    return order_.empty() ? static_cast<std::uint32_t>(place) : order_[place];
  }

  Vector<std::uint32_t> order_;
};

inline std::int64_t process_rank_of(const Shard& shard) { return shard.placement.rank; }

// Finds a process rank's shards. By default, for shards whose ranks ascend and are their devices.
class RankOrder : public SortedShards<process_rank_of> {
 public:
  RankOrder() = default;

  explicit RankOrder(Span<Shard> shards) : SortedShards(shards) {
    for (const Shard& shard : shards) ranks_are_devices_ &= shard.placement.rank == shard.device;
  }

  bool ranks_are_devices() const { return ranks_are_devices_; }

 private:
  bool ranks_are_devices_ = true;
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
