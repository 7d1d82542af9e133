// SPDX-License-Identifier: Apache-2.0
// The kernels that stream a row of whole tiles, and the job that they take.
//
//   tiles   | a0 a1 a2 | b0 b1 b2 | ...     rows   a0 b0 ...     for tiles a and b of three rows
//                                                  a1 b1 ...
//
// A tile may interleave 2, 4 or 8 rows in each four bytes. Such rows are a group, and so is each
// row of any other tile. A step moves the next few elements of one group.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/kernels/move/stream_kernels.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

inline constexpr std::size_t kMaxTileRows = 32;

// Rows are put together in scratch, from a block of a few tiles at a time.
struct FromTiles {
  static constexpr std::size_t kMaxSteps = 32;
  // Of a row, from one block to the next: the elements for a cache line of the target.
  static constexpr std::int64_t kMaxKeptBytes = 2 * kLineBytes;

  std::int64_t block_tiles;
  // In bytes: from the block's start to each group, and from there to each step.
  std::uint16_t groups[kMaxTileRows];
  std::uint16_t steps[kMaxSteps];
};

// A pass takes some of the rows along all the tiles, since memory does not keep up with 32 rows at
// once. Strides are in bytes.
struct ToTiles {
  Loop steps[2];  // of a pass in one tile, inner first
  Loop passes;
  std::int64_t ahead_bytes;  // from each load to what it prefetches
};

struct TileShape {
  std::int64_t scratch_pitch_bytes() const {
    return FromTiles::kMaxKeptBytes + from.block_tiles * (tile_bytes / row_count);
  }

  std::int64_t tile_bytes;
  std::int64_t row_count;
  std::int64_t row_bytes;  // in one tile
  std::int64_t pitch;      // from one row to the next, in the units of their buffer
  FromTiles from;
  ToTiles to;
};

struct TileJob {
  const TileShape& shape;
  std::int64_t tile_count;
  // Where a tile is one group, the columns may go on into part of another. Only kernels that write
  // tiles or packed rows take any.
  std::int64_t tail_columns;
  Address tiles;           // on a lane, if they are the target
  Address rows;            // on an element, if they are the target of a conversion
  std::int64_t first_bit;  // from there; 0 unless the rows are packed
  // For rows that are the target: each has a seam, and scratch_pitch_bytes().
  std::byte* scratch;
  Seam* seams;
};

using TileStream = void (*)(const TileJob& job);

struct TileKernel {
  TileStream stream;           // null if there is none
  std::int64_t step_elements;  // of each row
};

// For one kind of element.
struct TileKernels {
  TileKernel from_tiles;
  TileKernel to_tiles;
};

struct MovingTileKernels {
  TileKernels bytes[3];  // by log2 of the rows in a group
  // For 4-bit tiles, by how the rows lie.
  TileKernels packed_nibbles;
  TileKernels nibbles_in_bytes;
  TileStream from_plain_tiles;  // whose rows are each one run of whole cache lines
};

// What streams a conversion as it goes. Its targets are of 16 or 32 bits.
struct ConvertStreams {
  // As StreamKernels::stream_run, for a target of a cache line or more whose elements are aligned.
  void (*stream_run)(Seam& seam, std::byte* target, const std::byte* source,
                     std::int64_t size_bytes, RunPrefetches& prefetches);
  TileKernels tiles;  // which interleave nothing
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
