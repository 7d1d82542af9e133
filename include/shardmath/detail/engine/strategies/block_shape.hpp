// SPDX-License-Identifier: Apache-2.0
// Chooses a band's block, the order in which blocks are visited, and the kernel that copies them.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/engine/program/program.hpp"
#include "shardmath/detail/lowering/footprint.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// The first strip stands for all, since they have the same loop counts.
class BlockShaper {
 public:
  // `width_bytes` is what one run of each strip takes in scratch.
  BlockShaper(Program& program, Band& band, std::int64_t width_bytes, std::int64_t most_bytes)
      : program_(program),
        band_(band),
        block_(band.block),
        strips_(program.strips_of(band)),
        leader_(program.copy_of(strips_[0])),
        loops_(program.loops_to_reorder(leader_), leader_.loop_count),
        size_bytes_(width_bytes),
        most_bytes_(most_bytes) {
    for (std::size_t i = 0; i < loops_.size(); ++i) {
      counts_[i] = 1;
      std::size_t place = i;
      for (; place > 0 && source_step(by_source_[place - 1]) > source_step(i); --place) {
        by_source_[place] = by_source_[place - 1];
      }
      by_source_[place] = static_cast<std::uint8_t>(i);
    }
    bool is_source_side = true;
    bool is_target_side = true;
    for (const Strip& strip : strips_) {
      const Copy& copy = program.copy_of(strip);
      const bool is_first = &strip == strips_.begin();
      is_target_side = is_target_side && (is_first || strip.follows_in_target);
      is_source_side = is_source_side &&
                       (is_first || strip.follows_in_source || copy.source.element_stride == 0);
      if (is_source_side) source_width_ += copy.source_run();
      if (is_target_side) target_width_ += copy.target_run();
      if (!strip.follows_in_target) ++line_count_;
      is_elementwise_ = is_elementwise_ || is_elementwise(copy);
    }
  }

  // Returns what the band needs of the workspace.
  WorkspaceSize shape() {
    grow();
    const Range target = target_range();
    const std::size_t range_count = count_ranges();
    // Ranges that cannot be kept open are left, and the source is followed instead.
    const std::size_t along_source = source_range().cut_loop;
    block_.sweeps_source = range_count > kMaxSeams / 2 && strips_.size() <= target_strip_count() &&
                           along_source != kNone && along_source != target.cut_loop;
    if (block_.sweeps_source) lengthen_target_ranges(along_source, target.cut_loop);
    block_.has_open_ends = block_.sweeps_source || target.cut_loop == kNone;
    block_.has_open_source = !block_.sweeps_source && along_source != first_cut_loop();
    band_.shares_bytes = leader_.target.is_packed && !blocks_are_whole_bytes();
    put_block_loops_first(block_.sweeps_source ? along_source : kNone);
    choose_kernel();
    block_.is_crowded = revisits_rows() && line_count_ == 1 && !leader_.target.is_packed &&
                        crowds_the_cache(block_.kernel_order[0], &Loop::target_stride);
    choose_cached_step();
    const std::size_t columns = larger<std::size_t>(block_.transposed_strips,
                                                    to_size(block_.counts[block_.kernel_order[1]]));
    return {strips_.size(),
            strips_.size() - block_.transposed_strips + (block_.is_crowded ? 2 : 1),
            block_.sweeps_source ? 1 : smaller(range_count, kMaxSeams),
            size_bytes_,
            block_.kernel == BlockKernel::kMoves ? 0 : columns,
            0,
            block_.is_crowded};
  }

 private:
  static constexpr std::size_t kFewRanges = 16;
  static constexpr std::int64_t kMaxSweep = 16;
  static constexpr std::int64_t kMaxTileBytes = 4096;
  static constexpr std::size_t kNone = kMaxLoops;

  // The contiguous range in which the block starts, and the loop that would make it longer.
  struct Range {
    std::int64_t size_bytes;
    std::size_t cut_loop;
    std::size_t loop_count;
  };

  std::int64_t source_step(std::size_t loop) const {
    const std::int64_t step = magnitude(loops_[loop].source_stride);
    return step == 0 ? INT64_MAX : step;
  }

  std::size_t target_strip_count() const {
    std::size_t count = 1;
    while (count < strips_.size() && strips_[count].follows_in_target) ++count;
    return count;
  }

  std::size_t first_cut_loop() const {
    std::size_t loop = 0;
    while (loop < loops_.size() && counts_[loop] == loops_[loop].count) ++loop;
    return loop;
  }

  // Whether each range of each block starts and ends on a byte of the target.
  bool blocks_are_whole_bytes() const {
    std::int64_t bits = 0;
    for (std::size_t first = 0, end = 0; first < strips_.size(); first = end) {
      const Nest nest = program_.nest_of(program_.copy_of(strips_[first]));
      std::int64_t size = 0;
      do {
        size += program_.copy_of(strips_[end]).target_run();
      } while (++end < strips_.size() && strips_[end].follows_in_target);
      std::size_t loop = 0;
      for (bool is_cut = false;
           !is_cut && loop < loops_.size() && nest.loops[loop].target_stride == size; ++loop) {
        is_cut = counts_[loop] < loops_[loop].count;
        if (is_cut) bits |= size * counts_[loop];
        size *= loops_[loop].count;
      }
      for (bits |= nest.target_offset | size; loop < loops_.size(); ++loop)
        bits |= nest.loops[loop].target_stride;
    }
    return bits % 8 == 0;
  }

  // A gap within a cache line does not end a range of the source.
  SHARDMATH_DETAIL_NOINLINE Range source_range() const {
    const std::int64_t per_byte = leader_.source.is_packed ? 8 : 1;
    std::int64_t size = source_width_;
    for (std::size_t i = 0; i < loops_.size(); ++i) {
      const std::size_t loop = by_source_[i];
      if (source_step(loop) - size >= kLineBytes * per_byte) break;
      size += (counts_[loop] - 1) * source_step(loop);
      if (counts_[loop] < loops_[loop].count) return {size / per_byte, loop, i + 1};
    }
    return {size / per_byte, kNone, 0};
  }

  Range target_range() const {
    const std::int64_t per_byte = leader_.target.is_packed ? 8 : 1;
    std::int64_t size = target_width_;
    std::size_t loop = 0;
    for (; loop < loops_.size() && loops_[loop].target_stride == size; ++loop) {
      size *= counts_[loop];
      if (counts_[loop] < loops_[loop].count) return {size / per_byte, loop, loop + 1};
    }
    return {size / per_byte, kNone, loop};
  }

  // Whether the loop's turns make up a short range of the target, which the next loop carries on.
  bool ends_a_tile(std::size_t loop) const {
    if (loop == kNone || loop + 1 == loops_.size()) return false;
    const std::int64_t size = advanced(0, loops_[loop].count, loops_[loop].target_stride);
    return size == loops_[loop + 1].target_stride &&
           size / (leader_.target.is_packed ? 8 : 1) <= kMaxTileBytes;
  }

  // With a whole tile, a block has all the rows of a turn, and the panel's next band carries them
  // on.
  void take_a_source_tile() {
    const std::int64_t tile_bytes =
        source_step(by_source_[loops_.size() - 2]) / (leader_.source.is_packed ? 8 : 1);
    if (tile_bytes > kMaxTileBytes) return;
    for (Range source = source_range();
         source.size_bytes < tile_bytes && double_count(source.cut_loop);) {
      source = source_range();
    }
  }

  SHARDMATH_DETAIL_NOINLINE bool double_count(std::size_t loop) {
    if (loop == kNone || counts_[loop] == loops_[loop].count) return false;
    // In a panel, a block lies within one turn.
    if (band_.is_in_panel() && loop + 1 == loops_.size()) return false;
    const std::int64_t count = smaller(2 * counts_[loop], loops_[loop].count);
    const std::int64_t size_bytes =
        count == 2 * counts_[loop] ? 2 * size_bytes_ : size_bytes_ / counts_[loop] * count;
    if (size_bytes > most_bytes_) return false;
    if (counts_[loop] == 1) {
      if (block_.loop_count == kBlockLoops) return false;
      ++block_.loop_count;
    }
    counts_[loop] = count;
    size_bytes_ = size_bytes;
    return true;
  }

  // Lengthens the shorter of the two ranges until both will do, and then fills the block.
  void grow() {
    const Tuning& tuning = program_.engine.tuning;
    if (band_.is_in_panel()) take_a_source_tile();
    for (;;) {
      const Range source = source_range();
      const Range target = target_range();
      const std::size_t for_source =
          source.size_bytes < tuning.source_range_bytes ? source.cut_loop : kNone;
      const std::size_t for_target =
          target.size_bytes < tuning.target_range_bytes / (count_ranges() > kFewRanges ? 2 : 1)
              ? target.cut_loop
              : kNone;
      const bool is_source_first = source.size_bytes < target.size_bytes;
      if (!double_count(is_source_first ? for_source : for_target) &&
          !double_count(is_source_first ? for_target : for_source)) {
        break;
      }
    }
    // A tile that is whole joins the next, and the block is then one range of the target.
    if (const std::size_t loop = target_range().cut_loop; ends_a_tile(loop)) {
      while (double_count(loop)) {
      }
    }
    // Blocks follow the target. Where that leaves the source, its ranges should be longer still.
    for (Range source = source_range();
         source.size_bytes < tuning.block_bytes && source.cut_loop != first_cut_loop() &&
         count_ranges() <= kFewRanges / 2 && double_count(source.cut_loop);) {
      source = source_range();
    }
    // A short loop that is cut would make a short sweep.
    for (std::size_t loop = 0; loop + 1 < loops_.size(); ++loop) {
      if (loops_[loop].count > most_bytes_ / size_bytes_ * counts_[loop] ||
          loops_[loop].count > kMaxSweep)
        break;
      while (double_count(loop)) {
      }
    }
    for (std::size_t loop = 0; loop < loops_.size(); ++loop) {
      while (size_bytes_ < tuning.block_bytes && double_count(loop)) {
      }
    }
  }

  // For a block that sweeps the source, whose every range of the target lies in another page. It
  // gives up length in the source, down to a cache line.
  void lengthen_target_ranges(std::size_t along_source, std::size_t along_target) {
    if (along_target == kNone || counts_[along_target] == 1 ||
        !program_.engine.is_large(program_.size_bytes))
      return;
    // More rows at one place in their pages would push each other out of the second cache.
    const std::int64_t most_rows = loops_[along_target].source_stride % kPageBytes == 0 ? 128 : 256;
    while (target_range().size_bytes < program_.engine.tuning.swept_range_bytes &&
           source_range().size_bytes >= 2 * kLineBytes && counts_[along_source] % 4 == 0 &&
           2 * counts_[along_target] <= smaller(most_rows, loops_[along_target].count - 1)) {
      counts_[along_source] /= 2;
      counts_[along_target] *= 2;
    }
  }

  // Of the block, in the target.
  std::size_t count_ranges() const {
    std::size_t count = line_count_;
    for (std::size_t i = target_range().loop_count; i < loops_.size(); ++i)
      count *= to_size(counts_[i]);
    return count;
  }

  // Also lists the sweeps: `first_sweep`, if any, and then the rest in the target's order.
  void put_block_loops_first(std::size_t first_sweep) {
    std::uint8_t place_of[kMaxLoops];
    std::uint8_t inner = 0;
    std::uint8_t outer = block_.loop_count;
    for (std::size_t i = 0; i < loops_.size(); ++i) {
      place_of[i] = counts_[i] > 1 ? inner++ : outer++;
      if (counts_[i] > 1) block_.counts[place_of[i]] = static_cast<std::int32_t>(counts_[i]);
    }
    inner = 0;
    for (std::size_t i = 0; i < loops_.size(); ++i) {
      if (counts_[by_source_[i]] > 1) block_.source_order[inner++] = place_of[by_source_[i]];
    }

    block_.first_sweep = static_cast<std::uint32_t>(program_.sweeps.size());
    const auto add_sweep = [&](std::size_t i) {
      program_.sweeps.push_back({loops_[i].count, counts_[i], place_of[i]});
      ++block_.sweep_count;
    };
    if (first_sweep != kNone) add_sweep(first_sweep);
    for (std::size_t i = 0; i < loops_.size(); ++i) {
      if (i != first_sweep && counts_[i] < loops_[i].count) add_sweep(i);
    }

    for (std::size_t i = 0; i < loops_.size(); ++i) {
      for (std::size_t at = i; counts_[i] > 1 && at > place_of[i]; --at) {
        for (const Strip& strip : strips_) {
          Loop* const loops = program_.loops_to_reorder(program_.copy_of(strip));
          const Loop moved = loops[at];
          loops[at] = loops[at - 1];
          loops[at - 1] = moved;
        }
      }
    }
  }

  // A transpose takes `rows` and `columns`. Moves take the target's fastest loop, unless it is
  // short and a longer one leaves the source in the cache.
  void choose_kernel() {
    block_.kernel = BlockKernel::kMoves;
    if (block_.loop_count == 0) return;
    const std::int32_t* const counts = block_.counts;
    std::uint8_t* const order = block_.kernel_order;
    const auto put_at = [&](std::size_t place, std::uint8_t loop) {
      std::size_t from = place;
      while (order[from] != loop) ++from;
      for (; from > place; --from) order[from] = order[from - 1];
      order[place] = loop;
    };
    if (strips_.size() > 1) {
      if (block_.loop_count == 1 && transposes_strips()) return;
    } else if (const std::uint8_t along_source = block_.source_order[0];
               along_source != 0 && loops_[0].target_stride == leader_.target_run() &&
               loops_[along_source].source_stride == leader_.source_run()) {
      const std::int64_t cell =
          leader_.run_elements * (block_.packs ? 1 : leader_.target.element_stride);
      const bool has_dense_target =
          loops_[along_source].target_stride == loops_[0].target_stride * counts[0];
      const bool has_dense_source =
          loops_[0].source_stride == loops_[along_source].source_stride * counts[along_source];
      if (can_transpose(cell, counts[0], counts[along_source], has_dense_target)) {
        block_.kernel = BlockKernel::kInterleave;
        put_at(0, along_source);
        return;
      }
      if (can_transpose(cell, counts[along_source], counts[0], has_dense_source)) {
        block_.kernel = BlockKernel::kDeinterleave;
        put_at(1, along_source);
        return;
      }
    }
    constexpr std::int32_t kLongLoop = 8;
    for (std::size_t place = 0; place < 2; ++place) {
      std::uint8_t best = order[place];
      for (std::size_t i = place; i < kBlockLoops && counts[best] < kLongLoop; ++i) {
        if (counts[order[i]] > counts[best] &&
            (place > 0 || !crowds_the_cache(order[i], &Loop::source_stride)))
          best = order[i];
      }
      put_at(place, best);
    }
  }

  // An interleave comes back to each row of the target for every few columns.
  bool revisits_rows() const {
    return block_.kernel == BlockKernel::kInterleave &&
           size_bytes_ > kLineBytes * block_.counts[block_.kernel_order[0]];
  }

  // Lines that lie a multiple of 4 KiB apart compete for one set of the first-level cache.
  bool crowds_the_cache(std::size_t loop, std::int64_t Loop::*side) const {
    constexpr std::int64_t kSets = 64;
    constexpr std::uint8_t kWays = 8;
    const std::int64_t stride = magnitude(loops_[loop].*side);
    if (stride <= kLineBytes) return false;
    std::uint8_t lines[kSets] = {};
    for (std::int64_t turn = 0; turn < block_.counts[loop]; ++turn) {
      if (++lines[turn * stride / kLineBytes % kSets] == kWays) return true;
    }
    return false;
  }

  void choose_cached_step() {
    if (block_.sweep_count == 0) return;
    const Sweep& sweep = program_.sweeps[block_.first_sweep];
    const bool is_columns =
        block_.kernel != BlockKernel::kMoves && sweep.loop == block_.kernel_order[1];
    const bool can_grow =
        sweep.loop < block_.loop_count && !is_columns && !is_elementwise_ && !block_.is_crowded;
    const std::int64_t grown_bytes = (revisits_rows() ? 1 : 2) * kMaxBlockBytes;
    block_.cached_step =
        sweep.step * (can_grow ? larger<std::int64_t>(grown_bytes / size_bytes_, 1) : 1);
  }

  bool can_transpose(std::int64_t cell_bytes, std::int64_t columns, std::int64_t rows,
                     bool has_dense_rows) const {
    return program_.engine.kernels->find_transpose(true, cell_bytes, columns, rows,
                                                   has_dense_rows) != nullptr;
  }

  // The columns are like strips, side by side in one buffer and each contiguous in its own.
  bool transposes_strips() {
    const bool joins = strips_[1].follows_in_target;
    const std::int64_t cell = leader_.run_elements;
    std::size_t count = 0;
    for (; count < strips_.size(); ++count) {
      const Strip& strip = strips_[count];
      const Copy& copy = program_.copy_of(strip);
      const Loop& rows = program_.loops_of(copy)[0];
      const bool is_beside =
          joins ? strip.follows_in_target : strip.follows_in_source && !strip.follows_in_target;
      const bool is_padded =
          !joins && count + 1 < strips_.size() && strips_[count + 1].follows_in_target;
      if (is_padded || copy.operation != Operation::kMove || copy.run_elements != cell ||
          (joins ? rows.source_stride : rows.target_stride) != cell || (count > 0 && !is_beside)) {
        break;
      }
    }
    const std::int64_t row_stride = joins ? loops_[0].target_stride : loops_[0].source_stride;
    if (!can_transpose(cell, to_int64(count), block_.counts[0],
                       row_stride == to_int64(count) * cell)) {
      return false;
    }
    block_.kernel = joins ? BlockKernel::kInterleave : BlockKernel::kDeinterleave;
    block_.transposed_strips = static_cast<std::uint8_t>(count);
    return true;
  }

  Program& program_;
  Band& band_;
  BlockPlan& block_;
  Span<Strip> strips_;
  const Copy& leader_;
  Span<Loop> loops_;
  std::int64_t size_bytes_;
  std::int64_t most_bytes_;
  // Of the runs that lie side by side with the leader's, in units.
  std::int64_t source_width_ = 0;
  std::int64_t target_width_ = 0;
  std::size_t line_count_ = 0;  // of strips that lie side by side in the target
  bool is_elementwise_ = false;
  std::int64_t counts_[kMaxLoops];
  std::uint8_t by_source_[kMaxLoops];
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
