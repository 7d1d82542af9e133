// SPDX-License-Identifier: Apache-2.0
// The strategy for any short runs: copy them a block at a time.
//
// A block is a few turns of up to four of a band's loops, a few KiB in all, chosen so that it lies
// in long ranges on both sides. To transpose f32 [1024,1024], a block of 64 rows and 64 columns
// reads 64 ranges of 256 bytes and writes as many, where a plain loop would touch a new cache line
// for each element on one side. Transposes in registers then make it 2 to 15 times as fast.
//
// In a run that prefetches, each block is copied only once the next is known, whichever band, page
// or tensor that belongs to.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/engine/program/binding.hpp"
#include "shardmath/detail/engine/program/elements.hpp"
#include "shardmath/detail/engine/strategies/block_recipe.hpp"
#include "shardmath/detail/engine/strategies/block_shape.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

inline bool have_same_source_strides(const Program& program, const Copy& a, const Copy& b) {
  for (std::uint32_t i = 0; i < a.loop_count; ++i) {
    if (program.loops_of(a)[i].source_stride != program.loops_of(b)[i].source_stride) return false;
  }
  return true;
}

// Returns what the band needs of the workspace.
SHARDMATH_DETAIL_NOINLINE inline WorkspaceSize plan_blocks(Program& program, Band& band) {
  const Copy& leader = program.copy_of(program.strips_of(band)[0]);
  std::int64_t width_bytes = 0;
  bool has_elementwise = false;
  band.block.has_lanes = true;
  for (const Strip& strip : program.strips_of(band)) {
    const Copy& copy = program.copy_of(strip);
    const std::int64_t run_bytes = copy.run_elements * scratch_element_bytes(copy);
    width_bytes += run_bytes;
    has_elementwise = has_elementwise || is_elementwise(copy);
    band.block.has_lanes = band.block.has_lanes && run_bytes % kLaneBytes == 0 &&
                           copy.operation == Operation::kMove &&
                           have_same_source_strides(program, copy, leader);
  }
  band.block.packs = leader.target.is_packed && leader.operation != Operation::kMoveBits;
  band.block.shape = band.first_strip;
  // An elementwise block takes up to three times its size, and a panel keeps several recipes.
  const std::int64_t most_bytes = program.size_bytes < kSmallCopyBytes     ? kMaxBlockBytes / 16
                                  : has_elementwise || program.has_a_panel ? kMaxBlockBytes / 2
                                                                           : kMaxBlockBytes;
  WorkspaceSize size = BlockShaper(program, band, width_bytes, most_bytes).shape();
  if (band.block.has_lanes) {
    size.lane_count = size.block_bytes / kLaneBytes;
    size.column_count = band.strip_count;
  }
  if (has_elementwise) size.action_count *= 2;
  return size;
}

class BlockRunner {
 public:
  explicit BlockRunner(Workspace& workspace) : workspace_(workspace) {}

  SHARDMATH_DETAIL_NOINLINE void run(const Program& program, const Band& band,
                                     const Binding& binding, Share share) {
    Sweep all_sweeps[kMaxLoops];
    for (std::size_t i = 0; i < band.block.sweep_count; ++i)
      all_sweeps[i] = program.sweeps[band.block.first_sweep + i];
    if (band.block.sweep_count > 0 && workspace_.policy.is_cached())
      all_sweeps[0].step = band.block.cached_step;
    const Span<Sweep> sweeps(all_sweeps, band.block.sweep_count);
    const std::int64_t skipped = head_start(program, band, binding);
    const auto start_of = [&](const Sweep& sweep) { return sweep.loop == 0 ? -skipped : 0; };
    const auto turns_of = [&](const Sweep& sweep) {
      return ceil_div(sweep.count - start_of(sweep), sweep.step);
    };
    std::int64_t total = 1;
    for (const Sweep& sweep : sweeps) total *= turns_of(sweep);
    share = share.of_items(total);

    std::int64_t index[kMaxLoops];  // of each sweep
    std::int64_t rest = share.begin;
    for (std::size_t i = 0; i < sweeps.size(); ++i) {
      index[i] =
          start_of(sweeps[i]) + (rest == 0 ? 0 : rest % turns_of(sweeps[i]) * sweeps[i].step);
      if (rest > 0) rest /= turns_of(sweeps[i]);
    }
    for (std::int64_t left = share.end - share.begin; left > 0;) {
      std::int64_t counts[kBlockLoops];
      for (std::size_t i = 0; i < kBlockLoops; ++i) counts[i] = band.block.counts[i];
      for (std::size_t i = 0; i < sweeps.size(); ++i) {
        if (sweeps[i].loop >= band.block.loop_count) continue;
        counts[sweeps[i].loop] =
            smaller(index[i] + sweeps[i].step, sweeps[i].count) - larger<std::int64_t>(index[i], 0);
      }
      Recipe& recipe = recipe_for(program, band, counts);
      const bool has_even_steps = set_cursors(program, band, binding, sweeps, index);
      // The whole blocks that follow along the first sweep differ only by a step of each cursor.
      const std::int64_t alike = has_even_steps && index[0] >= 0
                                     ? smaller((sweeps[0].count - index[0]) / sweeps[0].step, left)
                                     : 1;
      const std::int64_t count = larger<std::int64_t>(alike, 1);
      take_blocks(recipe, count,
                  band.block.has_open_ends && !(band.block.sweeps_source && is_on_lines(recipe)));
      left -= count;
      for (std::size_t i = 0; i < sweeps.size(); ++i) {
        if ((index[i] += (i == 0 ? count : 1) * sweeps[i].step) < sweeps[i].count) break;
        index[i] = start_of(sweeps[i]);
      }
    }
  }

  void finish() {
    if (waiting_ == nullptr) return;
    const Cursors cursors = workspace_.cursors[next_ ^ 1];
    BlockPrefetches none{nullptr, nullptr, cursors.addresses, Prefetch::kNone};
    copy(*waiting_, cursors, none);
    waiting_ = nullptr;
  }

 private:
  // How many turns of the target's fastest loop lie between the start of a line and the band's.
  // With that head start, all blocks but the first write whole lines.
  std::int64_t head_start(const Program& program, const Band& band, const Binding& binding) const {
    const Copy& copy = program.copy_of(program.strips_of(band)[0]);
    if (!band.block.sweeps_source || workspace_.policy.streams == nullptr || copy.target.is_packed)
      return 0;
    const Loop& loop = program.loops_of(copy)[0];
    const std::int64_t skew =
        offset_in_line(binding.target(copy.target.buffer) + copy.target.offset);
    const std::int64_t turns = skew / loop.target_stride;
    return skew % loop.target_stride == 0 && turns < band.block.counts[0] &&
                   band.block.counts[0] < loop.count
               ? turns
               : 0;
  }

  // Whether the block whose cursors were just set has no line to share with another.
  bool is_on_lines(const Recipe& recipe) const {
    if (!recipe.is_streamed) return false;
    Address bits = 0;
    for (const TargetRange& range : Span<TargetRange>(recipe.ranges, recipe.range_count)) {
      bits |= offset_by(workspace_.cursors[next_].addresses[range.cursor], range.offset) |
              offset_by(0, range.size_bytes);
    }
    return bits % kLineBytes == 0;
  }

  Recipe& recipe_for(const Program& program, const Band& band, const std::int64_t* counts) {
    for (std::size_t i = 0; i < workspace_.recipe_count; ++i) {
      Recipe& recipe = workspace_.recipes[i];
      if (recipe.program != &program || recipe.band->block.shape != band.block.shape) continue;
      std::size_t same = 0;
      while (same < kBlockLoops && recipe.counts[same] == counts[same]) ++same;
      if (same == kBlockLoops) return recipe;
    }
    do {
      newest_ = newest_ + 1 < workspace_.recipe_count ? newest_ + 1 : 0;
    } while (workspace_.recipes + newest_ == waiting_);
    Recipe& recipe = workspace_.recipes[newest_];
    recipe.program = &program;
    recipe.band = &band;
    for (std::size_t i = 0; i < kBlockLoops; ++i) recipe.counts[i] = counts[i];
    RecipeWriter(recipe, workspace_).write();
    return recipe;
  }

  // Also sets their steps along the first sweep. False if it has none, or one is not whole bytes.
  bool set_cursors(const Program& program, const Band& band, const Binding& binding,
                   Span<Sweep> sweeps, const std::int64_t* index) {
    const Cursors cursors = workspace_.cursors[next_];
    bool are_even = !sweeps.empty();
    const auto set = [&](std::size_t cursor, const std::byte* start, const CopyEnd& end,
                         const Loop* loops, std::int64_t Loop::*side) {
      std::int64_t offset = end.offset;
      for (std::size_t i = 0; i < sweeps.size(); ++i)
        offset += larger<std::int64_t>(index[i], 0) * (loops[sweeps[i].loop].*side);
      const std::int64_t step =
          sweeps.empty() ? 0 : advanced(0, sweeps[0].step, loops[sweeps[0].loop].*side);
      const int shift = end.is_packed ? 3 : 0;
      cursors.addresses[cursor] = offset_by(address_of(start), offset >> shift);
      cursors.bits[cursor] = static_cast<std::uint8_t>(end.is_packed ? offset & 7 : 0);
      workspace_.steps[cursor] = step >> shift;
      are_even = are_even && (!end.is_packed || step % 8 == 0);
    };
    cursors.addresses[0] = cursors.bits[0] = 0;
    for (std::size_t i = 0; i < band.strip_count; ++i) {
      const Copy& copy = program.copy_of(program.strips_of(band)[i]);
      const Loop* const loops = program.loops_of(copy);
      set(Cursors::source(i),
          copy.source.element_stride > 0 ? binding.source(copy.source.buffer)
                                         : program.fill_source(copy),
          copy.source, loops, &Loop::source_stride);
      set(Cursors::target(i, band), binding.target(copy.target.buffer), copy.target, loops,
          &Loop::target_stride);
    }
    return are_even;
  }

  // Whether the block whose cursors were just set carries on the ranges of a panel's last one.
  bool carries_on(const Recipe& recipe) const {
    if (!recipe.band->is_in_panel() || waiting_ == nullptr || !recipe.is_streamed ||
        waiting_->range_count != recipe.range_count) {
      return false;
    }
    const TargetRange& last = waiting_->ranges[0];
    return offset_by(workspace_.cursors[next_ ^ 1].addresses[last.cursor], last.size_bytes) ==
           workspace_.cursors[next_].addresses[recipe.ranges[0].cursor];
  }

  // The first of them is at the cursors that were just set.
  SHARDMATH_DETAIL_NOINLINE void take_blocks(Recipe& recipe, std::int64_t count,
                                             bool has_open_ends) {
    const std::size_t cursor_count = Cursors::target(recipe.band->strip_count, *recipe.band);
    const std::int64_t* const steps = workspace_.steps;
    for (std::int64_t block = 0;; ++block) {
      const Cursors cursors = workspace_.cursors[next_];
      take(recipe, has_open_ends ||
                       (!recipe.band->block.has_open_ends && (block == 0 || block == count - 1)));
      if (block == count - 1) return;
      const Cursors next = workspace_.cursors[next_];
      next.addresses[0] = 0;
      for (std::size_t i = 1; i < cursor_count; ++i)
        next.addresses[i] = offset_by(cursors.addresses[i], steps[i]);
      for (std::size_t i = 0; block == 0 && i < cursor_count; ++i) next.bits[i] = cursors.bits[i];
    }
  }

  // In a run that prefetches, it copies the block that waits, and this one takes its place.
  SHARDMATH_DETAIL_ALWAYS_INLINE void take(Recipe& recipe, bool is_at_end) {
    const Cursors cursors = workspace_.cursors[next_];
    BlockPrefetches prefetches{nullptr, nullptr, cursors.addresses, workspace_.policy.prefetch};
    if (workspace_.most_prefetches == 0) return copy(recipe, cursors, prefetches);
    const bool shares_lines = is_at_end && !carries_on(recipe);
    prefetches.next = recipe.prefetches;
    prefetches.end = recipe.prefetches +
                     (shares_lines ? recipe.prefetch_count_with_ends : recipe.prefetch_count);
    next_ ^= 1;
    if (waiting_ != nullptr) copy(*waiting_, workspace_.cursors[next_], prefetches);
    waiting_ = &recipe;
  }

  SHARDMATH_DETAIL_NOINLINE void copy(Recipe& recipe, Cursors cursors,
                                      BlockPrefetches& prefetches) const {
    const Address* const at = cursors.addresses;
    const Span<TargetRange> ranges(recipe.ranges, recipe.range_count);
    const Address source = at[Cursors::source(0)];
    if (recipe.band->block.has_lanes && recipe.is_streamed && prepare_lanes(recipe, at)) {
      workspace_.policy.streams->stream_lanes(ranges, at, source, recipe.lanes, workspace_.seams,
                                              prefetches);
    } else if (recipe.is_assembled) {
      workspace_.policy.streams->stream_block(ranges, at, byte_at(source), workspace_.seams,
                                              prefetches);
    } else {
      assemble(recipe, cursors, prefetches);
    }
    prefetches.issue(SIZE_MAX);
  }

  // False if some range does not start on a lane.
  bool prepare_lanes(Recipe& recipe, const Address* cursors) const {
    Address bits = 0;
    for (const TargetRange& range : Span<TargetRange>(recipe.ranges, recipe.range_count)) {
      bits |= offset_by(cursors[range.cursor], range.offset);
    }
    if (bits % kLaneBytes != 0) return false;
    bool are_listed = recipe.has_listed_lanes;
    for (std::size_t i = 1; are_listed && i < recipe.band->strip_count; ++i) {
      are_listed = recipe.columns[i] == cursors[Cursors::source(i)] - cursors[Cursors::source(0)];
    }
    if (!are_listed) RecipeWriter(recipe, workspace_).list_lanes(cursors);
    return true;
  }

  // Each range is streamed as soon as it is complete, so that memory is not left idle for long.
  void assemble(const Recipe& recipe, Cursors cursors, BlockPrefetches& prefetches) const {
    const Address* const at = cursors.addresses;
    const std::byte* scratch = recipe.packs ? workspace_.converted : workspace_.assembled;
    std::size_t streamed = 0;
    for (const Action& action : Span<Action>(recipe.actions, recipe.action_count)) {
      const Address source = action.source + at[action.source_cursor];
      const Address target = action.target + at[action.target_cursor];
      const Address* const columns =
          action.column_cursor > 0 ? at + action.column_cursor : recipe.columns;
      action.for_each_call([&](std::int64_t from, std::int64_t to) {
        if (action.kind == Action::Kind::kKernel) {
          prefetches.issue(recipe.prefetches_per_call);
          action.kernel(action.matrix, offset_by(source, from), offset_by(target, to), columns);
        } else {
          act_on_elements(recipe, action, source, from + cursors.bits[action.source_cursor], target,
                          to + cursors.bits[action.target_cursor], prefetches);
        }
      });
      if (recipe.packs && &action == recipe.actions + recipe.action_count - 1)
        pack_block(recipe, cursors);
      if (action.range_end <= streamed) continue;
      scratch = workspace_.policy.streams->stream_block(
          {recipe.ranges + streamed, action.range_end - streamed}, at, scratch, workspace_.seams,
          prefetches);
      streamed = action.range_end;
    }
  }

  // The offsets are in units.
  void act_on_elements(const Recipe& recipe, const Action& action, Address source,
                       std::int64_t from, Address target, std::int64_t to,
                       BlockPrefetches& prefetches) const {
    const Program& program = *recipe.program;
    const Matrix& matrix = action.matrix;
    for (std::int64_t i = 0; i < matrix.outer.count; ++i) {
      prefetches.issue(recipe.prefetches_per_call);
      if (action.kind == Action::Kind::kMoveBits) {
        program.engine.kernels->move_bits(
            {byte_at(source), byte_at(target), from, to, matrix.run_bytes, matrix.inner});
      } else {
        read_elements(program, *action.copy, source, from, byte_at(offset_by(target, to)),
                      matrix.run_bytes, matrix.inner, workspace_.unpacked);
      }
      from += matrix.outer.source_stride;
      to += matrix.outer.target_stride;
    }
  }

  // To scratch if it is to be streamed, and otherwise to the target.
  SHARDMATH_DETAIL_NOINLINE void pack_block(const Recipe& recipe, Cursors cursors) const {
    const Program& program = *recipe.program;
    const Kernels& kernels = *program.engine.kernels;
    const Span<Strip> strips = program.strips_of(*recipe.band);
    const auto bits = static_cast<int>(program.copy_of(strips[0]).target.element_stride);
    const std::byte* next = workspace_.assembled;
    if (recipe.is_streamed)
      return pack(kernels, workspace_.converted, 0, next, recipe.packed_count, bits);
    for (std::size_t first = 0, end = 0; first < strips.size(); first = end) {
      std::int64_t width = 0;
      do {
        width += program.copy_of(strips[end]).target_run();
      } while (++end < strips.size() && strips[end].follows_in_target);
      const Ranges ranges(recipe, program.nest_of(program.copy_of(strips[first])).loops.data(),
                          &Loop::target_stride, kTargetOrder, width);
      const std::size_t cursor = Cursors::target(first, *recipe.band);
      const std::int64_t count = ranges.size / bits;
      ranges.for_each([&](std::int64_t offset) {
        pack(kernels, byte_at(cursors.addresses[cursor]), cursors.bits[cursor] + offset, next,
             count, bits);
        next += count;
      });
    }
  }

  Workspace& workspace_;
  std::size_t newest_ = 0;     // of the recipes, which are replaced in turn
  std::size_t next_ = 0;       // the cursors that the next block takes
  Recipe* waiting_ = nullptr;  // of the block at the other cursors
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
