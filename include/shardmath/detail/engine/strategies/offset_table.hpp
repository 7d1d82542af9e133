// SPDX-License-Identifier: Apache-2.0
// The strategy for bands whose fastest loops are short on both sides, as in a batch of small
// transposes or the reversal of many small dims. No kernel has a loop to speak of there. So a short
// contiguous range of the target is written from a table, which says where each of its runs lies in
// the source. To transpose each 3x3 matrix of a batch of floats:
//
//   0 12 24 4 16 28 8 20 32
//
// That is about 1.5 times as fast as blocks, and up to 4 times.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "shardmath/detail/engine/program/binding.hpp"
#include "shardmath/detail/engine/program/workspace.hpp"
#include "shardmath/detail/lowering/footprint.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// Returns false, and changes nothing, for a band that is better off in blocks.
SHARDMATH_DETAIL_NOINLINE inline bool plan_offset_table(Program& program, Band& band) {
  constexpr std::int64_t kShortLoop = 8;
  constexpr std::int64_t kLeastRuns = 9;
  constexpr std::int64_t kMostRuns = 64;
  constexpr std::int64_t kSourceRuns = 16;  // that are read side by side
  const Copy& copy = program.copy_of(program.strips_of(band)[0]);
  const std::int64_t run_bytes = copy.run_elements;
  if (band.strip_count > 1 || copy.operation != Operation::kMove || run_bytes > kLaneBytes ||
      copy.loop_count < 3) {
    return false;
  }
  Loop* const first = program.loops_to_reorder(copy);
  Loop* const end = first + copy.loop_count;
  const auto fastest_in_source = [end](Loop* fastest) {
    for (Loop* loop = fastest; loop != end; ++loop) {
      if (magnitude(loop->source_stride) < magnitude(fastest->source_stride)) fastest = loop;
    }
    return fastest;
  };
  // Eight runs of four bytes are enough for a transpose.
  const std::int64_t short_count = run_bytes < 4 ? kShortLoop : kShortLoop - 1;
  if (first->count > short_count || fastest_in_source(first + 1)->count > short_count) return false;

  Loop* outer = first;
  std::int64_t runs = 1;
  while (outer + 1 != end && outer->target_stride == runs * run_bytes &&
         outer->count <= kMostRuns / runs) {
    runs *= outer++->count;
  }
  if (runs < kLeastRuns) return false;
  band.table = {static_cast<std::uint32_t>(program.source_offsets.size()),
                static_cast<std::uint8_t>(runs), static_cast<std::uint8_t>(outer - first)};
  for_each_run({0, 0, 1, {first, band.table.loop_count}}, [&](std::int64_t source, std::int64_t) {
    program.source_offsets.push_back(source);
  });

  // The next loops use up the lines of the source that the table has touched.
  for (runs = 1; outer != end && runs < kSourceRuns; runs *= outer++->count) {
    Loop* loop = fastest_in_source(outer);
    const Loop chosen = *loop;
    for (; loop != outer; --loop) *loop = loop[-1];
    *outer = chosen;
  }
  return true;
}

// Goes through the table at each turn of `loop`. With a RunBytes of 0, for runs of any size.
template <std::size_t RunBytes>
void move_listed(Span<std::int64_t> table, Loop loop, Address source, Address target,
                 std::size_t run_bytes) {
  const std::size_t size = RunBytes > 0 ? RunBytes : run_bytes;
  // The last group overlaps the one before it, so that nothing is left over.
  constexpr std::size_t kGroup = 4;
  const auto move_group = [&](std::size_t first) {
    SHARDMATH_DETAIL_UNROLL(4)
    for (std::size_t i = 0; i < kGroup; ++i) {
      std::memcpy(byte_at(target) + (first + i) * size,
                  byte_at(offset_by(source, table.data()[first + i])), size);
    }
  };
  for (; loop.count > 0; --loop.count) {
    for (std::size_t first = 0; first < table.size() - kGroup; first += kGroup) move_group(first);
    move_group(table.size() - kGroup);
    source = offset_by(source, loop.source_stride);
    target = offset_by(target, loop.target_stride);
  }
}

SHARDMATH_DETAIL_NOINLINE inline void copy_by_table(const Program& program, const Band& band,
                                                    const Binding& binding, Share share) {
  const Copy& copy = program.copy_of(program.strips_of(band)[0]);
  const Span<std::int64_t> table(program.source_offsets.data() + band.table.first_offset,
                                 band.table.offset_count);
  const std::size_t size = to_size(copy.run_elements);
  const auto move = size == 1   ? move_listed<1>
                    : size == 2 ? move_listed<2>
                    : size == 4 ? move_listed<4>
                    : size == 8 ? move_listed<8>
                                : move_listed<0>;
  Nest outer = program.nest_of(copy);
  outer.loops =
      outer.loops.subspan(band.table.loop_count, outer.loops.size() - band.table.loop_count);
  share = share.of_items(outer.run_count());
  const Address source = address_of(binding.source(copy.source.buffer));
  const Address target = address_of(binding.target(copy.target.buffer));
  const Loop loop = outer.loops[0];
  for_each_run(outer.without_inner_loop(), [&](std::int64_t from, std::int64_t to) {
    const std::int64_t first = larger<std::int64_t>(share.begin, 0);
    const std::int64_t count = smaller(share.end, loop.count) - first;
    share.begin -= loop.count;
    share.end -= loop.count;
    if (count <= 0) return;
    move(table, {count, loop.source_stride, loop.target_stride},
         offset_by(source, from + first * loop.source_stride),
         offset_by(target, to + first * loop.target_stride), size);
  });
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
