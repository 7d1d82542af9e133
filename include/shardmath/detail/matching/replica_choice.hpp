// SPDX-License-Identifier: Apache-2.0
// Which copy of a source patch each target piece reads. The answer depends on the two layouts'
// shards alone, not on who asks or on how the layouts were built, so every rank finds the same.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "shardmath/detail/matching/overlap_search.hpp"
#include "shardmath/detail/support/sort.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// Orders holders by shard, then by piece.
inline std::uint64_t sort_key(Holder holder) {
  return std::uint64_t{holder.shard} << 32 | holder.piece;
}

inline std::int64_t rank_of(const Layout& layout, Holder holder) {
  return layout.shards()[holder.shard].placement.rank;
}

// For two boxes that overlap.
inline std::int64_t count_shared_elements(BoxView a, BoxView b) {
  std::int64_t count = 1;
  for (std::size_t dim = 0; dim < a.rank(); ++dim) {
    count *= smaller(a.end(dim), b.end(dim)) - larger(a.offset[dim], b.offset[dim]);
  }
  return count;
}

class ReplicaChoice {
 public:
  // `turn` rotates the choice, so that tensors with the same layouts do not all load one replica.
  ReplicaChoice(const Layout& source, std::uint32_t patch, const Layout& target, std::size_t turn)
      : source_(source), target_(target) {
    const PatchTable& patches = LayoutAccess::patches(source);
    const Span<Holder> holders = patches.holders_of(patch);
    if (holders.size() == 1) {
      only_holder_ = holders[0];
      return;
    }
    replicas_.assign(holders.begin(), holders.end());
    sort_by(replicas_.data(), replicas_.size(), [&](Holder a, Holder b) {
      const int order = compare_places(source.shards()[a.shard], source.shards()[b.shard], kExact);
      return order != 0 ? order < 0 : sort_key(a) < sort_key(b);
    });
    ranks_.reserve(replicas_.size());
    for (const Holder replica : replicas_) ranks_.push_back(rank_of(source, replica));
    // Steps by one from patch to patch, whether a patch's copies are listed together or far apart.
    const Holder first = replicas_[0];
    rotation_ = (turn + first.shard + first.shard / holders.size() + first.piece) % holders.size();
    if (list_remote_readers(patches.box(patch))) balance_remote_readers();
  }

  // For a piece of the target that overlaps the patch.
  Holder source_for(Holder reader) const {
    if (replicas_.empty()) return only_holder_;
    const Span<Holder> local = nearest_replicas(reader);
    if (!local.empty()) return local[reader.shard % local.size()];
    const std::size_t index = readers_.empty() ? hashed_choice(reader) : balanced_choice(reader);
    return replicas_[(index + rotation_) % replicas_.size()];
  }

 private:
  // Listing more readers than this would make one rank pay for the overlaps of all the others.
  static constexpr std::size_t kMaxListedReadersPerReplica = 16;

  // How closely two shards' places are compared.
  enum Closeness { kDeviceId, kExact };

  struct Reader {
    std::uint64_t key;
    std::int64_t elements;
    std::size_t choice;
  };

  static int compare_places(const Shard& a, const Shard& b, Closeness closeness) {
    const auto order = [](auto x, auto y) { return x == y ? 0 : x < y ? -1 : 1; };
    const Placement& p = a.placement;
    const Placement& q = b.placement;
    if (p.rank != q.rank) return order(p.rank, q.rank);
    if (a.device != b.device || closeness == kDeviceId) return order(a.device, b.device);
    if (p.device_type != q.device_type) return order(p.device_type, q.device_type);
    return order(p.device_index, q.device_index);
  }

  // Those on the reader's device or, failing that, on its rank.
  Span<Holder> nearest_replicas(Holder reader) const {
    const Shard& wanted = target_.shards()[reader.shard];
    const auto [begin, end] = std::equal_range(ranks_.begin(), ranks_.end(), wanted.placement.rank);
    Span<Holder> nearest(replicas_.data() + (begin - ranks_.begin()), to_size(end - begin));
    Span<Holder> candidates = nearest;
    for (const Closeness closeness : {kDeviceId, kExact}) {
      const auto first_at_least = [&](int order) {
        return std::partition_point(candidates.begin(), candidates.end(), [&](Holder replica) {
          return compare_places(source_.shards()[replica.shard], wanted, closeness) < order;
        });
      };
      const Holder* const first = first_at_least(0);
      candidates = {first, to_size(first_at_least(1) - first)};
      if (candidates.empty()) break;
      nearest = candidates;
    }
    return nearest;
  }

  // Readers mostly come in the order of their ranks, so `hint` keeps the place after the last one.
  bool is_on_a_replica_rank(Holder reader, std::size_t& hint) const {
    const std::int64_t rank = rank_of(target_, reader);
    if (hint == ranks_.size() || ranks_[hint] != rank) {
      hint = to_size(std::lower_bound(ranks_.begin(), ranks_.end(), rank) - ranks_.begin());
    }
    if (hint == ranks_.size() || ranks_[hint] != rank) return false;
    ++hint;
    return true;
  }

  // False, with none listed, if there are too many.
  bool list_remote_readers(BoxView box) {
    const std::size_t most = kMaxListedReadersPerReplica * replicas_.size();
    OverlapSearch search(target_);
    const PatchTable& patches = search.patches;
    const Span<std::uint32_t> found = search.find(box, most + 1);
    std::size_t count = 0;
    for (const std::uint32_t patch : found) count += patches.holders_of(patch).size();
    if (count > most) return false;

    std::size_t hint = 0;
    for (const std::uint32_t patch : found) {
      const std::int64_t elements = count_shared_elements(box, patches.box(patch));
      for (const Holder reader : patches.holders_of(patch)) {
        if (!is_on_a_replica_rank(reader, hint))
          readers_.push_back({sort_key(reader), elements, 0});
      }
    }
    sort_by(readers_.data(), readers_.size(),
            [](const Reader& a, const Reader& b) { return a.key < b.key; });
    return true;
  }

  // Each reader in turn takes the replica that has served the fewest elements.
  void balance_remote_readers() {
    struct Served {
      std::int64_t elements;
      std::size_t replica;
    };
    const auto is_heavier = [](Served a, Served b) {
      return a.elements != b.elements ? a.elements > b.elements : a.replica > b.replica;
    };
    Vector<Served> heap;
    while (heap.size() < smaller(replicas_.size(), readers_.size()))
      heap.push_back({0, heap.size()});
    for (Reader& reader : readers_) {
      std::pop_heap(heap.begin(), heap.end(), is_heavier);
      reader.choice = heap.back().replica;
      heap.back().elements = saturating_add(heap.back().elements, reader.elements);
      std::push_heap(heap.begin(), heap.end(), is_heavier);
    }
  }

  std::size_t balanced_choice(Holder reader) const {
    const auto precedes = [&](const Reader& listed) { return listed.key < sort_key(reader); };
    return std::partition_point(readers_.begin(), readers_.end(), precedes)->choice;
  }

  // Multiples of the golden ratio spread evenly even where the readers' numbers go up in steps
  // of the replica count, as those of a grid's column do.
  std::size_t hashed_choice(Holder reader) const {
    constexpr std::uint32_t kGoldenRatio = 0x9e3779b9U;
    const std::uint64_t fraction = (reader.shard + reader.piece) * kGoldenRatio;
    return static_cast<std::size_t>(fraction * replicas_.size() >> 32);
  }

  const Layout& source_;
  const Layout& target_;
  Holder only_holder_ = {};
  Vector<Holder> replicas_;     // by place; empty if there is only one
  Vector<std::int64_t> ranks_;  // theirs, which are searched without a look at each shard
  Vector<Reader> readers_;      // by key
  std::size_t rotation_ = 0;
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
