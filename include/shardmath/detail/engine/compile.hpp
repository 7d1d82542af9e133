// SPDX-License-Identifier: Apache-2.0
// From a CopyList to a Program.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

#include "shardmath/detail/engine/find_bands.hpp"
#include "shardmath/detail/engine/find_panels.hpp"
#include "shardmath/detail/engine/make_engine.hpp"
#include "shardmath/detail/engine/runner.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

inline std::int64_t weight_bytes(const CopyList& list, const Copy& copy) {
  const std::int64_t size = list.nest_of(copy).run_count() * copy.target_run();
  return copy.target.is_packed ? size / 8 + 1 : size;
}

// Returns what the band needs of the workspace.
inline WorkspaceSize choose_strategies(Program& program, Band& band) {
  if (plan_offset_table(program, band)) {
    band.in_cache = band.past_cache = Strategy::kOffsetTable;
    return {};
  }
  std::int64_t shortest_bytes = INT64_MAX;  // 0 unless all are moves
  std::int64_t longest_bytes = 0;
  std::size_t range_count = 0;
  bool has_elementwise = false;
  for (const Strip& strip : program.strips_of(band)) {
    const Copy& copy = program.copy_of(strip);
    const std::int64_t run_bytes = copy.run_elements * scratch_element_bytes(copy);
    shortest_bytes = smaller(shortest_bytes, copy.operation == Operation::kMove ? run_bytes : 0);
    longest_bytes = larger(longest_bytes, run_bytes);
    has_elementwise = has_elementwise || is_elementwise(copy);
    band.shares_bytes = band.shares_bytes || !writes_whole_bytes(program.list, copy);
    if (!strip.follows_in_target) ++range_count;
  }

  WorkspaceSize size{0, 0, smaller(range_count, kMaxSeams), kSliceBytes};
  if (longest_bytes < program.engine.tuning.long_run_bytes) {
    band.in_cache = band.past_cache = Strategy::kBlocks;
    size.block_bytes = plan_columns(program, band);
    if (band.in_cache == Strategy::kBlocks || band.past_cache == Strategy::kBlocks) {
      size.include(plan_blocks(program, band));
    }
    if (program.engine.plan_tiles != nullptr && may_stream_alone(program.engine, band))
      size.include(program.engine.plan_tiles(program, band));
  } else if (shortest_bytes == longest_bytes && longest_bytes <= kMaxShortRunBytes &&
             may_stream_alone(program.engine, band)) {
    // All are moves of one size, and so short that going from run to run would cost a third.
    size.block_bytes = larger(size.block_bytes, plan_columns(program, band));
  }
  if (band.in_cache != Strategy::kColumns && shortest_bytes > 0 &&
      suits_strips(program, band, shortest_bytes)) {
    band.in_cache = Strategy::kStrips;
  }
  size.has_elementwise_copy = has_elementwise;
  size.is_needed_in_cache =
      band.in_cache == Strategy::kBlocks || band.in_cache == Strategy::kLongRuns;
  return size;
}

// Gives `band` the strategies of `alike`, and the order of loops that they chose.
inline void take_strategies(Program& program, Band& band, const Band& alike) {
  const Band own = band;
  band = alike;
  band.first_strip = own.first_strip;
  band.panel = own.panel;
  for (std::uint32_t i = 0; i < band.strip_count && !program.reordered_loops.empty(); ++i) {
    const Copy& copy = program.copy_of(program.strips_of(band)[i]);
    std::memcpy(program.loops_to_reorder(copy),
                program.loops_of(program.copy_of(program.strips_of(alike)[i])),
                copy.loop_count * sizeof(Loop));
  }
}

// It takes the strategies of a band like it, if there is one from `earliest` on.
inline void plan_band(Program& program, Band& band, const Band* earliest) {
  for (const Band* other = earliest; other != &band; ++other) {
    if (other->is_in_panel() == band.is_in_panel() && are_alike(program, *other, band))
      return take_strategies(program, band, *other);
  }
  for (const Strip& strip : program.strips_of(band)) {
    band.size_bytes =
        saturating_add(band.size_bytes, weight_bytes(program.list, program.copy_of(strip)));
  }
  program.workspace.include(choose_strategies(program, band));
}

SHARDMATH_DETAIL_NOINLINE inline void compile(Program& program, CopyList list,
                                              const Engine& engine) {
  program.list = std::move(list);
  program.engine = engine;
  bool needs_fill_run = !program.list.fill_value.empty();
  for (const Copy& copy : program.list.copies) {
    program.size_bytes = saturating_add(program.size_bytes, weight_bytes(program.list, copy));
    if (copy.operation == Operation::kFill && copy.target_run() > Program::kFewZeroBytes)
      needs_fill_run = true;
  }
  BandFinder(program, program.size_bytes < kSmallCopyBytes ? kMaxStrips / 16 : kMaxStrips).find();
  // A small copy has no stack to spare for a panel's recipes.
  if (engine.is_large(program.size_bytes) && program.size_bytes >= kSmallCopyBytes)
    PanelFinder(program).find();
  for (std::size_t i = 0; i < program.bands.size(); ++i) {
    // That reaches all the earlier bands of its panel, or else the band before it.
    const std::size_t reach = smaller<std::size_t>(i, program.bands[i].panel.band_count);
    plan_band(program, program.bands[i], &program.bands[i - reach]);
  }
  program.is_small =
      !engine.is_large(program.size_bytes) && program.size_bytes < engine.tuning.task_bytes;
  for (const Band& band : program.bands) {
    program.is_small = program.is_small && band.in_cache <= Strategy::kColumns;
  }
  program.is_one_join = is_one_join(program);
  if (program.is_small) list_calls(program);
  if (!needs_fill_run) return;
  program.fill_run.resize(to_size(engine.tuning.long_run_bytes));
  fill_run(program.fill_run.data(), to_int64(program.fill_run.size()), program.list.fill_value);
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
