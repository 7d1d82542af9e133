// SPDX-License-Identifier: Apache-2.0
// The kernels that write past the cache, and the jobs that they take.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/kernels/move/prefetches.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// The end of a streamed range, held back because it stops inside a line. If the next range carries
// on from there, that line is streamed too.
struct Seam {
  std::byte bytes[2 * kLineBytes];  // the range's last 64, and room for the next one's first
  std::byte* end;                   // null if nothing is held
};

// A contiguous part of a block's target. In scratch, it follows the range before it.
struct TargetRange {
  std::int64_t offset;      // from a cursor, in the target's units
  std::int32_t size_bytes;  // in scratch
  std::uint16_t cursor;
  std::uint16_t seam;
};

inline constexpr std::int64_t kLeastRoundRunBytes = 4;

// A strip of a RoundJob.
struct RoundColumn {
  Address source;  // of row 0
  std::int64_t stride;
  std::int64_t run_bytes;
  // Each round prefetches this much, from so far after its first run.
  std::int64_t prefetched_bytes;
  std::int64_t ahead_bytes;
};

// Columns that lie side by side in a target. Through scratch, their rows follow each other.
struct RoundLine {
  Address target;  // of row 0
  std::int64_t row_bytes;
  Span<RoundColumn> columns;
  // Aligned, with room for a round and two cache lines. It starts with the bytes of the target's
  // cache line that come before the first row, and ends with those that are left to write.
  std::byte* scratch;
  // Where it prefetches as much as it streams.
  Address prefetched;  // for row 0
  std::int64_t prefetched_stride;
};

// Each line takes a round of rows in turn. Through scratch, all rounds are whole, and a cache line
// or more.
struct RoundJob {
  Span<RoundLine> lines;
  std::int64_t first_row;
  std::int64_t end_row;
  std::int64_t round_rows;
};

// Columns that lie side by side in a target, with runs of 4-byte words under a cache line.
struct WordLine {
  Address target;  // of row 0
  std::int64_t row_bytes;
  // The first columns, which are alike. A split has one.
  Span<Address> sources;
  std::int64_t stride;
  std::int64_t run_bytes;
  // It has no bytes if there is none. In a split it is a fill.
  struct {
    Address source;
    std::int64_t stride;
    std::int64_t run_bytes;
  } last;
  // A join prefetches each source a little further ahead than the one before.
  std::int32_t ahead_bytes;
  std::int32_t stagger_bytes;
  Address prefetched;  // where a split prefetches as much as it streams, for row 0
};

using WordStream = void (*)(const WordLine& line, std::int64_t row, std::int64_t end_row);

// As a Kernel for columns, for targets that start on a lane. The columns are the sources of a join,
// and the targets of a split.
using ColumnStream = void (*)(const Matrix& matrix, Address source, Address target,
                              const Address* columns, const Tuning& tuning);

// Streaming stores bypass the cache, and go out fastest as whole lines.
struct StreamKernels {
  // Returns where the last range ends in scratch.
  const std::byte* (*stream_block)(Span<TargetRange> ranges, const Address* cursors,
                                   const std::byte* scratch, Seam* seams,
                                   BlockPrefetches& prefetches);
  // For ranges that start on a lane, and are whole lanes of the source: they need no scratch.
  // `lanes` has the offset of each from `source`.
  void (*stream_lanes)(Span<TargetRange> ranges, const Address* cursors, Address source,
                       const Address* lanes, Seam* seams, BlockPrefetches& prefetches);
  void (*stream_run)(Seam& seam, std::byte* target, const std::byte* source,
                     std::int64_t size_bytes, RunPrefetches& prefetches);
  void (*stream_spread_run)(Seam& seam, std::byte* target, const std::byte* source,
                            std::int64_t size_bytes, SpreadPrefetches& prefetches);
  // The same as stream_run, with ordinary stores.
  void (*move_prefetched)(std::byte* target, const std::byte* source, std::int64_t size_bytes,
                          RunPrefetches source_prefetches, RunPrefetches target_prefetches);
  // Null if there is none. It takes a Matrix whose rows follow each other in the target, and come
  // to whole cache lines of each column if the runs are shorter than a lane.
  ColumnStream (*find_streamed_join)(std::int64_t run_bytes, std::int64_t column_count);
  void (*stream_rounds)(const RoundJob& job);
  void (*stream_whole_runs)(const RoundJob& job, Seam* seams);
  WordStream (*find_word_join)(const WordLine& line);
  // Writes what the seams hold, and makes this thread's streaming stores visible to the others.
  void (*finish)(Seam* seams, std::size_t count);
};

// For columns that go to several targets.
struct SplitKernels {
  // Null if there is none. For runs of whole cache lines, it also rewrites the end of the row
  // before the first, and leaves the end of the last. For shorter runs, it takes whole cache lines
  // of each column, which start on one.
  ColumnStream (*find_streamed_split)(std::int64_t run_bytes, std::int64_t column_count);
  WordStream (*find_word_split)(const WordLine& line);
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
