// SPDX-License-Identifier: Apache-2.0
// Lists the cache lines that a block needs, which are prefetched while the one before it is copied.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/engine/strategies/block_draft.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

class PrefetchLister : RecipeDraft {
 public:
  // The recipe has its actions and its ranges.
  explicit PrefetchLister(const RecipeDraft& draft) : RecipeDraft(draft) {}

  void list() {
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

 private:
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
    if (recipe_.is_streamed) return;
    for (std::size_t first = 0, end = 0; first < strips_.size(); first = end) {
      end = find_line(first);
      add_prefetches(Cursors::target(first, band_), target_ranges(first),
                     copy_of(first).target.is_packed, block_.has_open_ends, at);
    }
  }
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
