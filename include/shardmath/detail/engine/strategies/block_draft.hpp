// SPDX-License-Identifier: Apache-2.0
// A recipe that is being written, and what all its writers need: see block_recipe.hpp.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/engine/program/workspace.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

inline constexpr std::uint8_t kTargetOrder[kBlockLoops] = {0, 1, 2, 3};

// The contiguous ranges that one side of a block lies in: what is left of its loops once those that
// only lengthen a range are taken into it.
struct Ranges {
  // `order` lists the loops from this side's fastest up. A range may include gaps under `slack`.
  SHARDMATH_DETAIL_NOINLINE Ranges(const Recipe& recipe, const Loop* all, std::int64_t Loop::*side,
                                   const std::uint8_t* order, std::int64_t run_size,
                                   std::int64_t slack = 0)
      : size(run_size) {
    std::size_t left = 0;
    for (std::size_t i = 0; i < recipe.band->block.loop_count; ++i) {
      const std::int64_t count = recipe.counts[order[i]];
      const std::int64_t stride = all[order[i]].*side;
      if (left == 0 && (slack > 0 ? stride >= 0 && stride < size + slack : stride == size)) {
        size += (count - 1) * stride;
      } else if (count > 1) {
        loops[left++] = {count, stride, 0};
      }
    }
  }

  // Visits the offset of each.
  SHARDMATH_DETAIL_NOINLINE void for_each(FunctionRef<void(std::int64_t)> visit) const {
    for_each_run({0, 0, 1, loops}, [&](std::int64_t offset, std::int64_t) { visit(offset); });
  }

  std::int64_t size;  // in units
  Loop loops[kBlockLoops] = {
      {1, 0, 0}, {1, 0, 0}, {1, 0, 0}, {1, 0, 0}};  // with a source_stride only
};

class RecipeDraft {
 protected:
  RecipeDraft(Recipe& recipe, const Workspace& workspace)
      : recipe_(recipe),
        workspace_(workspace),
        program_(*recipe.program),
        band_(*recipe.band),
        block_(band_.block),
        strips_(program_.strips_of(band_)),
        repeats_(recipe.counts[0] * recipe.counts[1] * recipe.counts[2] * recipe.counts[3]) {}

  // Where one strip's part of the block is read or put.
  struct End {
    std::size_t cursor;
    Address address;
    std::int64_t strides[kBlockLoops];
  };

  const Copy& copy_of(std::size_t strip) const { return program_.copy_of(strips_[strip]); }
  const Loop* loops_of(std::size_t strip) const { return program_.loops_of(copy_of(strip)); }

  // What a run takes once it is read: packed elements then have a byte each.
  std::int64_t output_bytes(std::size_t strip) const {
    return block_.packs ? copy_of(strip).run_elements : copy_of(strip).target_run();
  }

  // Returns the end of the strips that lie side by side in the target with strip `first`.
  std::size_t find_line(std::size_t first) {
    width_ = 0;
    do {
      width_ += output_bytes(first);
    } while (++first < strips_.size() && strips_[first].follows_in_target);
    return first;
  }

  Ranges target_ranges(std::size_t first) const {
    const std::int64_t bits = block_.packs ? copy_of(first).target.element_stride : 1;
    return {recipe_, loops_of(first), &Loop::target_stride, kTargetOrder, width_ * bits};
  }

  End strip_end(std::size_t strip, std::int64_t Loop::*side) const {
    End end{side == &Loop::source_stride ? Cursors::source(strip) : Cursors::target(strip, band_),
            0,
            {}};
    for (std::size_t i = 0; i < block_.loop_count; ++i) end.strides[i] = loops_of(strip)[i].*side;
    return end;
  }

  // The block in scratch, with no gaps, in that order.
  End dense_end(Address address, const std::uint8_t* order, std::int64_t run_bytes) const {
    End end{0, address, {}};
    for (std::size_t i = 0; i < kBlockLoops; ++i) {
      end.strides[order[i]] = run_bytes;
      run_bytes *= recipe_.counts[order[i]];
    }
    return end;
  }

  SHARDMATH_DETAIL_NOINLINE Action& add_action(Action::Kind kind, std::size_t strip,
                                               const End& source, const End& target,
                                               std::int64_t run) {
    Action& action = recipe_.actions[recipe_.action_count++];
    Loop* const loops[] = {&action.matrix.inner, &action.matrix.outer, &action.third,
                           &action.fourth};
    for (std::size_t place = 0; place < kBlockLoops; ++place) {
      const std::size_t i = block_.kernel_order[place];
      *loops[place] = {recipe_.counts[i], source.strides[i], target.strides[i]};
    }
    action.matrix.run_bytes = run;
    action.copy = &copy_of(strip);
    action.source = source.address;
    action.target = target.address;
    action.source_cursor = static_cast<std::uint16_t>(source.cursor);
    action.target_cursor = static_cast<std::uint16_t>(target.cursor);
    action.column_cursor = action.range_end = 0;
    action.kind = kind;
    return action;
  }

  // Makes the action's loops those of `ranges` on that side. On the other they follow each other.
  static void loop_over(Action& action, const Ranges& ranges, std::int64_t Loop::*side,
                        std::int64_t range_bytes) {
    const Loop* left = ranges.loops;
    for (Loop* loop : {&action.matrix.inner, &action.matrix.outer, &action.third, &action.fourth}) {
      *loop = {left->count, range_bytes, range_bytes};
      loop->*side = left->source_stride;
      range_bytes *= left++->count;
    }
  }

  bool interleaves() const { return block_.kernel == BlockKernel::kInterleave; }

  void list_columns(const Loop& across) {
    for (std::int64_t i = 0; i < across.count; ++i) {
      recipe_.columns[i] =
          offset_by(0, i * (interleaves() ? across.source_stride : across.target_stride));
    }
  }

  Recipe& recipe_;
  const Workspace& workspace_;
  const Program& program_;
  const Band& band_;
  const BlockPlan& block_;
  Span<Strip> strips_;
  std::int64_t repeats_;    // of each strip's run
  std::int64_t width_ = 0;  // of the line last found, in scratch
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
