// Takes one thread through its share of some programs, block after block. Each block is copied only
// once the next is known, so that the next one's source is prefetched meanwhile, whichever band,
// page or tensor it belongs to.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "shardmath/copy/run/binding.hpp"
#include "shardmath/copy/run/block_copier.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// How a run treats the caches, which depends on its size in all.
struct CachePolicy {
  const StreamKernels* streams = nullptr;  // null for ordinary stores
  Prefetch prefetch = Prefetch::kNone;
};

inline constexpr std::size_t kMaxHints = 384;

struct Workspace {
  Scratch scratch;
  BlockStrip* strips[2];
  std::uintptr_t* hints;  // kMaxHints of them, if the run prefetches
};

class Runner {
 public:
  // Its share is bytes [begin, end) of the bands' weights, counted through all the programs.
  Runner(const Workspace& workspace, CachePolicy policy, std::int64_t begin, std::int64_t end)
      : workspace_(workspace), policy_(policy), begin_(begin), end_(end) {
    blocks_[0].strips = workspace.strips[0];
    blocks_[1].strips = workspace.strips[1];
  }

  SHARDMATH_DETAIL_NOINLINE void run(const Program& program, const Binding& binding) {
    const bool is_first_task = begin_ == 0;
    for (const Band& band : program.bands) {
      const std::int64_t size = band.size_bytes;
      Share share{larger<std::int64_t>(begin_ - done_, 0), smaller(end_ - done_, size), size};
      done_ = saturating_add(done_, size);
      if (band.shares_bytes) share = {0, is_first_task ? size : 0, size};
      if (share.begin >= share.end) continue;
      if (band.method == Method::kLongRuns) {
        run_long_runs(program, band, binding, share);
      } else {
        run_blocks(program, band, binding, share);
      }
    }
  }

  void finish() {
    if (waiting_ != nullptr) copy(*waiting_, {});
    if (policy_.streams == nullptr) return;
    policy_.streams->finish(workspace_.scratch.seams, workspace_.scratch.seam_count);
  }

 private:
  struct Share {
    std::int64_t begin;
    std::int64_t end;
    std::int64_t size;

    // Where an edge falls among `count` equal parts. Neighbouring shares agree on it.
    std::int64_t scaled(std::int64_t edge, std::int64_t count) const {
      if (edge == 0 || edge == size) return edge == 0 ? 0 : count;
      const double fraction = static_cast<double>(edge) / static_cast<double>(size);
      return smaller(static_cast<std::int64_t>(fraction * static_cast<double>(count)), count);
    }
  };

  static BlockStrip strip_at(const Program& program, const Strip& strip, const Binding& binding,
                             std::int64_t source_offset, std::int64_t target_offset) {
    const Copy& copy = program.copy_of(strip);
    const std::byte* const source =
        copy.source.pitch > 0 ? binding.source(copy.source.buffer) : nullptr;
    return {&copy,
            program.list.loops.data() + copy.first_loop,
            Position::of(source, source_offset, copy.source.is_packed),
            Position::of(binding.target(copy.target.buffer), target_offset, copy.target.is_packed),
            copy.run_elements,
            strip.follows_in_source,
            strip.follows_in_target};
  }

  Block& next_block(const Program& program, const Band& band, std::size_t strip_count) {
    Block& block = blocks_[waiting_ == blocks_ ? 1 : 0];
    block.program = &program;
    block.band = &band;
    block.strip_count = strip_count;
    block.first_seam = 0;
    for (std::size_t i = 0; i < kBlockLoops; ++i) block.counts[i] = band.block_counts[i];
    return block;
  }

  // The share is counted in elements, along each row of the band and then down the rows.
  SHARDMATH_DETAIL_NOINLINE void run_long_runs(const Program& program, const Band& band,
                                               const Binding& binding, Share share) {
    const Span<Strip> strips = program.strips_of(band);
    std::int64_t width = 0;
    for (const Strip& strip : strips) width += program.copy_of(strip).run_elements;
    const std::int64_t total = width * program.list.nest_of(program.copy_of(strips[0])).run_count();
    const std::int64_t begin = share.scaled(share.begin, total);
    const std::int64_t end = share.scaled(share.end, total);
    for (std::int64_t row = begin == 0 ? 0 : begin / width, at = row * width; at < end; ++row) {
      std::size_t seam = 0;
      for (const Strip& strip : strips) {
        const Copy& copy = program.copy_of(strip);
        // Shares meet where packed elements fill whole bytes.
        const auto within = [&](std::int64_t edge) {
          return edge - at >= copy.run_elements ? copy.run_elements
                                                : larger<std::int64_t>(edge - at, 0) & ~63;
        };
        if (!strip.follows_in_target && &strip != strips.begin()) ++seam;
        const std::int64_t first = within(begin);
        const Nest run =
            row == 0 ? program.list.nest_of(copy) : program.list.nest_of(copy).run_at(row);
        BlockStrip rest =
            strip_at(program, strip, binding, run.source_offset + first * copy.source.pitch,
                     run.target_offset + first * copy.target.pitch);
        rest.run_elements = within(end) - first;
        if (rest.run_elements > 0) run_slices(program, band, rest, seam);
        at += copy.run_elements;
      }
    }
  }

  void run_slices(const Program& program, const Band& band, BlockStrip rest, std::size_t seam) {
    const Copy& copy = *rest.copy;
    const bool moves = copy.operation == Operation::kMove;
    if (moves && policy_.streams == nullptr) {
      std::memcpy(rest.target.byte, rest.source.byte, to_size(rest.run_elements));
      return;
    }
    const std::int64_t slice_bytes = program.engine.tuning.slice_bytes;
    std::int64_t slice = moves ? slice_bytes : slice_bytes / scratch_pitch(copy);
    if (slice > kLineBytes) slice &= -kLineBytes;
    while (rest.run_elements > 0) {
      Block& block = next_block(program, band, 1);
      block.first_seam = seam;
      block.strips[0] = rest;
      block.strips[0].follows_in_source = false;
      std::int64_t count = larger<std::int64_t>(slice, 1);
      // A move needs no scratch, so it may take a short remainder along, and end on a line.
      if (moves) {
        count = rest.run_elements < slice + slice / 2 ? rest.run_elements
                                                      : slice - offset_in_line(rest.target.byte);
      }
      count = block.strips[0].run_elements = smaller(count, rest.run_elements);
      submit(block, /*has_open_ends=*/false);
      rest.run_elements -= count;
      rest.source = rest.source.moved(count * copy.source.pitch, copy.source.is_packed);
      rest.target = rest.target.moved(count * copy.target.pitch, copy.target.is_packed);
    }
  }

  // How many turns of the target's fastest loop bring the first block to the end of a line, less a
  // whole step. With that head start, the later blocks write whole lines.
  std::int64_t head_start(const Program& program, const Band& band, const Binding& binding) const {
    const Copy& copy = program.copy_of(program.strips_of(band)[0]);
    if (!band.sweeps_source || policy_.streams == nullptr || copy.target.is_packed) return 0;
    const std::int64_t stride = program.list.loops[copy.first_loop].target_stride;
    const std::int64_t skew =
        offset_in_line(binding.target(copy.target.buffer) + copy.target.offset);
    return skew % stride == 0 && skew / stride < band.block_counts[0] ? skew / stride : 0;
  }

  SHARDMATH_DETAIL_NOINLINE void run_blocks(const Program& program, const Band& band,
                                            const Binding& binding, Share share) {
    const Span<Strip> strips = program.strips_of(band);
    const Span<Sweep> sweeps(program.sweeps.data() + band.first_sweep, band.sweep_count);
    const std::int64_t skipped = head_start(program, band, binding);
    const auto start_of = [&](const Sweep& sweep) { return sweep.loop == 0 ? -skipped : 0; };
    std::int64_t total = 1;
    for (const Sweep& sweep : sweeps) total *= ceil_div(sweep.count - start_of(sweep), sweep.step);
    std::int64_t number = share.scaled(share.begin, total);
    const std::int64_t end = share.scaled(share.end, total);

    std::int64_t index[kMaxLoops];  // of each sweep
    std::int64_t rest = number;
    for (std::size_t i = 0; i < sweeps.size(); ++i) {
      index[i] = start_of(sweeps[i]);
      if (rest == 0) continue;
      const std::int64_t turns = ceil_div(sweeps[i].count - index[i], sweeps[i].step);
      index[i] += rest % turns * sweeps[i].step;
      rest /= turns;
    }
    for (; number < end; ++number) {
      Block& block = next_block(program, band, strips.size());
      for (std::size_t i = 0; i < sweeps.size(); ++i) {
        if (sweeps[i].step == 1) continue;
        block.counts[sweeps[i].loop] =
            smaller(index[i] + sweeps[i].step, sweeps[i].count) - larger<std::int64_t>(index[i], 0);
      }
      for (std::size_t s = 0; s < strips.size(); ++s) {
        const Nest nest = program.list.nest_of(program.copy_of(strips[s]));
        std::int64_t source_offset = nest.source_offset;
        std::int64_t target_offset = nest.target_offset;
        for (std::size_t i = 0; i < sweeps.size(); ++i) {
          const std::int64_t turn = larger<std::int64_t>(index[i], 0);
          source_offset += turn * nest.loops[sweeps[i].loop].source_stride;
          target_offset += turn * nest.loops[sweeps[i].loop].target_stride;
        }
        block.strips[s] = strip_at(program, strips[s], binding, source_offset, target_offset);
      }
      submit(block, band.has_open_ends || sweeps.empty() || index[0] <= 0 ||
                        index[0] + sweeps[0].step >= sweeps[0].count);
      for (std::size_t i = 0; i < sweeps.size(); ++i) {
        if ((index[i] += sweeps[i].step) < sweeps[i].count) break;
        index[i] = start_of(sweeps[i]);
      }
    }
  }

  void submit(Block& block, bool has_open_ends) {
    if (policy_.prefetch == Prefetch::kNone) return copy(block, {});
    if (waiting_ != nullptr) copy(*waiting_, list_hints(block, has_open_ends));
    waiting_ = &block;
  }

  SHARDMATH_DETAIL_NOINLINE void copy(const Block& block, Hints hints) const {
    const bool fits =
        block.band->method != Method::kLongRuns ||
        scratch_pitch(*block.strips[0].copy) <= block.program->engine.tuning.slice_bytes;
    BlockCopier(block, workspace_.scratch, fits ? policy_.streams : nullptr, hints).copy();
  }

  // The lines of the block's source. Also those of its target that will get ordinary stores, as a
  // store that misses holds up all that follow.
  SHARDMATH_DETAIL_NOINLINE Hints list_hints(const Block& block, bool has_open_ends) const {
    std::uintptr_t* next = workspace_.hints;
    std::uintptr_t* const end = next + kMaxHints;
    const auto add_ranges = [&](const Ranges& ranges, Position start, bool is_packed,
                                bool only_ends) {
      const int shift = is_packed ? 3 : 0;
      const auto size = static_cast<std::uintptr_t>(ranges.size >> shift);
      ranges.for_each_rows([&](std::int64_t offset) {
        for (std::int64_t row = 0; row < ranges.rows().count; ++row) {
          const std::uintptr_t first =
              reinterpret_cast<std::uintptr_t>(start.byte) +
              static_cast<std::uintptr_t>((offset + row * ranges.rows().source_stride) >> shift);
          if (only_ends) {
            if (first % kLineBytes != 0 && next != end) *next++ = first;
            if ((first + size) % kLineBytes != 0 && next != end) *next++ = first + size;
            continue;
          }
          for (std::uintptr_t line = first - first % kLineBytes; line < first + size && next != end;
               line += kLineBytes) {
            *next++ = line;
          }
        }
      });
    };
    for (std::size_t first = 0, last = 0; first < block.strip_count; first = last) {
      const BlockStrip& strip = block.strips[first];
      const CopyEnd& source = strip.copy->source;
      std::int64_t width = strip.run_elements * source.pitch;
      for (++last; last < block.strip_count; ++last) {
        const BlockStrip& beside = block.strips[last];
        if (!beside.follows_in_source && beside.copy->source.pitch > 0) break;
        width += beside.run_elements * beside.copy->source.pitch;
      }
      if (source.pitch == 0) continue;
      add_ranges(find_ranges(block, strip.loops, &Loop::source_stride, block.band->source_order,
                             width, kLineBytes),
                 strip.source, source.is_packed, false);
    }
    const bool is_streamed = policy_.streams != nullptr && !block.band->shares_bytes &&
                             block.strips[0].copy->operation != Operation::kMoveBits;
    for (std::size_t first = 0, last = 0;
         (has_open_ends || !is_streamed) && first < block.strip_count; first = last) {
      const BlockStrip& strip = block.strips[first];
      std::int64_t width = 0;
      do {
        width += block.strips[last].run_elements * block.strips[last].copy->target.pitch;
      } while (++last < block.strip_count && block.strips[last].follows_in_target);
      add_ranges(find_ranges(block, strip.loops, &Loop::target_stride, kTargetOrder, width),
                 strip.target, strip.copy->target.is_packed, is_streamed);
    }
    return {workspace_.hints, next, policy_.prefetch};
  }

  const Workspace& workspace_;
  CachePolicy policy_;
  std::int64_t begin_;
  std::int64_t end_;
  std::int64_t done_ = 0;
  Block blocks_[2];
  Block* waiting_ = nullptr;
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
