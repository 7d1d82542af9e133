// SPDX-License-Identifier: Apache-2.0
// From a CopyList to a Program.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

#include "shardmath/detail/engine/find_bands.hpp"
#include "shardmath/detail/engine/find_panels.hpp"
#include "shardmath/detail/engine/runner.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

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
  } else if (shortest_bytes == longest_bytes && longest_bytes <= kMaxShortRunBytes &&
             may_stream_columns(program.engine, band)) {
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

// Returns the band after the panel.
inline Band* plan_panel(Program& program, Band* first) {
  Band* const end = first + first->panel.band_count;
  // Each shape of band may need a recipe for its whole blocks, and one for its last.
  std::size_t recipe_count = 0;
  for (Band* band = first; band != end; ++band) {
    const Band* alike = first == program.bands.begin() ? first : first - 1;
    while (alike != band && !are_alike(program, *alike, *band)) ++alike;
    if (alike < first || alike == band) recipe_count += 2;
    if (alike != band) {
      take_strategies(program, *band, *alike);
      continue;
    }
    for (const Strip& strip : program.strips_of(*band)) {
      band->size_bytes =
          saturating_add(band->size_bytes, weight_bytes(program.list, program.copy_of(strip)));
    }
    program.workspace.include(choose_strategies(program, *band));
  }
  if (recipe_count <= kMaxRecipes) {
    program.workspace.recipe_count = larger(program.workspace.recipe_count, recipe_count);
  } else {
    // Writing recipes anew at each turn would cost more than the panel gains.
    for (Band* band = first; band != end; ++band) band->panel = {};
  }
  return end;
}

SHARDMATH_DETAIL_NOINLINE inline void compile(Program& program, CopyList list,
                                              const Engine& engine) {
  program.list = std::move(list);
  program.engine = engine;
  for (const Copy& copy : program.list.copies) {
    program.size_bytes = saturating_add(program.size_bytes, weight_bytes(program.list, copy));
  }
  BandFinder(program, program.size_bytes < kSmallCopyBytes ? kMaxStrips / 16 : kMaxStrips).find();
  if (engine.is_large(program.size_bytes)) PanelFinder(program).find();
  for (Band* first = program.bands.begin(); first != program.bands.end();)
    first = plan_panel(program, first);
  program.is_small =
      !engine.is_large(program.size_bytes) && program.size_bytes < engine.tuning.task_bytes;
  for (const Band& band : program.bands) {
    program.is_small = program.is_small && band.in_cache <= Strategy::kColumns;
  }
  program.is_one_join = is_one_join(program);
  if (program.list.fill_value.empty()) return;
  program.fill_run.resize(to_size(engine.tuning.long_run_bytes));
  fill_run(program.fill_run.data(), to_int64(program.fill_run.size()), program.list.fill_value);
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
