// Where every loop is short, as in the reversal of a tensor of many small dims, no kernel has a
// loop to speak of. The runs of the innermost loops are then listed once, and copied from that
// table.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/copy/plan/footprint.hpp"
#include "shardmath/copy/plan/program.hpp"
#include "shardmath/core/sort.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// Returns false, and changes nothing, for a band that is better off in blocks.
SHARDMATH_DETAIL_NOINLINE inline bool list_offsets(Program& program, Band& band) {
  constexpr std::int64_t kShortLoop = 7;
  constexpr std::int64_t kMostRuns = 256;
  const Copy& copy = program.copy_of(program.strips_of(band)[0]);
  if (band.strip_count > 1 || copy.operation != Operation::kMove ||
      copy.run_elements > kLaneBytes || copy.loop_count < kBlockLoops) {
    return false;
  }
  Loop* const loops = &program.list.loops[copy.first_loop];
  // The fastest loop that is left, of the target and of the source in turn.
  const auto next_loop = [&](std::size_t taken) {
    const auto side = taken % 2 == 0 ? &Loop::target_stride : &Loop::source_stride;
    Loop* fastest = loops + taken;
    for (Loop* loop = fastest; loop != loops + copy.loop_count; ++loop) {
      if (magnitude(loop->*side) < magnitude(fastest->*side)) fastest = loop;
    }
    return fastest;
  };
  if (loops[0].count > kShortLoop || next_loop(1)->count > kShortLoop) return false;

  std::size_t taken = 0;
  for (std::int64_t runs = 1; taken < copy.loop_count; ++taken) {
    Loop* loop = next_loop(taken);
    // A long loop stays outside, but one that is next in the target's order is taken if it fits.
    if (loop->count > kMostRuns / runs) loop = loops + taken;
    if (loop->count > kMostRuns / runs) break;
    const Loop chosen = *loop;
    for (; loop != loops + taken; --loop) *loop = loop[-1];
    *loop = chosen;
    runs *= chosen.count;
  }
  band.method = Method::kTable;
  band.block_loop_count = static_cast<std::uint8_t>(taken);
  band.first_offset = static_cast<std::uint32_t>(program.tables.size());
  for_each_run({0, 0, 1, {loops, taken}}, [&](std::int64_t source, std::int64_t target) {
    program.tables.push_back({source, target});
  });
  band.offset_count = static_cast<std::uint32_t>(program.tables.size()) - band.first_offset;
  sort_by(&program.tables[band.first_offset], band.offset_count,
          [](RunOffsets a, RunOffsets b) { return a.target_bytes < b.target_bytes; });
  return true;
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
