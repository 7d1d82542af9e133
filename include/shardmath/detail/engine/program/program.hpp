// SPDX-License-Identifier: Apache-2.0
// A CopyList, arranged for speed. Plain data.
//
//                 strip 0    strip 1  strip 2
//   one buffer  | a0 a0 a0 | b0 b0 | c0 c0 c0 |   row 0      a band of three strips
//               | a1 a1 a1 | b1 b1 | c1 c1 c1 |   row 1
//
//   the others    a0 a0 a0 a1 a1 a1 ...   b0 b0 b1 b1 ...   c0 c0 c0 c1 c1 c1 ...
//
// A strip is one copy. Strips with the same loop counts, whose runs lie side by side in the source
// or in the target, form a band and are copied together, so that each cache line is visited once.
// Each band is given one of the strategies in engine/strategies/ when the plan is made.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "shardmath/detail/engine/program/engine.hpp"
#include "shardmath/detail/lowering/copy_list.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

inline constexpr std::size_t kBlockLoops = 4;
inline constexpr std::size_t kMaxStrips = 128;  // in a band
inline constexpr std::size_t kMaxSeams = 64;    // ranges of the target that are written in turns
inline constexpr std::size_t kMaxRecipes = 8;   // that a thread keeps at once

struct Strip {
  std::uint32_t copy;
  // Whether its runs start where those of the strip before it end.
  bool follows_in_source;
  bool follows_in_target;
  Kernel move = nullptr;  // for its runs, if it only moves or fills bytes
};

enum class Strategy : std::uint8_t {
  kStrips,
  kColumns,
  kRounds,
  kOffsetTable,
  kLongRuns,
  kTiles,
  kBlocks
};

enum class BlockKernel : std::uint8_t {
  kMoves,         // each run of a block by itself
  kInterleave,    // in registers, from columns that are contiguous to rows that are
  kDeinterleave,  // the reverse
};

// One of a band's loops, as the runner steps from block to block.
struct Sweep {
  std::int64_t count;
  std::int64_t step;
  std::uint8_t loop;
};

enum class RoundKind : std::uint8_t { kThroughScratch, kWholeRuns, kJoinedWords, kSplitWords };

// For Strategy::kColumns, and for kRounds, which a run takes in its place.
struct ColumnPlan {
  Kernel join = nullptr;          // copies the first strips together; null if each is copied alone
  std::uint8_t joined_count = 0;  // the first strips that are alike, which a join or a stream takes
  std::uint8_t least_rows = 1;    // that `join` can take
  Strategy unstreamed = Strategy::kColumns;  // for a large run that cannot stream the band
  RoundKind rounds = RoundKind::kThroughScratch;
  ColumnStream stream = nullptr;  // streams all the strips from registers
  std::int32_t step_rows = 0;     // that ordinary stores take from each strip in turn
  std::int32_t round_rows = 0;    // 0 if the band cannot be streamed in rounds
};

// For Strategy::kOffsetTable.
struct TablePlan {
  std::uint32_t first_offset = 0;  // in Program::source_offsets
  std::uint8_t offset_count = 0;
  std::uint8_t loop_count = 0;  // the first loops, which the table stands for
};

// For Strategy::kTiles.
struct TilePlan {
  TileStream stream;
  TileShape shape;
  std::int64_t tail_columns;            // see TileJob
  std::int64_t target_alignment_bytes;  // that the kernel needs
  bool writes_tiles;
  // In Program::tile_loops: the loop along a row of tiles, and then those around it.
  std::uint8_t loop_count;
  std::uint32_t first_loop;
};

// For Strategy::kBlocks.
struct BlockPlan {
  // Bands with the same number differ only in where their strips start.
  std::uint32_t shape = 0;
  std::uint32_t first_sweep = 0;
  std::uint8_t sweep_count = 0;
  BlockKernel kernel = BlockKernel::kMoves;

  // The loops of a block are the first of each strip, in the target's order.
  std::uint8_t loop_count = 0;
  std::int32_t counts[kBlockLoops] = {1, 1, 1, 1};
  // The first sweep's step in the cache. There a run needs no scratch, and the processor's own
  // prefetching needs longer ranges.
  std::int64_t cached_step = 1;
  // The same loops from the source's fastest up, and from a kernel's innermost outwards.
  std::uint8_t source_order[kBlockLoops] = {0, 1, 2, 3};
  std::uint8_t kernel_order[kBlockLoops] = {0, 1, 2, 3};

  // With several strips, the columns of a transpose are the first so many of them.
  std::uint8_t transposed_strips = 0;
  // The first sweep goes along the source instead of the target.
  bool sweeps_source = false;
  // A block's ranges in the target do not carry on from those of the block before it.
  bool has_open_ends = false;
  // A block's ranges in the source do not carry on from those of the block before it.
  bool has_open_source = false;
  // The band only moves whole lanes, with the same strides in each source. So it can be streamed
  // from there, with no scratch.
  bool has_lanes = false;
  // Blocks go through scratch even if they are not streamed, as their rows in the target would push
  // each other out of the cache. The strips all lie side by side there.
  bool is_crowded = false;
  // The packed target is put together one element to a byte.
  bool packs = false;
};

// Neighbouring bands that take turns at their outermost loop. The default is for a band in none.
struct Panel {
  std::int64_t turn_count = 1;
  std::uint8_t band_count = 1;
};

struct Band {
  bool is_in_panel() const { return panel.band_count > 1; }

  std::uint32_t first_strip = 0;
  std::uint8_t strip_count = 0;
  // A run is in the cache if it neither streams nor prefetches, which depends on its whole size.
  Strategy in_cache = Strategy::kLongRuns;
  Strategy past_cache = Strategy::kLongRuns;
  // Another band may write other bits of its bytes, or a strategy of its own may cut it inside one.
  // So it is never shared between threads.
  bool shares_bytes = false;
  std::int64_t size_bytes = 0;  // about what it writes: its weight, when threads share a run
  Panel panel = {};

  ColumnPlan columns = {};
  TablePlan table = {};
  std::uint32_t tile_plan = 0;  // in Program::tile_plans
  BlockPlan block = {};
};

// A call of a kernel, which lacks only its buffers. The offsets are in bytes.
struct KernelCall {
  Matrix matrix;
  Kernel kernel;
  std::int64_t source_offset;
  std::int64_t target_offset;
  std::uint32_t source;
  std::uint32_t target;
};

// What a run takes on each thread's stack.
struct WorkspaceSize {
  std::size_t strip_count = 0;
  std::size_t action_count = 0;
  std::size_t seam_count = 1;
  std::int64_t block_bytes = 0;
  std::size_t column_count = 0;  // of a transpose
  std::int64_t lane_count = 0;
  bool has_crowded_band = false;
  bool has_elementwise_copy = false;
  bool is_needed_in_cache = false;  // otherwise a run in the cache on one thread takes none of it
  std::size_t recipe_count = 2;     // of the blocks that take turns

  void include(const WorkspaceSize& other) {
    strip_count = larger(strip_count, other.strip_count);
    action_count = larger(action_count, other.action_count);
    seam_count = larger(seam_count, other.seam_count);
    column_count = larger(column_count, other.column_count);
    recipe_count = larger(recipe_count, other.recipe_count);
    lane_count = larger(lane_count, other.lane_count);
    block_bytes = larger(block_bytes, other.block_bytes);
    has_crowded_band = has_crowded_band || other.has_crowded_band;
    has_elementwise_copy = has_elementwise_copy || other.has_elementwise_copy;
    is_needed_in_cache = is_needed_in_cache || other.is_needed_in_cache;
  }
};

struct Program {
  // A fill with up to this many zeros needs no fill_run.
  static constexpr std::int64_t kFewZeroBytes = 256;

  CopyList list;                 // as it was lowered
  Vector<Loop> reordered_loops;  // in place of the list's, once a strategy has changed their order
  Engine engine;
  Vector<Strip> strips;
  Vector<Sweep> sweeps;
  Vector<std::int64_t> source_offsets;  // the bands' tables, in bytes
  Vector<TilePlan> tile_plans;
  Vector<Loop> tile_loops;
  Vector<Band> bands;
  Vector<std::byte> fill_run;   // the longest short run of the fill value; empty for few zeros
  std::int64_t size_bytes = 0;  // of all the bands
  WorkspaceSize workspace;
  bool has_a_panel = false;
  // Alone, it would run in the cache, on one thread, and only by strips and columns.
  bool is_small = false;
  // It is one band of joined columns, of which strip i starts where source i does.
  bool is_one_join = false;
  // All that it does, if it is small and takes a few calls by strips. Otherwise empty.
  Vector<KernelCall> calls;

  Span<Strip> strips_of(const Band& band) const {
    return {strips.data() + band.first_strip, band.strip_count};
  }
  const Copy& copy_of(const Strip& strip) const { return list.copies[strip.copy]; }

  const Loop* loops_of(const Copy& copy) const {
    return (reordered_loops.empty() ? list.loops : reordered_loops).data() + copy.first_loop;
  }
  Nest nest_of(const Copy& copy) const {
    return {copy.source.offset,
            copy.target.offset,
            copy.run_elements,
            {loops_of(copy), copy.loop_count}};
  }
  Span<Loop> tile_loops_of(const TilePlan& plan) const {
    return {tile_loops.data() + plan.first_loop, plan.loop_count};
  }
  Loop* loops_to_reorder(const Copy& copy) {
    if (reordered_loops.empty()) reordered_loops = list.loops;
    return reordered_loops.data() + copy.first_loop;
  }

  // A fill of short runs is a move from the same run again and again.
  const std::byte* fill_source(const Copy& copy) const {
    static constexpr std::byte kZeros[kFewZeroBytes] = {};
    return copy.operation == Operation::kClear || fill_run.empty() ? kZeros : fill_run.data();
  }
};

// The most bytes that an element takes in scratch, where a packed one has a byte to itself.
inline std::int64_t scratch_element_bytes(const Copy& copy) {
  return larger(copy.source.is_packed ? 1 : copy.source.element_stride,
                copy.target.is_packed ? 1 : copy.target.element_stride);
}

inline bool is_elementwise(const Copy& copy) {
  return copy.operation == Operation::kConvert || copy.operation == Operation::kRepack ||
         (copy.target.is_packed && copy.operation != Operation::kMoveBits);
}

// Whether columns, rounds or tiles may stream it. A short band is left to blocks and long runs,
// which alone prefetch from one band to the next, as pages need.
inline bool may_stream_alone(const Engine& engine, const Band& band) {
  return band.size_bytes >= larger(64 * engine.tuning.block_bytes, kSmallCopyBytes + 1) &&
         engine.tuning.streams_in_order && engine.streams(INT64_MAX);
}

// `value` is one element, or empty for zero.
SHARDMATH_DETAIL_NOINLINE inline void fill_run(std::byte* target, std::int64_t size_bytes,
                                               Span<std::byte> value) {
  if (value.size() <= 1) {
    std::memset(target, value.empty() ? 0 : std::to_integer<int>(value[0]), to_size(size_bytes));
    return;
  }
  std::memcpy(target, value.data(), smaller(value.size(), to_size(size_bytes)));
  for (std::size_t done = value.size(); done < to_size(size_bytes); done *= 2) {
    std::memcpy(target + done, target, smaller(done, to_size(size_bytes) - done));
  }
}

// That of a large run, with the kernel if it has a choice of them.
inline const char* strategy_name(const Band& band) {
  constexpr const char* kNames[] = {"strips",       "columns",   "rounds",
                                    "offset table", "long runs", "tiles"};
  constexpr const char* kBlockNames[] = {"blocks", "interleaved blocks", "deinterleaved blocks"};
  return band.past_cache == Strategy::kBlocks ? kBlockNames[static_cast<int>(band.block.kernel)]
                                              : kNames[static_cast<int>(band.past_cache)];
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
