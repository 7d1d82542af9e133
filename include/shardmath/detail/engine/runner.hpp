// SPDX-License-Identifier: Apache-2.0
// Takes one thread through its share of some programs.
#pragma once

#include <cstdint>

#include "shardmath/detail/engine/strategies/blocks.hpp"
#include "shardmath/detail/engine/strategies/columns.hpp"
#include "shardmath/detail/engine/strategies/long_runs.hpp"
#include "shardmath/detail/engine/strategies/offset_table.hpp"
#include "shardmath/detail/engine/strategies/strips.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// `is_whole` tells that one thread has all of the band.
inline Strategy strategy_for(const Program& program, const Band& band, const Binding& binding,
                             CachePolicy policy, bool is_whole) {
  // Strips cannot be shared between threads.
  if (policy.is_cached() && (is_whole || band.in_cache != Strategy::kStrips)) return band.in_cache;
  if (band.past_cache != Strategy::kColumns) return band.past_cache;
  const bool streams =
      policy.streams != nullptr &&
      (band.columns.round_rows > 0 || can_stream_from_registers(program, band, binding));
  return streams ? Strategy::kColumns : band.columns.unstreamed;
}

class Runner {
 public:
  // `share` is of the bands' size_bytes, counted through all the programs.
  Runner(Workspace& workspace, Share share)
      : workspace_(workspace),
        share_(share),
        is_first_(share.begin == 0),
        blocks_(workspace),
        long_runs_(workspace) {}

  // The program must outlive finish().
  SHARDMATH_DETAIL_NOINLINE void run(const Program& program, const Binding& binding) {
    for (const Band& band : program.bands) {
      const Share share = band.shares_bytes ? Share{0, is_first_ ? INT64_MAX : 0} : share_;
      share_ = {share_.begin - band.size_bytes, share_.end - band.size_bytes};
      if (share.begin >= band.size_bytes || share.end <= 0) continue;
      const bool is_whole = share.begin <= 0 && share.end >= band.size_bytes;
      switch (strategy_for(program, band, binding, workspace_.policy, is_whole)) {
        case Strategy::kStrips:
          copy_strips(program, band, binding);
          break;
        case Strategy::kColumns:
          copy_columns(program, band, binding, share, workspace_);
          break;
        case Strategy::kOffsetTable:
          copy_by_table(program, band, binding, share);
          break;
        case Strategy::kLongRuns:
          long_runs_.run(program, band, binding, share);
          break;
        case Strategy::kBlocks:
          blocks_.run(program, band, binding, share);
          break;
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
  const Workspace& workspace_;
  Share share_;  // from the start of the next band
  bool is_first_;
  BlockRunner blocks_;
  LongRunner long_runs_;
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
