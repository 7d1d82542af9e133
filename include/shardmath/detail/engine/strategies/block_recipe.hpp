// SPDX-License-Identifier: Apache-2.0
// Works out how to copy a block, once for all the blocks of its shape.
//
// A block that is streamed, packed or crowded (see BlockPlan) is first put together in scratch, in
// the target's order, and then written out range by range. Any other goes straight to the target.
// Elements that change on the way are read into a second scratch, in the source's order, where runs
// are long. From there on they are moved like any others:
//
//   source --unpack, convert--> scratch --move or transpose--> scratch --pack, stream--> target
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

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

class RecipeWriter {
 public:
  // The recipe has its program, band and counts.
  RecipeWriter(Recipe& recipe, const Workspace& workspace)
      : recipe_(recipe),
        workspace_(workspace),
        program_(*recipe.program),
        band_(*recipe.band),
        block_(band_.block),
        strips_(program_.strips_of(band_)),
        repeats_(recipe.counts[0] * recipe.counts[1] * recipe.counts[2] * recipe.counts[3]) {}

  SHARDMATH_DETAIL_NOINLINE void write() {
    recipe_.action_count = recipe_.range_count = recipe_.prefetch_count =
        recipe_.prefetches_per_call = 0;
    const CachePolicy& policy = workspace_.policy;
    recipe_.is_streamed = policy.streams != nullptr &&
                          (policy.streams_in_order || block_.sweeps_source) && list_ranges();
    if (!recipe_.is_streamed) recipe_.range_count = 0;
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
    recipe_.has_listed_lanes = false;
    recipe_.packed_count = static_cast<std::int64_t>(line - address_of(workspace_.assembled));
    if (workspace_.most_prefetches > 0) list_prefetches();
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
    const Kernels& kernels = *program_.engine.kernels;
    action.kernel =
        (can_overrun(strip, action.matrix) ? kernels.find_overrun : kernels.find_move)(run_bytes);
    if (block_.kernel == BlockKernel::kMoves || strips_.size() > 1) return;
    const Loop& across = action.matrix.outer;
    if (const Kernel transpose = find_transpose(action.matrix)) {
      action.kernel = transpose;
      for (std::int64_t i = 0; i < across.count; ++i) {
        recipe_.columns[i] =
            offset_by(0, i * (interleaves() ? across.source_stride : across.target_stride));
      }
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
    action.kernel = program_.engine.kernels->find_move(ranges.size);
    loop_over(action, ranges, &Loop::target_stride, ranges.size);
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

  Kernel find_transpose(const Matrix& matrix) const {
    const std::int64_t row_stride =
        interleaves() ? matrix.inner.target_stride : matrix.inner.source_stride;
    return program_.engine.kernels->find_transpose(
        interleaves(), matrix.run_bytes, matrix.outer.count, matrix.inner.count,
        row_stride == matrix.outer.count * matrix.run_bytes);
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

  void add_prefetch(std::size_t cursor, std::int64_t offset_bytes) {
    if (recipe_.prefetch_count == workspace_.most_prefetches) return;
    recipe_.prefetches[recipe_.prefetch_count++] = BlockPrefetches::entry(cursor, offset_bytes);
  }

  // Lanes are read in the target's order, and so from all the ranges at once. A block in scratch is
  // read range by range, which suits memory better.
  std::int64_t turn_bytes() const { return block_.has_lanes ? kLineBytes : 4 * kLineBytes; }

  // Adds the line that each range reaches `at` bytes in. Where a range carries on from the last
  // block's, its first line has been fetched already.
  void add_prefetches(std::size_t cursor, const Ranges& ranges, bool is_packed, bool is_open,
                      std::int64_t at) {
    const int shift = is_packed ? 3 : 0;
    const std::int64_t size = larger<std::int64_t>(ranges.size >> shift, 1);
    const std::int64_t end = smaller(size, at + turn_bytes());
    ranges.for_each([&](std::int64_t offset) {
      if (is_open && at == 0) add_prefetch(cursor, offset >> shift);
      for (std::int64_t line = at; line < end; line += kLineBytes)
        add_prefetch(cursor, (offset >> shift) + smaller(line + kLineBytes, size) - 1);
    });
  }

  // The lines of the source, in about the order in which they are needed. Also those of the target
  // that get ordinary stores, as a store that misses holds up all that follow.
  void add_prefetches_at(std::int64_t at) {
    for (std::size_t first = 0, end = 0; first < strips_.size(); first = end) {
      const Copy& copy = copy_of(first);
      std::int64_t width = copy.source_run();
      for (++end; end < strips_.size() &&
                  (strips_[end].follows_in_source || copy_of(end).source.element_stride == 0);
           ++end) {
        width += copy_of(end).source_run();
      }
      if (copy.source.element_stride == 0) continue;
      add_prefetches(
          Cursors::source(first),
          {recipe_, loops_of(first), &Loop::source_stride, block_.source_order, width, kLineBytes},
          copy.source.is_packed, block_.has_open_source, at);
    }
    for (std::size_t first = 0, end = 0; !recipe_.is_streamed && first < strips_.size();
         first = end) {
      end = find_line(first);
      add_prefetches(Cursors::target(first, band_), target_ranges(first),
                     copy_of(first).target.is_packed, block_.has_open_ends, at);
    }
  }

  void list_prefetches() {
    std::size_t before = SIZE_MAX;
    for (std::int64_t at = 0; before != recipe_.prefetch_count; at += turn_bytes()) {
      before = recipe_.prefetch_count;
      add_prefetches_at(at);
    }
    const std::size_t count = recipe_.prefetch_count;
    std::int64_t calls = 0;
    for (const Action& action : Span<Action>(recipe_.actions, recipe_.action_count)) {
      calls += action.third.count * action.fourth.count *
               (action.kind == Action::Kind::kKernel ? 1 : action.matrix.outer.count);
    }
    // Each line that is streamed takes one prefetch. The rest, and at least a quarter, keep memory
    // busy meanwhile.
    std::int64_t left = to_int64(count);
    for (const TargetRange& range : Span<TargetRange>(recipe_.ranges, recipe_.range_count))
      left -= range.size_bytes / kLineBytes;
    recipe_.prefetches_per_call = to_size(recipe_.is_streamed ? larger(left, to_int64(count) / 4) /
                                                                    larger<std::int64_t>(calls, 4)
                                                              : ceil_div(left, calls));
    for (std::size_t i = 0; recipe_.is_streamed && i < recipe_.range_count; ++i) {
      const TargetRange& range = recipe_.ranges[i];
      add_prefetch(range.cursor, range.offset);
      add_prefetch(range.cursor, range.offset + range.size_bytes - 1);
    }
    recipe_.prefetch_count_with_ends = recipe_.prefetch_count;
    recipe_.prefetch_count = count;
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
