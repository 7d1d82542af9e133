// SPDX-License-Identifier: Apache-2.0
// The few inner loops that differ between instruction sets. All traversal is outside them. None
// touches a byte that holds no part of what it copies.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/kernels/move/target.hpp"
#include "shardmath/detail/lowering/nest.hpp"
#include "shardmath/options/copy_options.hpp"
#include "shardmath/unstable/tuning.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

inline constexpr std::int64_t kLineBytes = 64;
inline constexpr std::int64_t kLaneBytes = 16;

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
inline constexpr bool kLittleEndian = false;
#else
inline constexpr bool kLittleEndian = true;
#endif

inline std::int64_t offset_in_line(const std::byte* address) {
  return static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(address) % kLineBytes);
}

// A place in memory, as a number: it may be the sum of two others, or lie outside every buffer.
using Address = std::uintptr_t;

inline Address address_of(const std::byte* byte) { return reinterpret_cast<Address>(byte); }
inline Address offset_by(Address address, std::int64_t bytes) {
  return address + static_cast<Address>(bytes);
}
inline std::byte* byte_at(Address address) {
  return reinterpret_cast<std::byte*>(address);  // NOLINT(performance-no-int-to-ptr)
}

SHARDMATH_DETAIL_ALWAYS_INLINE void prefetch([[maybe_unused]] Address address,
                                             [[maybe_unused]] Prefetch kind) {
#ifdef __GNUC__
  if (__builtin_expect(kind == Prefetch::kAllLevels, 1)) {
    __builtin_prefetch(byte_at(address), 0, 3);
  } else if (kind == Prefetch::kSecondLevel) {
    __builtin_prefetch(byte_at(address), 0, 2);
  } else if (kind == Prefetch::kNonTemporal) {
    __builtin_prefetch(byte_at(address), 0, 0);
  }
#endif
}

// Two loops around a run of bytes. To a transpose they are a matrix of cells: `inner` goes down the
// rows, each of which is contiguous on one side, and `outer` across the columns, each of which is
// contiguous on the other side and starts `columns[i]` after that side's address.
struct Matrix {
  std::int64_t run_bytes;
  Loop inner;
  Loop outer;
};

// What changes from call to call comes in registers.
using Kernel = void (*)(const Matrix& matrix, Address source, Address target,
                        const Address* columns);

enum class TransposeKind { kDeinterleave, kInterleave, kInterleaveWide };

struct TransposeKernels {
  // By whether they interleave, by log2 of the cell's bytes, and by log2 of the columns that they
  // take at once, less 1.
  const Kernel (*by_shape[2])[4];
  // By the cell alone: those that interleave rows of a register or more.
  Kernel wide[4];
  // By whether they interleave: for dense rows of eight 4-bit cells. They take two rows as one, of
  // eight cells of a byte.
  Kernel nibbles[2];
  std::int64_t register_bytes;
};

// Runs of packed elements. Offsets and strides are in bits.
struct BitJob {
  const std::byte* source;
  std::byte* target;
  std::int64_t source_bit;
  std::int64_t target_bit;
  std::int64_t run_bits;
  Loop rows;
};

// The end of a streamed range, held back because it stops inside a line. If the next range carries
// on from there, that line is streamed too.
struct Seam {
  std::byte bytes[2 * kLineBytes];  // the range's last 64, and room for the next one's first
  std::byte* end;                   // null if nothing is held
};

// A field that has just been stored, loaded by itself. The compiler might load it together with the
// next, and that load would have to wait for every streaming store before it.
template <class T>
SHARDMATH_DETAIL_ALWAYS_INLINE T reloaded(const T& field) {
  return *static_cast<const volatile T*>(&field);
}

// Streaming kernels prefetch a line for each that they write: memory is fastest when reads and
// writes alternate. For a block, a table says which: an offset from one of the next block's
// cursors.
struct BlockPrefetches {
  static constexpr int kCursorBits = 9;

  static std::int64_t entry(std::size_t cursor, std::int64_t offset_bytes) {
    return advanced(to_int64(cursor), offset_bytes, 1 << kCursorBits);
  }

  SHARDMATH_DETAIL_ALWAYS_INLINE void issue_one() {
    if (next == end) return;
    prefetch(offset_by(cursors[*next & ((1 << kCursorBits) - 1)], *next >> kCursorBits), kind);
    ++next;
  }

  // At most that many.
  void issue(std::size_t count) {
    BlockPrefetches some = copy();
    some.end = some.next + smaller(count, static_cast<std::size_t>(some.end - some.next));
    while (some.next != some.end) some.issue_one();
    next = some.next;
  }

  BlockPrefetches copy() const {
    return {reloaded(next), reloaded(end), reloaded(cursors), reloaded(kind)};
  }

  const std::int64_t* next;
  const std::int64_t* end;
  const Address* cursors;
  Prefetch kind;
};

// For a long run: further along its source, and then the start of the next run's.
struct RunPrefetches {
  SHARDMATH_DETAIL_ALWAYS_INLINE void issue_one() {
    const Address line = at < end ? at : at - end + next_run;
    prefetch(line, kind);
    if (step_bytes > kLineBytes) prefetch(offset_by(line, step_bytes / 2), kind);
    at = offset_by(at, step_bytes);
  }

  RunPrefetches copy() const {
    return {reloaded(at), reloaded(end), reloaded(next_run), reloaded(step_bytes), reloaded(kind)};
  }

  Address at;
  Address end;
  Address next_run;
  std::int64_t step_bytes;  // of the source, for each line of the target
  Prefetch kind;
};

// Some processors read memory faster from several distant places at once than along one. These take
// a line from each place in turn: a0 b0 ... h0 a1 b1 ...
struct SpreadPrefetches {
  static constexpr std::size_t kPlaceCount = 8;
  static constexpr std::int64_t kPlaceBytes = 8 << 10;  // about how much to take from each

  // They lose a tenth on a source that the last cache holds, which is about three times the size
  // from which a run streams.
  static bool suit(const Tuning& tuning, std::int64_t size_bytes) {
    return tuning.spreads_prefetches && size_bytes / 3 >= tuning.streaming_bytes;
  }

  // How far each place has got.
  Address done_bytes() const { return issued / kPlaceCount * kLineBytes; }

  SHARDMATH_DETAIL_ALWAYS_INLINE void issue_one() {
    prefetch(places[issued % kPlaceCount] + done_bytes(), Prefetch::kAllLevels);
    ++issued;
  }

  const Address* places;
  std::size_t issued;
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
  // While row r is streamed, as many bytes are prefetched, from `prefetched + r *
  // prefetched_stride`.
  Address prefetched;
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
  std::byte* scratch;  // for twice a block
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

struct Processor {
  std::int64_t cache_bytes;  // the largest that this core can use, or 0 if it does not say
  char name[20];             // see TuningRow
};

inline Processor unknown_processor() { return {0, {}}; }

struct Kernels {
  InstructionSet instruction_set;
  Processor (*identify_processor)();
  Kernel (*find_move)(std::int64_t run_bytes);
  // For runs under 32 bytes: one move of the next power of two. It alone reads and writes past a
  // run.
  Kernel (*find_overrun)(std::int64_t run_bytes);
  void (*move_bits)(const BitJob& job);
  // The rest are null where the set lacks them. These two return false, and do nothing, if
  // `byte_count` packed bytes do not fill a register.
  bool (*unpack_nibbles)(std::byte* target, const std::byte* source, std::int64_t byte_count);
  bool (*pack_nibbles)(std::byte* target, const std::byte* source, std::int64_t byte_count);
  const StreamKernels* streams;
  const TransposeKernels* transposes;

  // Null if there is none. The columns must fill a register, and the rows a lane, unless they are
  // dense and a power of two long.
  SHARDMATH_DETAIL_NOINLINE Kernel find_transpose(bool interleaves, std::int64_t cell_bytes,
                                                  std::int64_t columns, std::int64_t rows,
                                                  bool has_dense_rows) const {
    static constexpr int kLog2[] = {-1, 0, 1, -1, 2, -1, -1, -1, 3, -1, -1, -1, -1, -1, -1, -1, 4};
    if (transposes == nullptr || cell_bytes > 8 || kLog2[cell_bytes] < 0) return nullptr;
    const std::int64_t most_ways = kLaneBytes >> kLog2[cell_bytes];
    const int ways_log2 = kLog2[smaller(columns, most_ways)];
    if (ways_log2 < 1 || (columns < most_ways && !has_dense_rows)) return nullptr;
    if (rows * cell_bytes < transposes->register_bytes) return nullptr;
    if (interleaves && columns * cell_bytes >= transposes->register_bytes)
      return transposes->wide[kLog2[cell_bytes]];
    return transposes->by_shape[interleaves ? 1 : 0][kLog2[cell_bytes]][ways_log2 - 1];
  }
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
