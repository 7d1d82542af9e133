// SPDX-License-Identifier: Apache-2.0
// From a CopyList to a Program.
#pragma once

#include <cstdint>
#include <cstring>
#include <utility>

#include "shardmath/detail/engine/compile/find_bands.hpp"
#include "shardmath/detail/engine/compile/offset_table.hpp"
#include "shardmath/detail/engine/compile/shape_blocks.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// A copy under this size has small bands and blocks, so that it runs on a small stack.
inline constexpr std::int64_t kSmallCopyBytes = 16 << 10;
// An elementwise long run goes through scratch in slices of this size.
inline constexpr std::int64_t kSliceBytes = 1 << 10;

inline std::int64_t weight_bytes(const CopyList& list, const Copy& copy) {
  const std::int64_t size = list.nest_of(copy).run_count() * copy.target_run();
  return copy.target.is_packed ? size / 8 + 1 : size;
}

// Whether two bands differ only in where their strips start, to the byte.
inline bool are_alike(const Program& program, const Band& a, const Band& b) {
  if (a.strip_count != b.strip_count) return false;
  for (std::uint32_t i = 0; i < a.strip_count; ++i) {
    const Strip& p = program.strips[a.first_strip + i];
    const Strip& q = program.strips[b.first_strip + i];
    const Copy& x = program.copy_of(p);
    const Copy& y = program.copy_of(q);
    if (p.follows_in_source != q.follows_in_source || p.follows_in_target != q.follows_in_target ||
        x.operation != y.operation || x.run_elements != y.run_elements || x.source.is_packed ||
        x.target.is_packed || y.source.is_packed || y.target.is_packed ||
        program.list.nest_of(x).loops != program.list.nest_of(y).loops) {
      return false;
    }
  }
  return true;
}

inline bool have_same_source_strides(const CopyList& list, const Copy& a, const Copy& b) {
  for (std::uint32_t i = 0; i < a.loop_count; ++i) {
    if (list.loops[a.first_loop + i].source_stride != list.loops[b.first_loop + i].source_stride)
      return false;
  }
  return true;
}

inline WorkspaceSize plan_band(Program& program, Band& band) {
  if (list_offsets(program, band)) return {};
  const Tuning& tuning = program.engine.tuning;
  std::int64_t shortest_bytes = INT64_MAX;  // 0 unless all are moves
  std::int64_t width_bytes = 0;
  std::size_t range_count = 0;
  bool has_long_run = false;
  bool has_elementwise = false;
  bool has_lanes = true;
  for (const Strip& strip : program.strips_of(band)) {
    const Copy& copy = program.copy_of(strip);
    const std::int64_t run_bytes = copy.run_elements * scratch_pitch(copy);
    width_bytes += smaller(run_bytes, tuning.long_run_bytes);
    has_long_run = has_long_run || run_bytes >= tuning.long_run_bytes;
    has_elementwise = has_elementwise || is_elementwise(copy);
    has_lanes = has_lanes && run_bytes % kLaneBytes == 0 && copy.operation == Operation::kMove &&
                have_same_source_strides(program.list, copy,
                                         program.copy_of(program.strips[band.first_strip]));
    shortest_bytes = smaller(shortest_bytes, copy.operation == Operation::kMove ? run_bytes : 0);
    band.packs = copy.target.is_packed && copy.operation != Operation::kMoveBits;
    band.shares_bytes = band.shares_bytes || !writes_whole_bytes(program.list, copy);
    if (!strip.follows_in_target) ++range_count;
  }
  WorkspaceSize size{0, 0, smaller(range_count, kMaxSeams), kSliceBytes};
  if (!has_long_run) {
    // An elementwise block takes up to three times its size.
    const std::int64_t most_bytes = program.size_bytes < kSmallCopyBytes ? kMaxBlockBytes / 16
                                    : has_elementwise                    ? kMaxBlockBytes / 2
                                                                         : kMaxBlockBytes;
    size = BlockShaper(program, band, width_bytes, most_bytes).shape();
    band.has_lanes = has_lanes;
    if (has_lanes) {
      size.lane_count = size.block_bytes / kLaneBytes;
      size.column_count = band.strip_count;
    }
  }
  // So few runs are moved sooner than a block's recipe is written.
  constexpr std::int64_t kFewRuns = 512;
  const bool is_small = ceil_div(band.size_bytes, kFewRuns) <= shortest_bytes ||
                        (band.size_bytes <= 2 * kMaxBlockBytes && band.method <= Method::kMoves &&
                         band.kernel_order[0] == 0);
  band.is_plain = shortest_bytes >= (is_small ? 1 : tuning.long_run_bytes / 4);
  size.is_plain = band.is_plain;
  size.is_elementwise = has_elementwise;
  if (has_elementwise) size.action_count *= 2;
  return size;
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

SHARDMATH_DETAIL_NOINLINE inline void compile(Program& program, CopyList list,
                                              const Engine& engine) {
  program.list = std::move(list);
  program.engine = engine;
  for (const Copy& copy : program.list.copies) {
    program.size_bytes = saturating_add(program.size_bytes, weight_bytes(program.list, copy));
  }
  BandFinder(program, program.size_bytes < kSmallCopyBytes ? kMaxStrips / 16 : kMaxStrips).find();
  for (std::uint32_t i = 0; i < program.bands.size(); ++i) {
    Band& band = program.bands[i];
    const std::uint32_t first_strip = band.first_strip;
    if (i > 0 && are_alike(program, program.bands[i - 1], band)) {
      band = program.bands[i - 1];
      band.first_strip = first_strip;
      continue;
    }
    band.shape = i;
    for (const Strip& strip : program.strips_of(band)) {
      band.size_bytes =
          saturating_add(band.size_bytes, weight_bytes(program.list, program.copy_of(strip)));
    }
    program.workspace.include(plan_band(program, band));
  }
  if (program.list.fill_value.empty()) return;
  program.fill_run.resize(to_size(engine.tuning.long_run_bytes));
  fill_run(program.fill_run.data(), engine.tuning.long_run_bytes, program.list.fill_value);
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
