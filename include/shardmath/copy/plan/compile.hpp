// From a CopyList to a Program.
#pragma once

#include <cstdint>
#include <utility>

#include "shardmath/copy/plan/find_bands.hpp"
#include "shardmath/copy/plan/shape_blocks.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// A copy under this size has small blocks, so that it runs on a small stack.
inline constexpr std::int64_t kSmallCopyBytes = 16 << 10;

inline void weigh_band(Program& program, Band& band) {
  for (const Strip& strip : program.strips_of(band)) {
    const Copy& copy = program.copy_of(strip);
    const std::int64_t size = program.list.nest_of(copy).run_count() * copy.target_run();
    band.size_bytes = saturating_add(band.size_bytes, copy.target.is_packed ? size / 8 + 1 : size);
    band.shares_bytes = band.shares_bytes || !writes_whole_bytes(program.list, copy);
  }
  program.size_bytes = saturating_add(program.size_bytes, band.size_bytes);
}

inline WorkspaceSize plan_band(Program& program, Band& band) {
  const Tuning& tuning = program.engine.tuning;
  std::int64_t width_bytes = 0;
  std::size_t range_count = 0;
  bool has_long_run = false;
  bool has_elementwise = false;
  for (const Strip& strip : program.strips_of(band)) {
    const Copy& copy = program.copy_of(strip);
    const std::int64_t run_bytes = copy.run_elements * scratch_pitch(copy);
    width_bytes += smaller(run_bytes, tuning.long_run_bytes);
    has_long_run = has_long_run || run_bytes >= tuning.long_run_bytes;
    has_elementwise = has_elementwise || is_elementwise(copy);
    band.packs = copy.target.is_packed && copy.operation != Operation::kMoveBits;
    if (!strip.follows_in_target) ++range_count;
  }
  WorkspaceSize size{1, smaller(range_count, kMaxSeams), tuning.slice_bytes};
  if (!has_long_run) {
    // An elementwise block takes up to three times its size.
    const std::int64_t most_bytes = program.size_bytes < kSmallCopyBytes ? kMaxBlockBytes / 4
                                    : has_elementwise                    ? kMaxBlockBytes / 2
                                                                         : kMaxBlockBytes;
    size = BlockShaper(program, band, width_bytes, most_bytes).shape();
  }
  size.is_elementwise = has_elementwise;
  return size;
}

SHARDMATH_DETAIL_NOINLINE inline void compile(Program& program, CopyList list,
                                              const Engine& engine) {
  program.list = std::move(list);
  program.engine = engine;
  BandFinder(program).find();
  for (Band& band : program.bands) weigh_band(program, band);
  for (Band& band : program.bands) program.workspace.include(plan_band(program, band));
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
