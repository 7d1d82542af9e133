// The few inner loops that differ between instruction sets. All traversal is outside them.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/copy/copy_options.hpp"
#include "shardmath/copy/kernels/target.hpp"
#include "shardmath/core/arithmetic.hpp"
#include "shardmath/core/span.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

inline constexpr std::int64_t kLineBytes = 64;
inline constexpr std::int64_t kLaneBytes = 16;
inline constexpr std::size_t kMaxWays = 16;
// How far a long run is prefetched ahead of the copy.
inline constexpr std::int64_t kAheadBytes = 640;

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
inline constexpr bool kLittleEndian = false;
#else
inline constexpr bool kLittleEndian = true;
#endif

inline std::int64_t offset_in_line(const std::byte* address) {
  return static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(address) % kLineBytes);
}

// An address to prefetch. A number, because it may lie outside every buffer.
using Hint = std::uintptr_t;

inline Hint hint_at(const std::byte* address, std::int64_t offset_bytes = 0) {
  return reinterpret_cast<Hint>(address) + static_cast<Hint>(offset_bytes);
}

// A line that is used at once need only pass through the first-level cache. One that has to wait
// may be pushed out of it by others at the same offset in their pages, and must be kept below.
enum class Use { kAtOnce = 0, kLater = 3 };

template <Use When = Use::kLater>
void prefetch([[maybe_unused]] Hint hint) {
#ifdef __GNUC__
  // NOLINTNEXTLINE(performance-no-int-to-ptr): never dereferenced
  __builtin_prefetch(reinterpret_cast<const void*>(hint), 0, static_cast<int>(When));
#endif
}

// A streamed range that ends inside a line finishes with ordinary stores, which would hold up all
// that follow if they missed.
inline void prefetch_seam(const std::byte* end) {
  if (offset_in_line(end) != 0) prefetch(hint_at(end));
}

// The same rows of some neighbouring strips, on one side of a copy.
struct StripRows {
  std::byte* const* starts;  // of each strip's row 0
  std::int64_t first_row;
  std::int64_t stride_bytes;

  std::byte* first_run(std::size_t strip) const { return starts[strip] + first_row * stride_bytes; }
};

struct MoveJob {
  StripRows source;
  StripRows target;
  std::size_t strip_count;
  std::int64_t rows;
};

using ShuffleTable = std::uint8_t[kLaneBytes];
// In a ShuffleTable: no byte is wanted here, so write zero.
inline constexpr std::uint8_t kZeroByte = 0x80;

// A weave interleaves or de-interleaves short runs. Each step loads one 16-byte lane from each of
// K places (K is 2, 4, 8 or 16), shuffles each lane's bytes into K cells, transposes the K x K
// cells, shuffles again, and stores the K lanes in order. One side is up to K separate strips; on
// the other, the strips' runs lie side by side in rows.
struct Weave {
  ShuffleTable strip_tables[kMaxWays];
  ShuffleTable row_table;
  std::int64_t strip_stride_bytes[kMaxWays];
  std::size_t strip_count;
  std::int64_t width_bytes;    // of the strips' runs together
  std::int64_t rows_per_lane;  // of the row side
  // False where the tables would move nothing.
  bool shuffles_strips;
  bool shuffles_rows;
};

struct WeaveKernels {
  // By log2(K) - 1. They repeat the weave across the job's strips, and read and write whole lanes,
  // whatever part of them holds data.
  void (*interleave[4])(const MoveJob&, const Weave&);
  void (*deinterleave[4])(const MoveJob&, const Weave&);
  // A job's rows must make a multiple of this many steps.
  std::int64_t steps_at_once;
};

// The lines that a streaming kernel prefetches, one for each that it writes: memory is fastest
// when reads and writes alternate.
struct Prefetches {
  const Hint* next = nullptr;
  const Hint* end = nullptr;
  Hint offset = 0;

  void issue_one() {
    if (next != end) prefetch(*next++ + offset);
  }
  void issue_rest() {
    while (next != end) issue_one();
  }
};

// The side of a streamed copy, if either, that is a small buffer to be kept in the cache. A target
// then gets ordinary stores, and a source is not prefetched in the way that would evict it.
enum class CachedSide { kNeither, kSource, kTarget };

// A contiguous range of a target, which tile after tile adds to by way of a slot in scratch.
struct StagedRange {
  std::byte* target;
  std::byte* slot;  // a line in front of it is free
  std::int64_t unit_bytes;
};

// Adds the same number of units to each range.
struct StreamJob {
  Span<StagedRange> ranges;
  std::int64_t units_before;
  std::int64_t units;
  bool ends_ranges;
  CachedSide cached;
};

// Whole lines of a target, each made of four lanes from anywhere in the source.
struct LaneRange {
  std::byte* target;
  std::int64_t bytes;
};

// Repeats the ranges: each time they carry on where they ended, from sources that lie further on.
struct LaneJob {
  Span<LaneRange> ranges;
  const std::byte* const* lanes;  // range after range
  std::int64_t source_step_bytes;
  std::int64_t repeats;
  CachedSide cached;
};

// A strip from the job's first row on.
struct SplicedStrip {
  std::byte* target;
  const std::byte* source;
  std::int64_t target_stride_bytes;
  std::int64_t source_stride_bytes;
  std::int64_t run_bytes;
  // What to prefetch with each run of the first tile.
  Hint hint;
  std::int64_t hint_stride_bytes;
};

// Each run writes the lines that end in it, the first spliced from the run before it in the target:
// the strip to its left in a join, or its own last row. Loads reach up to a line past either run.
struct SpliceJob {
  Span<SplicedStrip> strips;
  bool joins;
  std::int64_t rows;
  std::int64_t tile_rows;
  CachedSide cached;
};

// Rows of packed elements. Offsets and strides are in bits.
struct BitJob {
  const std::byte* source;
  std::byte* target;
  std::int64_t source_bit;
  std::int64_t target_bit;
  std::int64_t source_stride_bits;
  std::int64_t target_stride_bits;
  std::int64_t run_bits;
  std::int64_t rows;
};

// Streaming stores bypass the cache, and go out fastest as whole lines.
struct StreamKernels {
  // Copies one run, which may start `shift` bits into the source, and towards its end prefetches
  // the start of the next.
  void (*run)(std::byte* target, const std::byte* source, std::int64_t bytes, int shift, Hint next,
              CachedSide cached);
  void (*ranges)(const StreamJob& job, Prefetches prefetches);
  void (*lanes)(const LaneJob& job, Prefetches prefetches);
  void (*splices)(const SpliceJob& job);
  // Makes this thread's streaming stores visible to the others.
  void (*fence)();
  // The largest cache that this core can use, or 0 if the processor does not say.
  std::int64_t (*shared_cache_bytes)();
};

struct Kernels {
  InstructionSet instruction_set;
  // These two touch no byte that holds no part of a run.
  void (*move_strips)(const MoveJob& job, std::int64_t run_bytes);
  void (*move_bits)(const BitJob& job);
  // Null without streaming stores.
  const StreamKernels* streams;
  // Null without a byte shuffle.
  const WeaveKernels* weaves;
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
