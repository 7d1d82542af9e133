// SPDX-License-Identifier: Apache-2.0
// Groups the shards' pieces into patches: the distinct boxes, each with its holders.
#pragma once

#include <cstddef>
#include <cstdint>
#include <numeric>
#include <utility>

#include "shardmath/detail/layout/layout_data.hpp"
#include "shardmath/detail/support/numbering.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// Gives equal boxes one number, counting up in the order they are first seen.
class DistinctBoxes {
 public:
  explicit DistinctBoxes(std::size_t rank) : boxes_(rank) {}

  SHARDMATH_DETAIL_NOINLINE std::uint32_t number_of(BoxView box) {
    const std::size_t hash = Hasher().add(box.offset).add(box.extent).value();
    const std::uint32_t number =
        numbers_.number_of(hash, [&](std::uint32_t seen) { return boxes_[seen] == box; });
    if (number == boxes_.size()) boxes_.push_back(box);
    return number;
  }

  BoxList take() { return std::move(boxes_); }

 private:
  BoxList boxes_;
  Numbering numbers_;
};

inline PatchTable make_patch_table(std::size_t rank, Span<Shard> shards) {
  DistinctBoxes distinct(rank);
  struct Held {
    std::uint32_t patch;
    Holder holder;
  };
  Vector<Held> held;
  PatchTable patches;
  for (std::uint32_t shard = 0; shard < shards.size(); ++shard) {
    for (std::uint32_t piece = 0; piece < shards[shard].piece_count(); ++piece) {
      held.push_back({distinct.number_of(shards[shard].piece(piece).box), {shard, piece}});
    }
  }
  patches.index = BoxIndex::of_any(distinct.take());

  // A counting sort by patch, filled from the back so that each patch's holders stay in shard
  // order.
  patches.holder_starts.resize(patches.index.boxes().size() + 1);
  for (const auto& entry : held) ++patches.holder_starts[entry.patch];
  std::partial_sum(patches.holder_starts.begin(), patches.holder_starts.end(),
                   patches.holder_starts.begin());
  patches.holders.resize(held.size());
  for (std::size_t i = held.size(); i-- > 0;) {
    patches.holders[--patches.holder_starts[held[i].patch]] = held[i].holder;
  }
  return patches;
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
