// SPDX-License-Identifier: Apache-2.0
// Takes one thread through its share of some programs.
#pragma once

#include <cstdint>

#include "shardmath/detail/engine/strategies/blocks.hpp"
#include "shardmath/detail/engine/strategies/columns.hpp"
#include "shardmath/detail/engine/strategies/long_runs.hpp"
#include "shardmath/detail/engine/strategies/offset_table.hpp"
#include "shardmath/detail/engine/strategies/rounds.hpp"
#include "shardmath/detail/engine/strategies/strips.hpp"
#include "shardmath/detail/engine/strategies/tiles.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// `is_whole` tells that one thread has all of the band.
inline Strategy strategy_for(const Program& program, const Band& band, const Binding& binding,
                             CachePolicy policy, bool is_whole) {
  // Strips cannot be shared between threads.
  if (policy.is_cached() && (is_whole || band.in_cache != Strategy::kStrips)) return band.in_cache;
  if (band.past_cache == Strategy::kTiles &&
      (policy.streams == nullptr || !can_stream_tiles(program, band, binding))) {
    return Strategy::kBlocks;
  }
  if (band.past_cache != Strategy::kColumns) return band.past_cache;
  if (policy.streams == nullptr) return band.columns.unstreamed;
  if (can_stream_from_registers(program, band, binding)) return Strategy::kColumns;
  return band.columns.round_rows > 0 ? Strategy::kRounds : band.columns.unstreamed;
}

class Runner {
 public:
  // It takes from `begin` to `end` of the bands' size_bytes, counted through all the programs.
  Runner(Workspace& workspace, std::int64_t begin, std::int64_t end)
      : workspace_(workspace),
        begin_(begin),
        end_(end),
        is_first_(begin == 0),
        blocks_(workspace),
        long_runs_(workspace) {}

  // The program must outlive finish().
  SHARDMATH_DETAIL_NOINLINE void run(const Program& program, const Binding& binding) {
    for (const Band *first = program.bands.begin(), *end = first; first != program.bands.end();
         first = end) {
      // In the cache, turns gain nothing, and strips could not take them.
      end = first + (workspace_.policy.is_cached() ? 1 : first->panel.band_count);
      const Span<Band> panel(first, static_cast<std::size_t>(end - first));
      const Share share = take_share(panel);
      if (share.begin >= share.size || share.end <= 0) continue;
      if (panel.size() == 1) {
        run_band(program, *first, binding, share);
        continue;
      }
      const Share turns = share.of_items(first->panel.turn_count);
      for (std::int64_t turn = turns.begin; turn < turns.end; ++turn) {
        for (const Band& band : panel)
          run_band(program, band, binding, {turn, turn + 1, turns.size});
      }
    }
  }

  void finish() {
    blocks_.finish();
    long_runs_.finish();
    if (workspace_.policy.streams != nullptr)
      workspace_.policy.streams->finish(workspace_.seams, workspace_.seam_count);
  }

 private:
  Share take_share(Span<Band> panel) {
    Share share{begin_, end_, 0};
    for (const Band& band : panel) {
      share.size += band.size_bytes;
      if (band.shares_bytes) share = {0, is_first_ ? INT64_MAX : 0, share.size};
    }
    begin_ -= share.size;
    end_ -= share.size;
    return share;
  }

  SHARDMATH_DETAIL_NOINLINE void run_band(const Program& program, const Band& band,
                                          const Binding& binding, Share share) {
    switch (strategy_for(program, band, binding, workspace_.policy, share.is_whole())) {
      case Strategy::kStrips:
        copy_strips(program, band, binding);
        break;
      case Strategy::kColumns:
        copy_columns(program, band, binding, share, workspace_);
        break;
      case Strategy::kRounds:
        stream_rounds(program, band, binding, share, workspace_);
        break;
      case Strategy::kOffsetTable:
        copy_by_table(program, band, binding, share);
        break;
      case Strategy::kLongRuns:
        long_runs_.run(program, band, binding, share);
        break;
      case Strategy::kTiles:
        // The rows that it writes carry on from those of the block that waits.
        if (!program.tile_plans[band.tile_plan].writes_tiles) blocks_.finish();
        stream_tiles(program, band, binding, share, workspace_);
        break;
      case Strategy::kBlocks:
        blocks_.run(program, band, binding, share);
        break;
    }
  }

  const Workspace& workspace_;
  std::int64_t begin_;  // from the start of the next band
  std::int64_t end_;
  bool is_first_;
  BlockRunner blocks_;
  LongRunner long_runs_;
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
