// SPDX-License-Identifier: Apache-2.0
// The strategy for runs of a few KiB or more: copy them one after another, across the band's rows.
//
//   a0 b0 c0 a1 b1 c1 ...      for three column shards a, b and c
//
// Each run is already long on both sides, so what is left to gain is at its ends. In a run that
// streams, each is copied only once the next is known, whichever band, page or tensor that belongs
// to. Its start is then prefetched in time, and a line that two runs share is streamed whole.
//
// Where prefetches are spread, a move waits for the next eight, and prefetches an eighth of each.
// A scatter then gives each shard eight rows in turn, so that those lie far apart. That is 1.2
// times as fast on Zen 1.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/engine/program/binding.hpp"
#include "shardmath/detail/engine/strategies/long_run_copy.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// The runs that wait to be copied, in their order.
class LongRunQueue {
 public:
  explicit LongRunQueue(const Workspace& workspace) : workspace_(workspace) {}

  // Fill this in, and then call push(). Copying a LongRun would wait for every streaming store.
  LongRun& next() { return runs_[pushed_count_ % kCapacity]; }

  void push() {
    const LongRun& run = runs_[pushed_count_++ % kCapacity];
    if (run.copy->target.is_packed) prefetch_packed_ends(run);
    bool may_pile_up = workspace_.policy.spreads_prefetches && run.source == nullptr;
    if (takes_a_place(*run.copy, run.count)) {
      // All places are prefetched at one pace, which suits only moves of about one size.
      may_pile_up =
          2 * larger(run.count, last_move_bytes_) < 3 * smaller(run.count, last_move_bytes_);
      last_move_bytes_ = run.count;
      places_[placed_count_++ % kPlaceCount] = run.source_at(0) - spread_.done_bytes();
      ++waiting_move_count_;
    }
    const std::size_t most_waiting = may_pile_up ? kCapacity - 1 : 1;
    while (pushed_count_ - copied_count_ > most_waiting || waiting_move_count_ > kPlaceCount)
      copy_oldest();
  }

  void finish() {
    while (copied_count_ < pushed_count_) copy_oldest();
  }

  // The places of shorter moves would lie too close to gain.
  bool takes_a_place(const Copy& copy, std::int64_t count) const {
    return workspace_.policy.spreads_prefetches && copy.operation == Operation::kMove &&
           count >= SpreadPrefetches::kPlaceBytes / 2;
  }

 private:
  static constexpr std::size_t kPlaceCount = SpreadPrefetches::kPlaceCount;
  static constexpr std::size_t kCapacity = 4 * kPlaceCount;  // with the fills between the moves

  // Those bytes are merged into the target, and a store that misses holds up the rest.
  void prefetch_packed_ends(const LongRun& run) const {
    const std::int64_t end_bit = run.target_offset + run.count * run.copy->target.element_stride;
    prefetch(offset_by(address_of(run.target), run.target_offset >> 3), workspace_.policy.prefetch);
    prefetch(offset_by(address_of(run.target), end_bit >> 3), workspace_.policy.prefetch);
  }

  SHARDMATH_DETAIL_NOINLINE void copy_oldest() {
    const LongRun& run = runs_[copied_count_++ % kCapacity];
    if (takes_a_place(*run.copy, run.count) && --waiting_move_count_ == kPlaceCount) {
      return workspace_.policy.streams->stream_spread_run(
          workspace_.seams[run.seam], run.target + run.target_offset,
          run.source + run.source_offset, run.count, spread_);
    }
    copy_long_run(run, copied_count_ < pushed_count_ ? runs_[copied_count_ % kCapacity] : run,
                  workspace_);
  }

  const Workspace& workspace_;
  LongRun runs_[kCapacity];
  std::size_t pushed_count_ = 0;
  std::size_t copied_count_ = 0;
  // The rest is about the moves that take a place.
  Address places_[kPlaceCount];
  SpreadPrefetches spread_{places_, 0};
  std::size_t placed_count_ = 0;
  std::size_t waiting_move_count_ = 0;
  std::int64_t last_move_bytes_ = 0;
};

class LongRunner {
 public:
  explicit LongRunner(const Workspace& workspace) : workspace_(workspace), queue_(workspace) {}

  // Threads share the elements, counted along each row and then down.
  SHARDMATH_DETAIL_NOINLINE void run(const Program& program, const Band& band,
                                     const Binding& binding, Share share) {
    const Span<Strip> strips = program.strips_of(band);
    const Nest leader = program.nest_of(program.copy_of(strips[0]));
    std::int64_t width = 0;
    for (const Strip& strip : strips) width += program.copy_of(strip).run_elements;
    share = share.of_items(width * leader.run_count());
    const std::size_t loop_count = leader.loops.size();
    const bool takes_groups =
        loop_count > 0 && queue_.takes_a_place(program.copy_of(strips[0]), leader.run_elements);
    std::int64_t index[kMaxLoops];
    index[0] = 0;
    std::int64_t row = share.begin == 0 ? 0 : share.begin / width;
    std::int64_t at = row * width;
    for (std::size_t i = 0; i < loop_count; ++i) {
      index[i] = row == 0 ? 0 : row % leader.loops[i].count;
      if (row > 0) row /= leader.loops[i].count;
    }
    while (at < share.end) {
      const bool is_group = takes_groups && at >= share.begin &&
                            share.end - at >= kGroupRows * width &&
                            index[0] + kGroupRows <= leader.loops[0].count;
      const std::int64_t row_count = is_group ? kGroupRows : 1;
      take_rows({program, binding, index}, strips, row_count, share.begin - at, share.end - at);
      at += row_count * width;
      index[0] += row_count - 1;
      for (std::size_t i = 0; i < loop_count && ++index[i] == leader.loops[i].count; ++i)
        index[i] = 0;
    }
  }

  void finish() { queue_.finish(); }

 private:
  static constexpr std::int64_t kGroupRows = SpreadPrefetches::kPlaceCount;

  struct FirstRow {
    const Program& program;
    const Binding& binding;
    const std::int64_t* index;  // of each loop
  };

  // Each line of the target takes the rows in turn, and of each the elements from `begin` to `end`.
  void take_rows(const FirstRow& first_row, Span<Strip> strips, std::int64_t row_count,
                 std::int64_t begin, std::int64_t end) {
    std::int64_t line_at = 0;
    for (std::size_t first = 0, seam = 0; first < strips.size(); ++seam) {
      std::size_t strip = first;
      std::int64_t at = line_at;
      for (std::int64_t row = 0; row < row_count; ++row) {
        strip = first;
        at = line_at;
        do {
          const Copy& copy = first_row.program.copy_of(strips[strip]);
          take_run(first_row, copy, row, begin - at, end - at, seam);
          at += copy.run_elements;
        } while (++strip < strips.size() && strips[strip].follows_in_target);
      }
      first = strip;
      line_at = at;
    }
  }

  void take_run(const FirstRow& first_row, const Copy& copy, std::int64_t row, std::int64_t begin,
                std::int64_t end, std::size_t seam) {
    const Program& program = first_row.program;
    // Shares meet where packed elements fill whole bytes.
    const auto within = [&](std::int64_t edge) {
      return edge >= copy.run_elements ? copy.run_elements : larger<std::int64_t>(edge, 0) & ~7;
    };
    const std::int64_t first = within(begin);
    const std::int64_t count = within(end) - first;
    if (count == 0) return;
    std::int64_t from = copy.source.offset + first * copy.source.element_stride;
    std::int64_t to = copy.target.offset + first * copy.target.element_stride;
    for (std::size_t i = 0; i < copy.loop_count; ++i) {
      const std::int64_t turn = first_row.index[i] + (i == 0 ? row : 0);
      from += turn * program.loops_of(copy)[i].source_stride;
      to += turn * program.loops_of(copy)[i].target_stride;
    }
    const std::byte* const source =
        copy.source.element_stride > 0 ? first_row.binding.source(copy.source.buffer) : nullptr;
    std::byte* const target = first_row.binding.target(copy.target.buffer);
    if (workspace_.policy.streams == nullptr && copy.operation == Operation::kMove) {
      return program.engine.find_move(count)({count, {1, 0, 0}, {1, 0, 0}},
                                             address_of(source + from), address_of(target + to),
                                             nullptr);
    }
    const std::int64_t part = part_elements(copy, count);
    for (std::int64_t done = 0; done < count; done += part) {
      // Only a move has several parts, and its units are its elements.
      queue_.next() = {
          &program, &copy, source, target, from + done, to + done, smaller(part, count - done),
          seam};
      queue_.push();
    }
  }

  // A move that would fill several places is cut into equal parts.
  std::int64_t part_elements(const Copy& copy, std::int64_t count) const {
    const std::int64_t part_count =
        queue_.takes_a_place(copy, count) ? count / SpreadPrefetches::kPlaceBytes : 1;
    return part_count > 1 ? ceil_div(count, part_count) : count;
  }

  const Workspace& workspace_;
  LongRunQueue queue_;
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
