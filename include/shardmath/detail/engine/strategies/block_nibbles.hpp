// SPDX-License-Identifier: Apache-2.0
// The actions of a block of XLA's 4-bit tiles, which end in (8,1).
//
// Its elements are transposed while they are packed, which is up to twice as fast as unpacking them
// and packing them again. Only a side whose ranges start inside a byte needs another step:
//
//   source --shift--> scratch --transpose--> scratch --shift, or stream--> target
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "shardmath/detail/engine/strategies/block_draft.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

class NibbleActions : RecipeDraft {
 public:
  explicit NibbleActions(const RecipeDraft& draft) : RecipeDraft(draft) {}

  // Returns false, and adds nothing, for any other block. The ends' strides are in bits.
  bool add() {
    if (!can_transpose_nibbles()) return false;
    recipe_.packs = false;
    const Copy& copy = copy_of(0);
    End input = strip_end(0, &Loop::source_stride);
    if (!starts_on_bytes(copy.source, &Loop::source_stride, block_.source_order[0])) {
      const End shifted = dense_end(address_of(workspace_.converted), block_.source_order, 4);
      add_move_of_bits(input, shifted, &Loop::source_stride, block_.source_order);
      input = shifted;
    }
    const End target = strip_end(0, &Loop::target_stride);
    const bool is_direct =
        !recipe_.is_streamed && starts_on_bytes(copy.target, &Loop::target_stride, 0);
    const End output =
        is_direct ? target : dense_end(address_of(workspace_.assembled), kTargetOrder, 4);
    Action& action = add_action(Action::Kind::kKernel, 0, input, output, 1);
    action.kernel = program_.engine.further.nibble_transposes[interleaves() ? 1 : 0];
    action.range_end = static_cast<std::uint16_t>(recipe_.range_count);
    action.matrix.inner.count /= 2;
    for (Loop* loop : {&action.matrix.outer, &action.third, &action.fourth})
      *loop = {loop->count, loop->source_stride / 8, loop->target_stride / 8};
    list_columns(action.matrix.outer);
    if (!is_direct && !recipe_.is_streamed)
      add_move_of_bits(output, target, &Loop::target_stride, kTargetOrder);
    return true;
  }

 private:
  bool can_transpose_nibbles() const {
    const Copy& copy = copy_of(0);
    if (block_.kernel == BlockKernel::kMoves || strips_.size() > 1 ||
        copy.operation != Operation::kRepack || !copy.source.is_packed || !copy.target.is_packed ||
        copy.source_run() != 4 || copy.target.element_stride != 4) {
      return false;
    }
    const Loop& rows = loops_of(0)[block_.kernel_order[0]];
    const std::int64_t row_count = recipe_.counts[block_.kernel_order[0]];
    const std::size_t after_a_row = interleaves() ? 1 : block_.source_order[1];
    return (interleaves() ? rows.target_stride : rows.source_stride) == 32 &&
           after_a_row == block_.kernel_order[0] && recipe_.counts[block_.kernel_order[1]] == 8 &&
           row_count % 2 == 0 &&
           row_count / 2 >= program_.engine.kernels->transposes->register_bytes;
  }

  // Whether each range of each block starts on a byte. `fastest` is that side's fastest loop.
  bool starts_on_bytes(const CopyEnd& end, std::int64_t Loop::*side, std::size_t fastest) const {
    std::int64_t bits = end.offset;
    for (std::size_t i = 0; i < copy_of(0).loop_count; ++i)
      bits |= loops_of(0)[i].*side * (i == fastest ? block_.counts[i] : 1);
    return bits % 8 == 0;
  }

  // Between scratch and the ranges on that side.
  void add_move_of_bits(const End& source, const End& target, std::int64_t Loop::*side,
                        const std::uint8_t* order) {
    const Ranges ranges(recipe_, loops_of(0), side, order, 4);
    Action& action = add_action(Action::Kind::kMoveBits, 0, source, target, ranges.size);
    loop_over(action, ranges, side, ranges.size);
    // Prefetches are spread over the outer loop.
    std::swap(action.matrix.inner, action.matrix.outer);
  }
};

inline bool add_nibble_actions(const RecipeDraft& draft) { return NibbleActions(draft).add(); }

}  // namespace detail
SHARDMATH_NAMESPACE_END
