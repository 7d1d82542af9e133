// SPDX-License-Identifier: Apache-2.0
// Where the fastest loops of both sides are short, as in a batch of small transposes or the
// reversal of many small dims, no kernel has a loop to speak of. A short contiguous range of the
// target is then written from a table, which says where in the source each of its runs lies.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/engine/compile/program.hpp"
#include "shardmath/detail/lowering/footprint.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// Returns false, and changes nothing, for a band that is better off in blocks.
SHARDMATH_DETAIL_NOINLINE inline bool list_offsets(Program& program, Band& band) {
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
  Loop* const first = &program.list.loops[copy.first_loop];
  Loop* const end = first + copy.loop_count;
  const auto fastest_in_source = [end](Loop* fastest) {
    for (Loop* loop = fastest; loop != end; ++loop) {
      if (magnitude(loop->source_stride) < magnitude(fastest->source_stride)) fastest = loop;
    }
    return fastest;
  };
  // Eight runs of four bytes are enough for a weave.
  const std::int64_t short_count = run_bytes < 4 ? kShortLoop : kShortLoop - 1;
  if (first->count > short_count || fastest_in_source(first + 1)->count > short_count) return false;

  Loop* outer = first;
  std::int64_t runs = 1;
  while (outer + 1 != end && outer->target_stride == runs * run_bytes &&
         outer->count <= kMostRuns / runs) {
    runs *= outer++->count;
  }
  if (runs < kLeastRuns) return false;
  band.method = Method::kTable;
  band.block_loop_count = static_cast<std::uint8_t>(outer - first);
  band.first_offset = static_cast<std::uint32_t>(program.source_offsets.size());
  band.offset_count = static_cast<std::uint32_t>(runs);
  for_each_run({0, 0, 1, {first, band.block_loop_count}}, [&](std::int64_t source, std::int64_t) {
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

}  // namespace detail
SHARDMATH_NAMESPACE_END
