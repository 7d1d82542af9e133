// SPDX-License-Identifier: Apache-2.0
// Lists the matches of a reshard, in which ReplicaChoice picks each reader's replica.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include "shardmath/detail/layout/coverage.hpp"
#include "shardmath/detail/matching/matcher.hpp"
#include "shardmath/detail/matching/replica_choice.hpp"
#include "shardmath/values/function_ref.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// In shards() order. All of them if no rank is given.
inline Vector<std::uint32_t> shards_on_rank(const Layout& layout,
                                            std::optional<std::int64_t> rank) {
  const Span<Shard> shards = layout.shards();
  if (rank) return LayoutAccess::rank_order(layout).find(shards, *rank);
  Vector<std::uint32_t> found;
  for (std::uint32_t shard = 0; shard < shards.size(); ++shard) found.push_back(shard);
  return found;
}

// Each walk visits its matches in no set order, and returns false as soon as a visit does.
class MatchWalker {
 public:
  using Visit = FunctionRef<bool(Match)>;

  // The layouts have one shape. For `turn`, see ReplicaChoice.
  MatchWalker(const Layout& source, const Layout& target, std::size_t turn)
      : matcher_(source, target), turn_(turn) {}

  bool walk_all(Visit visit) {
    const BoxIndex& patches = matcher_.source_patches().index;
    for (std::size_t place = 0; place < patches.boxes().size(); ++place) {
      if (!walk_readers(patches.box_at(place), visit)) return false;
    }
    return true;
  }

  // Those that write to these shards of the target.
  bool walk_into(Span<std::uint32_t> target_shards, Visit visit) {
    constexpr std::size_t kBatchSize = std::size_t{1} << 16;
    Vector<Read> reads;
    for (const std::uint32_t shard : target_shards) {
      const std::size_t piece_count = matcher_.target.shards()[shard].piece_count();
      for (Holder reader{shard, 0}; reader.piece < piece_count; ++reader.piece) {
        for (const std::uint32_t patch : matcher_.patches_for(reader))
          reads.push_back({patch, reader});
        if (reads.size() >= kBatchSize && !walk_batch(reads, visit)) return false;
      }
    }
    return walk_batch(reads, visit);
  }

  // Those that leave `rank`, whose shards of the source are `source_shards`.
  bool walk_out_of(std::int64_t rank, Span<std::uint32_t> source_shards, Visit visit) {
    const auto visit_if_leaving = [&](Match match) {
      return rank_of(matcher_.source, match.source) != rank ||
             rank_of(matcher_.target, match.target) == rank || visit(match);
    };
    const Vector<std::int64_t> patches = patches_held_by(source_shards);
    for (std::size_t i = 0; i < patches.size(); ++i) {
      if (i > 0 && patches[i] == patches[i - 1]) continue;
      if (!walk_readers(static_cast<std::uint32_t>(patches[i]), visit_if_leaving)) return false;
    }
    return true;
  }

 private:
  struct Read {
    std::uint32_t source_patch;
    Holder reader;
  };

  // Empties `reads`, patch by patch: a patch's choice costs as much as it has replicas.
  bool walk_batch(Vector<Read>& reads, Visit visit) const {
    sort_by(reads.data(), reads.size(),
            [](Read a, Read b) { return a.source_patch < b.source_patch; });
    for (const Read* next = reads.begin(); next != reads.end();) {
      const std::uint32_t patch = next->source_patch;
      const ReplicaChoice choice(matcher_.source, patch, matcher_.target, turn_);
      for (; next != reads.end() && next->source_patch == patch; ++next) {
        if (!visit({choice.source_for(next->reader), next->reader})) return false;
      }
    }
    reads.clear();
    return true;
  }

  bool walk_readers(std::uint32_t source_patch, Visit visit) {
    const ReplicaChoice choice(matcher_.source, source_patch, matcher_.target, turn_);
    return matcher_.walk_readers(source_patch, [&](Holder reader) {
      return visit({choice.source_for(reader), reader});
    });
  }

  // In ascending order, each as often as it is held.
  Vector<std::int64_t> patches_held_by(Span<std::uint32_t> source_shards) {
    Vector<std::int64_t> patches;
    for (const std::uint32_t shard : source_shards) {
      for (std::uint32_t piece = 0; piece < matcher_.source.shards()[shard].piece_count();
           ++piece) {
        patches.push_back(matcher_.patch_of({shard, piece}));
      }
    }
    sort_ascending(patches.data(), patches.size());
    return patches;
  }

  Matcher matcher_;
  std::size_t turn_;
};

// Puts in `matches` what `walk` visits, by target piece and then by source piece. False if that is
// more than `most`. A long list is counted before it is stored.
inline bool list_matches(FunctionRef<bool(MatchWalker::Visit)> walk, std::int64_t most,
                         Vector<Match>& matches) {
  std::size_t room = std::size_t{1} << 18;
  std::int64_t count = 0;
  const auto add = [&](Match match) {
    if (matches.size() < room) matches.push_back(match);
    return ++count <= most;
  };
  if (!walk(add)) return false;
  if (to_size(count) > room) {
    room = to_size(std::exchange(count, 0));
    matches.clear();
    matches.reserve(room);
    walk(add);
  }
  sort_by(matches.data(), matches.size(), [](Match a, Match b) {
    if (sort_key(a.target) != sort_key(b.target)) return sort_key(a.target) < sort_key(b.target);
    return sort_key(a.source) < sort_key(b.source);
  });
  return true;
}

// `matches` are all those that write to one piece of `shard`.
SHARDMATH_DETAIL_COLD inline Error unfilled_error(const Layout& source, const Layout& target,
                                                  Holder piece, Span<Match> matches) {
  BoxList held(source.rank());
  for (const Match& match : matches) held.push_back(piece_of(source, match.source).box);
  return fail(ErrorCode::kGap, "target shard ", piece.shard, " (device ",
              target.shards()[piece.shard].device, ") cannot be filled: ",
              gap_error("source shard", piece_of(target, piece).box, held).message());
}

// `matches` are those that write to `target_shards`, from list_matches.
inline Result<void> check_filled(const Layout& source, const Layout& target,
                                 Span<std::uint32_t> target_shards, Span<Match> matches) {
  std::size_t end = 0;
  for (const std::uint32_t shard : target_shards) {
    for (Holder piece{shard, 0}; piece.piece < target.shards()[shard].piece_count();
         ++piece.piece) {
      const BoxView box = piece_of(target, piece).box;
      std::int64_t missing = element_count(box.extent);
      const std::size_t first = end;
      for (; end < matches.size() && sort_key(matches[end].target) == sort_key(piece); ++end) {
        missing -= count_shared_elements(box, piece_of(source, matches[end].source).box);
      }
      if (missing > 0) {
        return unfilled_error(source, target, piece, matches.subspan(first, end - first));
      }
    }
  }
  return {};
}

inline Result<void> check_same_shape(const Layout& source, const Layout& target) {
  const Span<std::int64_t> from = LayoutAccess::column_block_ends(source);
  const Span<std::int64_t> to = LayoutAccess::column_block_ends(target);
  if (!from.empty() && !to.empty() && from != to) {
    return fail(ErrorCode::kUnsupported,
                "the source is the row state of column blocks that end at ", from,
                ", and the target of blocks that end at ", to,
                ". Each value sums up its own block's gradients, so other blocks have no exact "
                "state: keep the blocks, or start the state anew");
  }
  if (source.shape() == target.shape()) return {};
  return invalid("the source has shape ", source.shape(), " but the target has shape ",
                 target.shape());
}

// All the matches between two layouts, or those with an end on one rank.
struct Matching {
  Vector<std::uint32_t> source_shards;  // the rank's; empty if no rank was given
  Vector<std::uint32_t> target_shards;
  Vector<Match> incoming;  // into target_shards, which they fill
  Vector<Match> outgoing;  // to other ranks
};

// `most_matches` is what is left of kMaxTransfers. For `turn`, see ReplicaChoice.
inline Result<Matching> match_layouts(const Layout& source, const Layout& target,
                                      std::optional<std::int64_t> rank, std::size_t turn = 0,
                                      std::int64_t most_matches = kMaxTransfers,
                                      bool allow_missing = false) {
  SHARDMATH_TRY(check_same_shape(source, target));
  if (rank && *rank < 0) return invalid("the rank ", *rank, " is negative");
  const auto too_many = [&] {
    return fail(ErrorCode::kLimitExceeded, "resharding ", source.shards().size(), " shards to ",
                target.shards().size(), " takes ", rank ? concat("rank ", *rank) : "the plan",
                " past the limit of ", kMaxTransfers, " transfers",
                rank ? "" : "; plan each rank's part alone");
  };

  Matching matching;
  MatchWalker walker(source, target, turn);
  matching.target_shards = shards_on_rank(target, rank);
  const auto walk_in = [&](MatchWalker::Visit visit) {
    return rank ? walker.walk_into(matching.target_shards, visit) : walker.walk_all(visit);
  };
  if (!list_matches(walk_in, most_matches, matching.incoming)) return too_many();
  if (!allow_missing) {
    SHARDMATH_TRY(check_filled(source, target, matching.target_shards, matching.incoming));
  }
  if (!rank) return matching;

  matching.source_shards = shards_on_rank(source, rank);
  const auto walk_out = [&](MatchWalker::Visit visit) {
    return walker.walk_out_of(*rank, matching.source_shards, visit);
  };
  most_matches -= to_int64(matching.incoming.size());
  if (!list_matches(walk_out, most_matches, matching.outgoing)) return too_many();
  return matching;
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
