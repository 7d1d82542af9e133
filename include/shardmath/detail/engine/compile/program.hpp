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
// A band of short runs is copied a block at a time: a few turns of up to four of its loops, chosen
// so that the block lies in long ranges on both sides.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/engine/compile/engine.hpp"
#include "shardmath/detail/lowering/copy_list.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

inline constexpr std::size_t kBlockLoops = 4;
inline constexpr std::size_t kMaxStrips = 128;  // in a band
inline constexpr std::size_t kMaxSeams = 64;    // ranges of the target that are written in turns

struct Strip {
  std::uint32_t copy;
  // Whether its runs start where those of the strip before it end.
  bool follows_in_source;
  bool follows_in_target;
};

enum class Method : std::uint8_t {
  kLongRuns,      // run after run, with no blocks
  kTable,         // by a table of where its short loops find each run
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

struct Band {
  std::uint32_t first_strip = 0;
  std::uint32_t first_sweep = 0;
  std::uint32_t first_offset = 0;  // in Program::source_offsets
  std::uint32_t offset_count = 0;
  // Bands with the same number differ only in where their strips start.
  std::uint32_t shape = 0;
  std::int64_t size_bytes = 0;  // about what it writes: its weight, when threads share a run
  std::uint8_t strip_count = 0;
  std::uint8_t sweep_count = 0;
  Method method = Method::kLongRuns;

  // The loops of a block are the first of each copy, in the target's order.
  std::uint8_t block_loop_count = 0;
  std::int32_t block_counts[kBlockLoops] = {1, 1, 1, 1};
  // The first sweep's step in a run that neither streams nor prefetches. Such a run needs no
  // scratch, and the processor's own prefetching needs longer ranges.
  std::int64_t plain_step = 1;
  // The same loops from the source's fastest up, and from a kernel's innermost outwards.
  std::uint8_t source_order[kBlockLoops] = {0, 1, 2, 3};
  std::uint8_t kernel_order[kBlockLoops] = {0, 1, 2, 3};

  // With several strips, a weave's columns are the first so many of them.
  std::uint8_t woven_strips = 0;
  // The first sweep goes along the source instead of the target.
  bool sweeps_source = false;
  // No block's ranges in the target carry on from those of the block before it.
  bool has_open_ends = false;
  // Nor do those in the source.
  bool has_open_source = false;
  // It only moves whole lanes, with the same strides in each source: it can be streamed from there.
  bool has_lanes = false;
  // It only moves, and is so small or its runs so long that in the cache any order is as fast.
  bool is_plain = false;
  // Its blocks go through scratch even if they are not streamed, as their rows in the target would
  // push each other out of the cache. Its strips all lie side by side there.
  bool is_crowded = false;
  // Its packed target is put together one element to a byte.
  bool packs = false;
  // Another band may write other bits of its bytes, so it is never shared between threads.
  bool shares_bytes = false;
};

// What a run takes on each thread's stack.
struct WorkspaceSize {
  std::size_t strip_count = 0;
  std::size_t action_count = 0;
  std::size_t seam_count = 1;
  std::int64_t block_bytes = 0;
  std::size_t column_count = 0;  // of a weave
  std::int64_t lane_count = 0;
  bool is_crowded = false;      // some band is
  bool is_plain = true;         // every band is, so a plain run on one thread needs none of it
  bool is_elementwise = false;  // some copy is

  void include(const WorkspaceSize& other) {
    strip_count = larger(strip_count, other.strip_count);
    action_count = larger(action_count, other.action_count);
    seam_count = larger(seam_count, other.seam_count);
    column_count = larger(column_count, other.column_count);
    lane_count = larger(lane_count, other.lane_count);
    block_bytes = larger(block_bytes, other.block_bytes);
    is_plain = is_plain && other.is_plain;
    is_crowded = is_crowded || other.is_crowded;
    is_elementwise = is_elementwise || other.is_elementwise;
  }
};

struct Program {
  CopyList list;
  Engine engine;
  Vector<Strip> strips;
  Vector<Sweep> sweeps;
  Vector<std::int64_t> source_offsets;  // the bands' tables, in bytes
  Vector<Band> bands;
  Vector<std::byte> fill_run;   // the longest short run of the fill value; empty for zero
  std::int64_t size_bytes = 0;  // of all the bands
  WorkspaceSize workspace;

  Span<Strip> strips_of(const Band& band) const {
    return {strips.data() + band.first_strip, band.strip_count};
  }
  const Copy& copy_of(const Strip& strip) const { return list.copies[strip.copy]; }
};

// The most bytes that an element takes in scratch, where a packed one has a byte to itself.
inline std::int64_t scratch_pitch(const Copy& copy) {
  return larger(copy.source.is_packed ? 1 : copy.source.pitch,
                copy.target.is_packed ? 1 : copy.target.pitch);
}

inline bool is_elementwise(const Copy& copy) {
  return copy.operation == Operation::kConvert || copy.operation == Operation::kRepack ||
         (copy.target.is_packed && copy.operation != Operation::kMoveBits);
}

inline const char* method_name(Method method) {
  constexpr const char* kNames[] = {"long runs", "table", "moves", "interleave", "deinterleave"};
  return kNames[static_cast<int>(method)];
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
