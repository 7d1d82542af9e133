// SPDX-License-Identifier: Apache-2.0
// The strategy for runs of a few KiB or more: copy them one after another, across the band's rows.
//
//   a0 b0 c0 a1 b1 c1 ...      for three column shards a, b and c
//
// Each run is already long on both sides, so what is left to gain is at its ends. In a run that
// streams, each is copied only once the next is known, whichever band, page or tensor that belongs
// to. Its start is then prefetched in time, and a line that two runs share is streamed whole.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/engine/program/binding.hpp"
#include "shardmath/detail/engine/program/elements.hpp"
#include "shardmath/detail/engine/program/workspace.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// An elementwise run goes through scratch in slices of this size.
inline constexpr std::int64_t kSliceBytes = 1 << 10;

class LongRunner {
 public:
  explicit LongRunner(const Workspace& workspace) : workspace_(workspace) { runs_[0].count = 0; }

  // Threads share the elements, counted along each row and then down.
  SHARDMATH_DETAIL_NOINLINE void run(const Program& program, const Band& band,
                                     const Binding& binding, Share share) {
    const Span<Strip> strips = program.strips_of(band);
    const Nest leader = program.nest_of(program.copy_of(strips[0]));
    std::int64_t width = 0;
    for (const Strip& strip : strips) width += program.copy_of(strip).run_elements;
    share = share.of_items(width * leader.run_count());
    const std::size_t loop_count = leader.loops.size();
    std::int64_t index[kMaxLoops];
    std::int64_t row = share.begin == 0 ? 0 : share.begin / width;
    std::int64_t at = row * width;
    for (std::size_t i = 0; i < loop_count; ++i) {
      index[i] = row == 0 ? 0 : row % leader.loops[i].count;
      if (row > 0) row /= leader.loops[i].count;
    }
    while (at < share.end) {
      std::size_t seam = 0;
      for (const Strip& strip : strips) {
        const Copy& copy = program.copy_of(strip);
        // Shares meet where packed elements fill whole bytes.
        const auto within = [&](std::int64_t edge) {
          return edge - at >= copy.run_elements ? copy.run_elements
                                                : larger<std::int64_t>(edge - at, 0) & ~7;
        };
        const std::int64_t first = within(share.begin);
        const std::int64_t count = within(share.end) - first;
        std::int64_t from = copy.source.offset + first * copy.source.element_stride;
        std::int64_t to = copy.target.offset + first * copy.target.element_stride;
        for (std::size_t i = 0; i < loop_count; ++i) {
          from += index[i] * program.loops_of(copy)[i].source_stride;
          to += index[i] * program.loops_of(copy)[i].target_stride;
        }
        if (!strip.follows_in_target && &strip != strips.begin()) ++seam;
        at += copy.run_elements;
        if (count == 0) continue;
        const std::byte* const source =
            copy.source.element_stride > 0 ? binding.source(copy.source.buffer) : nullptr;
        std::byte* const target = binding.target(copy.target.buffer);
        if (workspace_.policy.streams == nullptr && copy.operation == Operation::kMove) {
          program.engine.kernels->find_move(count)({count, {1, 0, 0}, {1, 0, 0}},
                                                   address_of(source + from),
                                                   address_of(target + to), nullptr);
        } else {
          runs_[turn_ ^ 1] = {&program, &copy, source, target, from, to, count, seam};
          take_next();
        }
      }
      for (std::size_t i = 0; i < loop_count && ++index[i] == leader.loops[i].count; ++i)
        index[i] = 0;
    }
  }

  void finish() {
    if (waiting().count > 0) copy(0, 0);
  }

 private:
  struct Run {
    const Program* program;
    const Copy* copy;
    const std::byte* source;
    std::byte* target;
    std::int64_t source_offset;  // in units
    std::int64_t target_offset;
    std::int64_t count;
    std::size_t seam;

    Address source_at(std::int64_t element) const {
      const std::int64_t offset = source_offset + element * copy->source.element_stride;
      return offset_by(address_of(source), copy->source.is_packed ? offset >> 3 : offset);
    }
  };

  void take_next() {
    const Run& next = runs_[turn_ ^ 1];
    // Its first and last bytes are merged into the target, and a store that misses holds up the
    // rest.
    if (next.copy->target.is_packed) {
      const Address start = address_of(next.target);
      prefetch(offset_by(start, next.target_offset >> 3), workspace_.policy.prefetch);
      prefetch(offset_by(start,
                         (next.target_offset + next.count * next.copy->target.element_stride) >> 3),
               workspace_.policy.prefetch);
    }
    // A fill has no source to prefetch.
    if (waiting().count > 0) {
      copy(next.source != nullptr ? next.source_at(0) : waiting().source_at(waiting().count),
           offset_by(address_of(next.target), next.target_offset));
    }
    turn_ ^= 1;
  }

  const Run& waiting() const { return runs_[turn_]; }

  SHARDMATH_DETAIL_NOINLINE void copy(Address next_source, Address next_target) const {
    const Run& run = waiting();
    const Copy& copy = *run.copy;
    const CachePolicy& policy = workspace_.policy;
    constexpr std::int64_t kManyPagesBytes = 64 << 10;
    const Tuning& tuning = run.program->engine.tuning;
    const bool is_contiguous =
        copy.operation == Operation::kMove &&
        (run.count >= kManyPagesBytes || next_source == run.source_at(run.count));
    // No further than the next run is likely to reach.
    const std::int64_t ahead_bytes =
        smaller(is_contiguous ? tuning.contiguous_ahead_bytes : tuning.ahead_bytes, run.count);
    RunPrefetches prefetches{offset_by(run.source_at(0), ahead_bytes),
                             offset_by(run.source_at(run.count), kLineBytes - 1), next_source,
                             kLineBytes, run.source != nullptr ? policy.prefetch : Prefetch::kNone};
    if (copy.operation != Operation::kMove) return copy_elements(prefetches);
    std::byte* const target = run.target + run.target_offset;
    const std::byte* const source = run.source + run.source_offset;
    if (policy.streams_in_order) {
      return policy.streams->stream_run(workspace_.seams[run.seam], target, source, run.count,
                                        prefetches);
    }
    const RunPrefetches target_prefetches{offset_by(address_of(target), ahead_bytes),
                                          offset_by(address_of(target), run.count + kLineBytes - 1),
                                          next_target, kLineBytes, policy.prefetch};
    policy.streams->move_prefetched(target, source, run.count, prefetches, target_prefetches);
  }

  void copy_elements(RunPrefetches& prefetches) const {
    const Run& run = waiting();
    const Copy& copy = *run.copy;
    const std::int64_t slot_size = copy.target.element_stride;
    if (workspace_.policy.streams == nullptr || run.source == nullptr)
      return copy_slices(prefetches);
    prefetches.step_bytes = kLineBytes * copy.source.element_stride *
                            (copy.target.is_packed ? 8 : 1) /
                            (slot_size * (copy.source.is_packed ? 8 : 1));
    // A slice may read twice its size at once.
    prefetches.at = offset_by(run.source_at(0),
                              larger(run.program->engine.tuning.ahead_bytes, 2 * kSliceBytes));
    if (copy.operation != Operation::kConvert || run.program->list.converter.stream == nullptr)
      return copy_slices(prefetches);
    stream_converted(prefetches);
  }

  // From registers, but for a line or two at each end, which go through the run's seam.
  void stream_converted(RunPrefetches& prefetches) const {
    const Run& run = waiting();
    const std::int64_t source_bytes = run.copy->source.element_stride;
    const std::int64_t target_bytes = run.copy->target.element_stride;
    std::byte* const target = run.target + run.target_offset;
    const std::int64_t line = kLineBytes / target_bytes;  // in elements
    if (offset_in_line(target) % target_bytes != 0 || run.count < 4 * line)
      return copy_slices(prefetches);
    std::int64_t first = 2 * line - offset_in_line(target) / target_bytes;
    const std::int64_t end = first + ((run.count - first - line) & -line);
    const Converter& converter = run.program->list.converter;
    const auto stream_through_seam = [&](std::int64_t from, std::int64_t count) {
      converter.convert(converter.context.get(),
                        {byte_at(run.source_at(from)), workspace_.assembled, count, 1, 0, 0});
      workspace_.policy.streams->stream_run(workspace_.seams[run.seam],
                                            target + from * target_bytes, workspace_.assembled,
                                            count * target_bytes, prefetches);
    };
    stream_through_seam(0, first);
    while (first < end) {
      // Near its end, the next run is prefetched instead.
      const auto left_bytes = static_cast<std::int64_t>(prefetches.end - prefetches.at);
      const std::int64_t count =
          left_bytes > 0 ? smaller(end - first, (left_bytes / source_bytes + line) & -line)
                         : end - first;
      converter.stream(byte_at(run.source_at(first)), target + first * target_bytes, count,
                       prefetches.next_line());
      prefetches.at = offset_by(prefetches.at, count * source_bytes);
      first += count;
    }
    stream_through_seam(end, run.count - end);
  }

  SHARDMATH_DETAIL_NOINLINE void copy_slices(RunPrefetches& prefetches) const {
    const Run& run = waiting();
    const Copy& copy = *run.copy;
    const Program& program = *run.program;
    const Kernels& kernels = *program.engine.kernels;
    const std::int64_t slot_size = copy.target.element_stride;
    const bool is_packed = copy.target.is_packed;
    const bool streams =
        workspace_.policy.streams != nullptr && (is_packed || slot_size <= kSliceBytes / 8);
    const bool uses_scratch = streams || (is_packed && copy.operation != Operation::kMoveBits);
    const std::int64_t slice =
        !uses_scratch && (!copy.source.is_packed || copy.operation != Operation::kConvert)
            ? run.count
            : larger<std::int64_t>(
                  kSliceBytes * (copy.operation == Operation::kMoveBits ? 8 / slot_size : 1) /
                          scratch_element_bytes(copy) &
                      ~7,
                  8);
    for (std::int64_t first = 0, count = 0; first < run.count; first += count) {
      const std::int64_t from = run.source_offset + first * copy.source.element_stride;
      const std::int64_t to = run.target_offset + first * slot_size;
      count = smaller(slice, run.count - first);
      SHARDMATH_DETAIL_DEBUG_ASSERT(!streams || run.seam < workspace_.seam_count);
      // Packed elements are streamed from the first whole byte to the last.
      if (is_packed && streams && to % 8 != 0) count = smaller(count, (8 - to % 8) / slot_size);
      if (is_packed && streams && count * slot_size > 8) count -= count * slot_size % 8 / slot_size;
      const bool is_streamed = streams && (!is_packed || (to | count * slot_size) % 8 == 0);
      std::byte* const packed = is_streamed ? workspace_.assembled : run.target;
      const std::int64_t packed_bit = is_streamed ? 0 : to;
      std::byte* const output = is_packed     ? workspace_.converted
                                : is_streamed ? workspace_.assembled
                                              : run.target + to;
      if (copy.operation == Operation::kMoveBits) {
        kernels.move_bits({run.source, packed, from, packed_bit, count * slot_size, {1, 0, 0}});
      } else {
        if (run.source != nullptr) {
          read_elements(program, copy, address_of(run.source), from, output, count, {1, 0, 0},
                        workspace_.unpacked);
        } else {
          fill_run(
              output, is_packed ? count : count * slot_size,
              copy.operation == Operation::kFill ? program.list.fill_value : Span<std::byte>());
        }
        if (is_packed)
          pack(kernels, packed, packed_bit, output, count, static_cast<int>(slot_size));
      }
      if (!is_streamed) continue;
      const int shift = is_packed ? 3 : 0;
      workspace_.policy.streams->stream_run(workspace_.seams[run.seam], run.target + (to >> shift),
                                            workspace_.assembled, count * slot_size >> shift,
                                            prefetches);
    }
  }

  const Workspace& workspace_;
  Run runs_[2];
  std::size_t turn_ = 0;
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
