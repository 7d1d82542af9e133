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
inline constexpr std::int64_t kLeastJoinedRoundRunBytes = 21;
inline constexpr std::int64_t kMostJoinedRoundRunBytes = 2 * kLineBytes;

// A strip of a RoundJob.
struct RoundColumn {
  Address source;  // of row 0
  std::int64_t stride;
  std::int64_t run_bytes;
  // Each round prefetches this much, from so far after its first run.
  std::int64_t prefetched_bytes;
  std::int64_t ahead_bytes;
};

// Columns that lie side by side in a target, whose rows follow each other.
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

// For each round, of a cache line or more, each line is put together in scratch and streamed.
struct RoundJob {
  Span<RoundLine> lines;
  std::int64_t first_row;
  std::int64_t end_row;  // a whole number of rounds later
  std::int64_t round_rows;
  // Of a gather's first columns, as far as they are alike. They are put together row by row.
  Span<Address> joined_sources;
  const Tuning& tuning;
};

// As a Kernel for columns, for targets that start on a lane. The columns are the sources of a join,
// and the targets of a split.
using ColumnStream = void (*)(const Matrix& matrix, Address source, Address target,
                              const Address* columns, const Tuning& tuning);

// As a Kernel that interleaves, for dense rows and a target that starts on a lane.
using InterleaveStream = void (*)(const Matrix& matrix, Address source, Address target,
                                  const Address* columns, BlockPrefetches& prefetches);

// Where the rows of the target lie in a block of whole tiles of the source. A step reads a few
// bytes of each row of a group: of those that the tile interleaves, or else of one.
struct TileOffsets {
  static constexpr std::size_t kMostCount = 32;

  // In bytes: from the block's start to each group, and from there to each step.
  std::uint16_t groups[kMostCount];
  std::uint16_t steps[kMostCount];
};

// Blocks that follow each other in the source, and along the rows of the target.
struct TileJob {
  std::int64_t scratch_pitch_bytes() const { return kLineBytes + rows[0].size_bytes; }

  const TileOffsets& offsets;
  Span<TargetRange> rows;  // of the first block, each a whole number of cache lines long
  std::int64_t block_count;
  Address source;
  Address target;
  Address next_source;  // which is prefetched with the last block
  std::byte* scratch;   // for a block, and a cache line for each row
  Seam* seams;          // one for each row
};

using TileStream = void (*)(const TileJob& job);

// Tiles of the target that are made of faces, such as T(32,32)(16,16). The loops are in the order
// in which they are taken. The target starts on a lane, and its strides are whole lanes.
struct FaceJob {
  static constexpr std::int64_t kRowElements = 16;

  Loop rows;  // of a face
  Loop faces_across;
  Loop tiles;
  Loop faces_down;
  Address source;
  Address target;
  std::int64_t ahead_bytes;  // how far along each row of the source it prefetches
};

using FaceStream = void (*)(const FaceJob& job);

// Eight packed rows of 4-bit elements, and the tiles that interleave them in each four bytes.
struct NibbleJob {
  Address rows;
  std::int64_t first_bit;  // from there
  std::int64_t pitch_bits;
  Address tiles;
  std::int64_t block_row_bytes;  // whole cache lines
  std::int64_t block_count;
  std::byte* scratch;  // for twice a block, or null where the tiles are the target
};

using NibbleStream = void (*)(const NibbleJob& job);

// What streams a conversion as it goes. Its targets are of 16 or 32 bits.
struct ConvertStreams {
  // As StreamKernels::stream_run, for a target of a cache line or more whose elements are aligned.
  void (*stream_run)(Seam& seam, std::byte* target, const std::byte* source,
                     std::int64_t size_bytes, RunPrefetches& prefetches);
  TileStream stream_tile_rows;  // in steps of 16 elements
  FaceStream stream_faces;
};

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
  // Null if there is none. For runs of whole cache lines, it also rewrites the end of the row
  // before the first, and leaves the end of the last. For shorter runs, it takes whole cache lines
  // of each column, which start on one.
  ColumnStream (*find_streamed_split)(std::int64_t run_bytes, std::int64_t column_count);
  void (*stream_rounds)(const RoundJob& job);
  // Null if there is none.
  InterleaveStream (*find_streamed_interleave)(const Matrix& matrix);
  // For tiles that interleave that many rows in each four bytes: 1, 2 or 4. Its steps are half a
  // cache line.
  TileStream (*find_tile_stream)(std::int64_t ways);
  FaceStream stream_faces;  // for 16-bit elements
  NibbleStream stream_nibble_rows;
  NibbleStream stream_nibble_tiles;  // which start on a lane
  // Writes what the seams hold, and makes this thread's streaming stores visible to the others.
  void (*finish)(Seam* seams, std::size_t count);
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
