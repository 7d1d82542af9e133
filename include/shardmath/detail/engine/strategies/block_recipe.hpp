// SPDX-License-Identifier: Apache-2.0
// Works out how to copy a block, once for all the blocks of its shape.
//
// A block that is streamed, packed or crowded (see BlockPlan) is first put together in scratch, in
// the target's order, and then written out range by range. Any other goes straight to the target.
// Elements that change on the way are read into a second scratch, in the source's order, where runs
// are long. From there on they are moved like any others:
//
//   source --unpack, convert--> scratch --move or transpose--> scratch --pack, stream--> target
//
// Some streamed blocks need no scratch: see BlockRunner::copy.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "shardmath/detail/engine/strategies/block_prefetches.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// For a block at an edge, which is too short for a transpose.
template <bool Interleaves>
void transpose_by_cells(const Matrix& matrix, Address source, Address target,
                        const Address* columns) {
  const std::int64_t cell = matrix.run_bytes;
  for (std::int64_t column = 0; column < matrix.outer.count; ++column) {
    const Address from = Interleaves ? source + columns[column] : offset_by(source, column * cell);
    const Address to = Interleaves ? offset_by(target, column * cell) : target + columns[column];
    for (std::int64_t row = 0; row < matrix.inner.count; ++row) {
      std::memcpy(byte_at(offset_by(to, row * matrix.inner.target_stride)),
                  byte_at(offset_by(from, row * matrix.inner.source_stride)), to_size(cell));
    }
  }
}

class RecipeWriter : RecipeDraft {
 public:
  // The recipe has its program, band and counts.
  RecipeWriter(Recipe& recipe, const Workspace& workspace) : RecipeDraft(recipe, workspace) {}

  SHARDMATH_DETAIL_NOINLINE void write() {
    recipe_.action_count = recipe_.range_count = recipe_.prefetch_count =
        recipe_.prefetches_per_call = 0;
    const CachePolicy& policy = workspace_.policy;
    recipe_.is_streamed = policy.streams != nullptr &&
                          (policy.streams_in_order || block_.sweeps_source) && list_ranges();
    if (!recipe_.is_streamed) recipe_.range_count = 0;
    recipe_.packs = block_.packs;
    const auto add_nibble_actions = program_.engine.add_nibble_actions;
    if (add_nibble_actions == nullptr || !add_nibble_actions(*this)) add_lines();
    recipe_.has_listed_lanes = false;
    recipe_.is_assembled = is_assembled();
    if (workspace_.most_prefetches > 0) PrefetchLister(*this).list();
  }

  SHARDMATH_DETAIL_NOINLINE void list_lanes(const Address* cursors) {
    Address* line = recipe_.lanes;
    for (std::size_t first = 0, end = 0; first < strips_.size();
         line += width_ / kLaneBytes * repeats_) {
      end = find_line(first);
      for (Address* start = line; first < end; start += output_bytes(first++) / kLaneBytes) {
        const End input = strip_end(first, &Loop::source_stride);
        const Address base = recipe_.columns[first] =
            cursors[input.cursor] - cursors[Cursors::source(0)];
        Loop loops[kBlockLoops];
        for (std::size_t i = 0; i < kBlockLoops; ++i)
          loops[i] = {recipe_.counts[i], input.strides[i], 0};
        const std::int64_t run_lanes = output_bytes(first) / kLaneBytes;
        Address* lanes = start;
        for_each_run({0, 0, 1, loops}, [&](std::int64_t offset, std::int64_t) {
          for (std::int64_t i = 0; i < run_lanes; ++i)
            lanes[i] = offset_by(base, offset + i * kLaneBytes);
          lanes += width_ / kLaneBytes;
        });
      }
    }
    recipe_.has_listed_lanes = true;
  }

 private:
  // Gives each range a seam of its own while there are enough. False if some range is too short to
  // be streamed, or does not lie on whole bytes.
  bool list_ranges() {
    if (band_.shares_bytes || copy_of(0).operation == Operation::kMoveBits) return false;
    const std::int64_t per_byte = block_.packs ? 8 : 1;
    for (std::size_t first = 0, end = 0; first < strips_.size(); first = end) {
      end = find_line(first);
      const Ranges ranges = target_ranges(first);
      if (ranges.size / per_byte < kLineBytes) return false;
      ranges.for_each([&](std::int64_t offset) {
        const std::size_t seam =
            block_.sweeps_source ? 0 : recipe_.range_count % workspace_.seam_count;
        recipe_.ranges[recipe_.range_count++] = {
            offset / per_byte, static_cast<std::int32_t>(ranges.size / per_byte),
            static_cast<std::uint16_t>(Cursors::target(first, band_)),
            static_cast<std::uint16_t>(seam)};
      });
    }
    return true;
  }

  void add_lines() {
    const bool uses_scratch = recipe_.is_streamed || block_.packs || block_.is_crowded;
    std::uint16_t ranges_done = 0;
    Address line = address_of(workspace_.assembled);
    for (std::size_t first = 0, end = 0; first < strips_.size();
         line = offset_by(line, width_ * repeats_)) {
      end = find_line(first);
      End output = dense_end(line, kTargetOrder, width_);
      for (; first < end; ++first) {
        if (!uses_scratch) output = strip_end(first, &Loop::target_stride);
        add_strip(first, output);
        if (uses_scratch) output.address = offset_by(output.address, output_bytes(first));
      }
      while (ranges_done < recipe_.range_count &&
             recipe_.ranges[ranges_done].cursor < Cursors::target(end, band_))
        ++ranges_done;
      if (end >= block_.transposed_strips && !block_.packs)
        recipe_.actions[recipe_.action_count - 1].range_end = ranges_done;
    }
    recipe_.actions[recipe_.action_count - 1].range_end = ranges_done;
    if (block_.is_crowded && !recipe_.is_streamed) add_move_from_scratch();
    SHARDMATH_DETAIL_DEBUG_ASSERT(!uses_scratch || line <= address_of(workspace_.assembled) +
                                                               workspace_.block_bytes);
    recipe_.packed_count = static_cast<std::int64_t>(line - address_of(workspace_.assembled));
  }

  void add_strip(std::size_t strip, const End& output) {
    const Copy& copy = copy_of(strip);
    const std::int64_t run_bytes = output_bytes(strip);
    End input = strip_end(strip, &Loop::source_stride);
    if (strip < block_.transposed_strips) return add_column(strip, input, output);
    if (copy.operation == Operation::kMoveBits) {
      add_action(Action::Kind::kMoveBits, strip, input, output, copy.target_run());
      return;
    }
    if (copy.source.element_stride > 0 && copy.operation != Operation::kMove) {
      if (copy.run_elements >= kLaneBytes || repeats_ == 1) {
        add_action(Action::Kind::kReadElements, strip, input, output, copy.run_elements);
        return;
      }
      input = read_in_source_order(strip, input);
    }
    Action& action = add_action(Action::Kind::kKernel, strip, input, output, run_bytes);
    action.kernel = can_overrun(strip, action.matrix)
                        ? program_.engine.kernels->find_overrun(run_bytes)
                        : program_.engine.find_move(run_bytes);
    if (block_.kernel == BlockKernel::kMoves || strips_.size() > 1) return;
    if (const Kernel transpose = find_transpose(action.matrix)) {
      action.kernel = transpose;
      list_columns(action.matrix.outer);
    }
  }

  // A run of an odd size takes two moves, or one if what follows it on both sides is the next run
  // or the next strip's, which is written afterwards.
  bool can_overrun(std::size_t strip, const Matrix& matrix) const {
    const std::int64_t run = matrix.run_bytes;
    if (copy_of(strip).operation != Operation::kMove || run >= 2 * kLaneBytes ||
        (run & (run - 1)) == 0 || matrix.inner.count < 8 || matrix.outer.count > 1) {
      return false;
    }
    const Strip next =
        strip + 1 < strips_.size() && output_bytes(strip + 1) >= run ? strips_[strip + 1] : Strip{};
    return (matrix.inner.source_stride == run || next.follows_in_source) &&
           (matrix.inner.target_stride == run || next.follows_in_target);
  }

  End read_in_source_order(std::size_t strip, const End& input) {
    const Copy& copy = copy_of(strip);
    const End converted =
        dense_end(address_of(workspace_.converted), block_.source_order, output_bytes(strip));
    const Ranges ranges(recipe_, loops_of(strip), &Loop::source_stride, block_.source_order,
                        copy.source_run());
    const std::int64_t count = ranges.size / copy.source.element_stride;
    Action& action = add_action(Action::Kind::kReadElements, strip, input, converted, count);
    loop_over(action, ranges, &Loop::source_stride,
              count * output_bytes(strip) / copy.run_elements);
    return converted;
  }

  void add_move_from_scratch() {
    const Ranges ranges = target_ranges(0);
    Action& action = add_action(Action::Kind::kKernel, 0, {0, address_of(workspace_.assembled), {}},
                                strip_end(0, &Loop::target_stride), ranges.size);
    action.kernel = program_.engine.find_move(ranges.size);
    loop_over(action, ranges, &Loop::target_stride, ranges.size);
  }

  Kernel find_transpose(const Matrix& matrix) const {
    const std::int64_t row_stride =
        interleaves() ? matrix.inner.target_stride : matrix.inner.source_stride;
    return program_.engine.kernels->find_transpose(
        interleaves(), matrix.run_bytes, matrix.outer.count, matrix.inner.count,
        row_stride == matrix.outer.count * matrix.run_bytes);
  }

  // As a whole tile of the source is, if its elements are not interleaved.
  bool is_assembled() const {
    if (!recipe_.is_streamed || strips_.size() > 1 || copy_of(0).operation != Operation::kMove)
      return false;
    const std::int64_t run_bytes = output_bytes(0);
    return Ranges(recipe_, loops_of(0), &Loop::source_stride, kTargetOrder, run_bytes).size ==
           run_bytes * repeats_;
  }

  // One action transposes all the strips that are its columns. It is added with the first.
  void add_column(std::size_t strip, const End& input, const End& output) {
    const End& column = interleaves() ? input : output;
    if (column.cursor == 0) recipe_.columns[strip] = column.address;
    if (strip > 0) return;
    Action& action = add_action(Action::Kind::kKernel, strip, input, output, output_bytes(strip));
    action.matrix.outer.count = block_.transposed_strips;
    action.column_cursor = static_cast<std::uint16_t>(column.cursor);
    (interleaves() ? action.source : action.target) = 0;
    (interleaves() ? action.source_cursor : action.target_cursor) = 0;
    action.kernel = find_transpose(action.matrix);
    if (action.kernel == nullptr)
      action.kernel = interleaves() ? transpose_by_cells<true> : transpose_by_cells<false>;
  }
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
