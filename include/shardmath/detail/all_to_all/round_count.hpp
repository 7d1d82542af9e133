// SPDX-License-Identifier: Apache-2.0
// How many rounds keep every rank's buffers under the cap.
//
// The message from one rank to another is cut into as many near-equal parts as there are rounds.
// Its two ends can do that without knowing of any other message, so the number of rounds is all
// that the ranks must find alike.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/all_to_all/inputs.hpp"

SHARDMATH_NAMESPACE_BEGIN

namespace detail {

// Upper bounds on what each rank sends, and on what it receives.
class RankLoads {
 public:
  RankLoads(std::int64_t world_size, WireOrder order)
      : world_size_(world_size), order_(order), loads_(to_size(2 * world_size)) {}

  // Assumes that nothing stays on its rank and that replicas share no work. Searches nothing.
  void add_bounds(const TensorMove& tensor) {
    const PatchTable& targets = LayoutAccess::patches(tensor.target);
    std::size_t copies = 0;
    for (std::size_t patch = 0; patch < targets.index.boxes().size(); ++patch) {
      copies = larger(copies, targets.holders_of(patch).size());
    }
    for (const Shard& shard : tensor.source.shards()) {
      add_bound(sent_by(shard.placement.rank), shard, to_int64(copies), tensor.target,
                wire_element(tensor));
    }
    for (const Shard& shard : tensor.target.shards()) {
      add_bound(received_by(shard.placement.rank), shard, 1, tensor.source, wire_element(tensor));
    }
  }

  // Exact, unless that would cost much more than a look at each shard. Where shards overlap that
  // many others, little stays on its rank, so the bounds are close.
  void add_closely(const TensorMove& tensor, std::size_t turn) {
    MatchWalker walker(tensor.source, tensor.target, turn);
    std::int64_t budget = 4 * (piece_total(tensor.source) + piece_total(tensor.target)) + 4096;
    if (!walker.walk_all([&](Match) { return --budget >= 0; })) return add_bounds(tensor);
    walker.walk_all([&](Match match) {
      const std::int64_t from = rank_of(tensor.source, match.source);
      const std::int64_t to = rank_of(tensor.target, match.target);
      if (from == to && order_ != WireOrder::kTorchRec) return true;
      const std::int64_t bytes =
          count_bytes(tensor.source, tensor.target, match, wire_element(tensor));
      add(sent_by(from), bytes, 1);
      add(received_by(to), bytes, 1);
      return true;
    });
  }

  bool fit_in(std::int64_t cap_bytes) const {
    for (const RankLoad& load : loads_) {
      if (load.bytes == kOverflow || load.bytes > cap_bytes) return false;
    }
    return true;
  }

  // A cut moves to a granule's edge, so each peer's part may be a granule over its even share.
  Result<std::int64_t> count_rounds(std::int64_t cap_bytes, std::int64_t granule_bytes) const {
    std::int64_t rounds = 1;
    std::int64_t least_cap = 0;
    for (const RankLoad& load : loads_) {
      if (load.bytes == kOverflow) {
        return fail(ErrorCode::kLimitExceeded, "a rank would move more than 2^62 bytes");
      }
      const std::int64_t slack = checked_multiply(load.peers, granule_bytes);
      const bool can_cut = slack != kOverflow && slack < load.bytes - slack;
      least_cap = larger(least_cap, can_cut ? 2 * slack : load.bytes);
      if (load.bytes <= cap_bytes || least_cap > cap_bytes) continue;
      rounds = larger(rounds, ceil_div(load.bytes, cap_bytes - slack));
    }
    if (least_cap <= cap_bytes) return rounds;
    return invalid("max_buffer_bytes is ", cap_bytes, ", but rounds that never cut through ",
                   order_ == WireOrder::kTorchRec ? "a column of " : "an element of ",
                   granule_bytes, " bytes need at least ", least_cap);
  }

 private:
  struct RankLoad {
    std::int64_t bytes = 0;
    std::int64_t peers = 0;
  };

  static std::int64_t piece_total(const Layout& layout) {
    return to_int64(LayoutAccess::patches(layout).holders.size());
  }

  RankLoad& sent_by(std::int64_t rank) { return loads_[to_size(rank)]; }
  RankLoad& received_by(std::int64_t rank) { return loads_[to_size(world_size_ + rank)]; }

  void add(RankLoad& load, std::int64_t bytes, std::int64_t transfers) const {
    load.bytes = checked_add(load.bytes, bytes);
    load.peers = smaller(load.peers + transfers, world_size_);
  }

  void add_bound(RankLoad& load, const Shard& shard, std::int64_t copies, const Layout& other,
                 Element element) const {
    std::int64_t elements = 0;
    for (std::size_t i = 0; i < shard.piece_count(); ++i)
      elements += element_count(shard.piece(i).box.extent);
    elements = checked_multiply(elements, copies);
    const std::int64_t transfers = to_int64(shard.piece_count()) * piece_total(other);
    // Each transfer of packed elements is rounded up to a whole byte.
    const std::int64_t spare_bytes = element.is_packed() ? smaller(elements, transfers) : 0;
    add(load, checked_add(element.bytes_for(elements), spare_bytes), transfers);
  }

  std::int64_t world_size_;
  WireOrder order_;
  Vector<RankLoad> loads_;
};

// The same on every rank. The inputs have been checked.
inline Result<std::int64_t> count_rounds(Span<TensorMove> tensors, std::int64_t world_size,
                                         const AllToAllOptions& options) {
  // A packed element's offset in a buffer is counted in bits.
  const std::int64_t cap_bytes = smaller(options.max_buffer_bytes, kMaxBytes / 8);
  RankLoads rough(world_size, options.wire_order);
  for (const TensorMove& tensor : tensors) rough.add_bounds(tensor);
  if (rough.fit_in(cap_bytes)) return 1;

  RankLoads loads(world_size, options.wire_order);
  std::int64_t granule = 1;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    loads.add_closely(tensors[i], i);
    granule = larger(granule, granule_bytes(tensors[i], options.wire_order));
  }
  Result<std::int64_t> rounds = loads.count_rounds(cap_bytes, granule);
  const std::int64_t most = smaller(kMaxRounds, kMaxTransfers / world_size);
  if (!rounds.ok() || *rounds <= most) return rounds;
  return fail(ErrorCode::kLimitExceeded, "buffers of ", cap_bytes, " bytes would take ", *rounds,
              " rounds; the limit for ", world_size, " ranks is ", most);
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
