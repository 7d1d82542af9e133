// SPDX-License-Identifier: Apache-2.0
// Unstable: the constants of the copy engine that depend on the processor. They describe how the
// engine works today, so any release may rename or remove them. For benchmarks and tests.
#pragma once

#include <cstdint>

#include "shardmath/values/span.hpp"

SHARDMATH_NAMESPACE_BEGIN

// How far into the caches a large copy fetches its source ahead of use.
enum class Prefetch {
  kNone,
  kAllLevels,    // x86's prefetcht0
  kSecondLevel,  // prefetcht1
  kNonTemporal,  // prefetchnta, which halves the speed of Intel's servers
};

// "none", "all_levels", "second_level" or "non_temporal".
const char* to_string(Prefetch prefetch);

// Hints, which choose how bytes are moved and never which. The defaults avoid what is known to be
// slow on any processor. `build/bench/tune` tries other values on the machine at hand.
struct Tuning {
  // A run that writes this much bypasses the cache. 0 for 3/8 of the last level, from 1 to 12 MiB.
  std::int64_t streaming_bytes = 0;
  // The kernels for columns, rows of tiles and spread prefetches always take kAllLevels.
  Prefetch prefetch = Prefetch::kAllLevels;
  // Runs of this length are copied one by one, and shorter ones in blocks. From 64 to 4,096.
  std::int64_t long_run_bytes = 2048;
  // How far ahead a long run is prefetched, at most. From 64 to 16,384.
  std::int64_t ahead_bytes = 4096;
  // What a block aims for in all, and in each contiguous range of its source and its target. From
  // 64 to 16,384.
  std::int64_t block_bytes = 4096;
  std::int64_t source_range_bytes = 256;
  std::int64_t target_range_bytes = 512;
  // The least work that repays waking a thread.
  std::int64_t task_bytes = 512 << 10;
  // False where one core writes consecutive lines faster through the cache. A large run on one
  // thread then prefetches its target instead, but for transposes and conversions of long runs.
  // This applies only with Streaming::kBySize.
  bool streams_in_order = true;
  // In place of ahead_bytes, where a move's source goes on for many pages. From 64 to 4,096.
  std::int64_t contiguous_ahead_bytes = 4096;
  // How far each column shard is prefetched, where they are streamed row by row. From 64 to 4,096.
  std::int64_t column_ahead_bytes = 512;
  // How much further each next column is prefetched, so that they reach new pages in turn. From 0
  // to 4,096.
  std::int64_t column_stagger_bytes = 0;
  // What streamed columns write to each target in one round. From 64 to 4,096.
  std::int64_t gather_round_bytes = 1024;
  std::int64_t scatter_round_bytes = 512;
  // Whether columns of a few bytes are streamed from the registers that transpose them. That gains
  // up to a third on AMD's processors, and lost as much on Intel's Ice Lake.
  bool streams_transposed_columns = false;
  // Whether rows by id leave the page tables in the cache: they are prefetched as kNonTemporal, and
  // a few column shards are taken one by one. That gains up to twice on AMD's Zen 1. A RowPlan
  // takes no options for copying, so it always has this processor's value.
  bool rows_spare_page_tables = false;
  // Whether long moves and scatters of columns prefetch eight places of their next 64 KiB in turn,
  // once a run, or a task's part of the columns, comes to three times streaming_bytes. Columns of 2
  // to 16 bytes are then scattered from registers too. That gains up to a half on AMD's Zen 1.
  bool spreads_prefetches = false;
  // Whether column shards with runs of 12 to 60 bytes, in multiples of 4, are streamed 8 bytes at a
  // time where they would go through scratch. That gains up to a third on AMD's Zen 1.
  bool streams_words = false;
  // Unless 0, whole tiles of a target are streamed from registers. Up to 16 rows are read side by
  // side, and this much of them is prefetched in all. That gains up to twice on AMD's Zen 1. From 0
  // to 16,384.
  std::int64_t tile_ahead_bytes = 0;
  // From this length on, a run that is not streamed prefers the C library's memcpy. From 1,024.
  std::int64_t library_run_bytes = 1024;
  // What the block of a large transpose aims for in each range of its target, at the cost of those
  // of its source. That gains up to a third on AMD's Zen 1. From 0 to 16,384.
  std::int64_t swept_range_bytes = 0;

  friend constexpr bool operator==(const Tuning& a, const Tuning& b) {
    return a.streaming_bytes == b.streaming_bytes && a.prefetch == b.prefetch &&
           a.long_run_bytes == b.long_run_bytes && a.ahead_bytes == b.ahead_bytes &&
           a.block_bytes == b.block_bytes && a.source_range_bytes == b.source_range_bytes &&
           a.target_range_bytes == b.target_range_bytes && a.task_bytes == b.task_bytes &&
           a.streams_in_order == b.streams_in_order &&
           a.contiguous_ahead_bytes == b.contiguous_ahead_bytes &&
           a.column_ahead_bytes == b.column_ahead_bytes &&
           a.column_stagger_bytes == b.column_stagger_bytes &&
           a.gather_round_bytes == b.gather_round_bytes &&
           a.scatter_round_bytes == b.scatter_round_bytes &&
           a.streams_transposed_columns == b.streams_transposed_columns &&
           a.rows_spare_page_tables == b.rows_spare_page_tables &&
           a.spreads_prefetches == b.spreads_prefetches && a.streams_words == b.streams_words &&
           a.tile_ahead_bytes == b.tile_ahead_bytes && a.library_run_bytes == b.library_run_bytes &&
           a.swept_range_bytes == b.swept_range_bytes;
  }
  friend constexpr bool operator!=(const Tuning& a, const Tuning& b) { return !(a == b); }
};

struct TuningRow {
  // "default", or an x86 vendor, family and model, of which the last two may be left out:
  // "GenuineIntel", "AuthenticAMD 25", "GenuineIntel 06 085".
  const char* name;
  Tuning tuning;
};

// The default, and then each processor on which something else was measured to be faster.
inline Span<TuningRow> tuning_rows() {
  // Cascade Lake has the same model number, and was not measured.
  static constexpr Tuning kSkylakeServer = [] {
    Tuning tuning;
    tuning.target_range_bytes = 256;
    tuning.streams_in_order = false;
    return tuning;
  }();
  // The family also has Zen 2, which was not measured.
  static constexpr Tuning kZen1 = [] {
    Tuning tuning;
    tuning.ahead_bytes = 1024;
    tuning.contiguous_ahead_bytes = 512;
    tuning.column_stagger_bytes = 320;
    tuning.gather_round_bytes = 3584;
    tuning.scatter_round_bytes = 1024;
    tuning.streams_transposed_columns = true;
    tuning.rows_spare_page_tables = true;
    tuning.spreads_prefetches = true;
    tuning.streams_words = true;
    tuning.tile_ahead_bytes = 3072;
    tuning.library_run_bytes = 8192;
    tuning.swept_range_bytes = 1024;
    return tuning;
  }();
  static constexpr Tuning kZen3 = [] {
    Tuning tuning;
    tuning.contiguous_ahead_bytes = 512;
    tuning.streams_transposed_columns = true;
    tuning.tile_ahead_bytes = 4096;  // not measured: eight rows, each as far as a column shard
    return tuning;
  }();
  static constexpr Tuning kZen5 = [] {
    Tuning tuning;
    tuning.block_bytes = 8192;
    tuning.ahead_bytes = 8192;
    tuning.column_ahead_bytes = 768;
    tuning.column_stagger_bytes = 320;
    tuning.gather_round_bytes = 3584;
    tuning.scatter_round_bytes = 1024;
    tuning.streams_transposed_columns = true;
    return tuning;
  }();
  static constexpr TuningRow kRows[] = {{"default", {}},
                                        {"GenuineIntel 06 085", kSkylakeServer},
                                        {"AuthenticAMD 23", kZen1},
                                        {"AuthenticAMD 25", kZen3},
                                        {"AuthenticAMD 26", kZen5}};
  return kRows;
}

SHARDMATH_NAMESPACE_END
