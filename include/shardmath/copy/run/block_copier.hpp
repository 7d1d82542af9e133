// Copies one block.
//
// A block that is streamed, or whose target is packed, is first put together in scratch, in the
// target's order, and then written out range by range. Any other goes straight to the target.
// Elements that change on the way are read into a second scratch, in the source's order, where
// runs are long. From there on they are moved like any others:
//
//   source --unpack, convert--> scratch --move or weave--> scratch --pack, stream--> target
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "shardmath/copy/run/block.hpp"
#include "shardmath/copy/run/packing.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// Each of the three has room for the largest block.
struct Scratch {
  std::byte* assembled;
  std::byte* converted;
  std::byte* unpacked;
  Seam* seams;
  std::size_t seam_count;
};

// `value` is one element, or empty for zero.
SHARDMATH_DETAIL_NOINLINE inline void fill_run(std::byte* target, std::int64_t size_bytes,
                                               Span<std::byte> value) {
  if (value.size() <= 1) {
    std::memset(target, value.empty() ? 0 : std::to_integer<int>(value[0]), to_size(size_bytes));
    return;
  }
  std::memcpy(target, value.data(), value.size());
  for (std::size_t done = value.size(); done < to_size(size_bytes); done *= 2) {
    std::memcpy(target + done, target, smaller(done, to_size(size_bytes) - done));
  }
}

class BlockCopier {
 public:
  // `streams` is null for ordinary stores.
  BlockCopier(const Block& block, const Scratch& scratch, const StreamKernels* streams, Hints hints)
      : block_(block),
        band_(*block.band),
        kernels_(*block.program->engine.kernels),
        scratch_(scratch),
        streams_(streams),
        hints_(hints),
        repeats_(block.counts[0] * block.counts[1] * block.counts[2] * block.counts[3]) {}

  void copy() {
    const BlockStrip& first = block_.strips[0];
    if (first.copy->operation == Operation::kMoveBits) {
      hints_.issue_all_but(0);
      for (std::size_t i = 0; i < block_.strip_count; ++i) move_bits(block_.strips[i]);
    } else if (streams_ == nullptr && !band_.packs) {
      hints_.issue_all_but(0);
      assemble(/*is_staged=*/false);
    } else if (band_.method == Method::kLongRuns && first.copy->operation == Operation::kMove) {
      stream({first.source.byte, first.target.byte, first.run_elements, 1, 0, nullptr, false});
    } else {
      assemble(/*is_staged=*/true);
      write_out();
    }
    hints_.issue_all_but(0);
  }

 private:
  // Where one strip's part of the block is put.
  struct Output {
    std::byte* start;
    Strides strides;
  };

  std::int64_t output_pitch(const Copy& copy) const { return band_.packs ? 1 : copy.target.pitch; }

  // The end of the strips that lie side by side in the target with strip `first`, and their width.
  std::size_t line_end(std::size_t first, std::int64_t& width_bytes) const {
    width_bytes = 0;
    do {
      width_bytes += block_.strips[first].run_elements * output_pitch(*block_.strips[first].copy);
    } while (++first < block_.strip_count && block_.strips[first].follows_in_target);
    return first;
  }

  void assemble(bool is_staged) {
    std::size_t strip = band_.woven_strips > 0 ? weave_strips(is_staged) : 0;
    if (strip == block_.strip_count) return;
    std::byte* line = scratch_.assembled;
    for (std::size_t first = 0; first < block_.strip_count;) {
      std::int64_t width_bytes = 0;
      const std::size_t end = line_end(first, width_bytes);
      Output output{line, dense_strides(block_, kTargetOrder, width_bytes)};
      for (; first < end; ++first) {
        const BlockStrip& part = block_.strips[first];
        if (!is_staged) output = {part.target.byte, strides_of(block_, part, &Loop::target_stride)};
        if (first >= strip) put(part, output);
        output.start += part.run_elements * output_pitch(*part.copy);
      }
      if (is_staged) line += width_bytes * repeats_;
    }
  }

  SHARDMATH_DETAIL_NOINLINE void put(const BlockStrip& strip, const Output& output) {
    const Copy& copy = *strip.copy;
    const std::int64_t run_bytes = strip.run_elements * output_pitch(copy);
    if (copy.operation == Operation::kMove) {
      rearrange(strip.source.byte, strides_of(block_, strip, &Loop::source_stride), output,
                run_bytes);
    } else if (copy.source.pitch == 0) {
      fill(copy, output, run_bytes);
    } else if (run_bytes >= kLaneBytes || repeats_ == 1) {
      for_each_matrix(strides_of(block_, strip, &Loop::source_stride), output.strides,
                      [&](std::int64_t from, std::int64_t to, Loop inner, Loop outer) {
                        for (std::int64_t i = 0; i < outer.count; ++i) {
                          read_elements(strip, from + i * outer.source_stride,
                                        output.start + to + i * outer.target_stride,
                                        strip.run_elements, inner);
                        }
                      });
    } else {
      const Ranges ranges = find_ranges(block_, strip.loops, &Loop::source_stride,
                                        band_.source_order, strip.run_elements * copy.source.pitch);
      const std::int64_t count = ranges.size / copy.source.pitch;
      const Loop rows{ranges.rows().count, ranges.rows().source_stride, count * output_pitch(copy)};
      std::byte* next = scratch_.converted;
      ranges.for_each_rows([&](std::int64_t offset) {
        read_elements(strip, offset, next, count, rows);
        next += rows.count * rows.target_stride;
      });
      rearrange(scratch_.converted, dense_strides(block_, band_.source_order, run_bytes), output,
                run_bytes);
    }
  }

  // Calls visit(source_offset, target_offset, inner, outer) for each call of a kernel.
  template <class Visit>
  void for_each_matrix(const Strides& source, const Strides& target, Visit visit) const {
    const auto loop = [&](std::size_t place) {
      const std::size_t i = band_.kernel_order[place];
      return Loop{block_.counts[i], source.of[i], target.of[i]};
    };
    const Loop third = loop(2);
    const Loop fourth = loop(3);
    for (std::int64_t j = 0; j < fourth.count; ++j) {
      for (std::int64_t i = 0; i < third.count; ++i) {
        visit(i * third.source_stride + j * fourth.source_stride,
              i * third.target_stride + j * fourth.target_stride, loop(0), loop(1));
      }
    }
  }

  SHARDMATH_DETAIL_NOINLINE void rearrange(const std::byte* source, const Strides& strides,
                                           const Output& output, std::int64_t run_bytes) const {
    const bool interleaves = band_.method == Method::kInterleave;
    const std::size_t rows = band_.kernel_order[0];
    const std::size_t columns = band_.kernel_order[1];
    const std::int64_t row_stride = (interleaves ? output.strides : strides).of[rows];
    const std::int64_t column_stride = (interleaves ? strides : output.strides).of[columns];
    const std::int64_t column_count = block_.counts[columns];
    WeaveKernel weave = nullptr;
    if (band_.method > Method::kMoves && block_.strip_count == 1) {
      SHARDMATH_DETAIL_DEBUG_ASSERT(column_count <= to_int64(kMaxStrips));
      weave = kernels_.find_weave(interleaves, run_bytes, column_count, block_.counts[rows],
                                  row_stride == column_count * run_bytes);
    }
    const MoveKernel move = weave == nullptr ? kernels_.find_move(run_bytes) : nullptr;
    for_each_matrix(
        strides, output.strides, [&](std::int64_t from, std::int64_t to, Loop inner, Loop outer) {
          std::byte* const read = const_cast<std::byte*>(source) + from;
          std::byte* const written = output.start + to;
          if (weave == nullptr) return move({read, written, run_bytes, inner, outer});
          std::byte* starts[kMaxStrips];
          for (std::int64_t i = 0; i < column_count; ++i) {
            starts[i] = (interleaves ? read : written) + i * column_stride;
          }
          weave({starts, column_count, interleaves ? written : read, inner.count, row_stride});
        });
  }

  // Returns how many strips it wove, which is none if the block is too short.
  SHARDMATH_DETAIL_NOINLINE std::size_t weave_strips(bool is_staged) const {
    const BlockStrip& first = block_.strips[0];
    const bool interleaves = band_.method == Method::kInterleave;
    const std::int64_t cell_bytes = first.run_elements;
    const std::int64_t count = band_.woven_strips;
    const std::int64_t rows = block_.counts[0];
    std::int64_t width_bytes = 0;
    line_end(0, width_bytes);
    const std::int64_t row_stride = !interleaves ? first.loops[0].source_stride
                                    : is_staged  ? width_bytes
                                                 : first.loops[0].target_stride;
    const WeaveKernel weave =
        kernels_.find_weave(interleaves, cell_bytes, count, rows, row_stride == count * cell_bytes);
    if (weave == nullptr) return 0;
    // Only the first loop differs from block to block, unless the strips are short.
    for (std::int64_t layer = 0; layer * rows < repeats_; ++layer) {
      const auto offset = [&](const BlockStrip& strip, std::int64_t Loop::*side) {
        std::int64_t sum = 0;
        for (std::int64_t rest = layer, i = 1; rest > 0; rest /= block_.counts[i++]) {
          sum += rest % block_.counts[i] * (strip.loops[i].*side);
        }
        return sum;
      };
      const auto written = [&](std::int64_t i) {
        return is_staged
                   ? scratch_.assembled + (i * repeats_ + layer * rows) * width_bytes
                   : block_.strips[i].target.byte + offset(block_.strips[i], &Loop::target_stride);
      };
      const auto read = [&](std::int64_t i) {
        return block_.strips[i].source.byte + offset(block_.strips[i], &Loop::source_stride);
      };
      std::byte* starts[kMaxStrips];
      for (std::int64_t i = 0; i < count; ++i) starts[i] = interleaves ? read(i) : written(i);
      weave({starts, count, interleaves ? written(0) : read(0), rows, row_stride});
    }
    return band_.woven_strips;
  }

  SHARDMATH_DETAIL_NOINLINE void fill(const Copy& copy, const Output& output,
                                      std::int64_t run_bytes) const {
    const Span<std::byte> value =
        copy.operation == Operation::kFill ? block_.program->list.fill_value : Span<std::byte>();
    fill_run(output.start, run_bytes, value);
    if (repeats_ == 1) return;
    // The other runs are copies of the first, which is short.
    std::byte run[kMaxSliceBytes / 2];
    const bool is_short = run_bytes <= to_int64(sizeof(run));
    if (is_short) std::memcpy(run, output.start, to_size(run_bytes));
    for_each_matrix({}, output.strides, [&](std::int64_t, std::int64_t to, Loop inner, Loop outer) {
      if (is_short)
        return kernels_.find_move(run_bytes)({run, output.start + to, run_bytes, inner, outer});
      for (std::int64_t i = 0; i < inner.count * outer.count; ++i) {
        fill_run(output.start + to + i % inner.count * inner.target_stride +
                     i / inner.count * outer.target_stride,
                 run_bytes, value);
      }
    });
  }

  // Unpacks and converts rows of `count` elements, from `offset` units into the strip's part.
  SHARDMATH_DETAIL_NOINLINE void read_elements(const BlockStrip& strip, std::int64_t offset,
                                               std::byte* output, std::int64_t count,
                                               Loop rows) const {
    const Copy& copy = *strip.copy;
    const Converter& converter = block_.program->list.converter;
    const bool converts = copy.operation == Operation::kConvert;
    const std::byte* source = strip.source.byte + (copy.source.is_packed ? 0 : offset);
    if (copy.source.is_packed) {
      std::byte* const unpacked = converts ? scratch_.unpacked : output;
      const std::int64_t stride = converts ? count : rows.target_stride;
      for (std::int64_t row = 0; row < rows.count; ++row) {
        const Position from = strip.source.moved(offset + row * rows.source_stride, true);
        unpack(kernels_, unpacked + row * stride, from.byte, from.bit, count,
               static_cast<int>(copy.source.pitch));
      }
      source = unpacked;
      rows.source_stride = stride;
    }
    if (converts) {
      converter.convert(converter.context.get(), {source, output, count, rows.count,
                                                  rows.source_stride, rows.target_stride});
    } else if (!copy.source.is_packed) {
      kernels_.find_move(count)({source, output, count, rows, {1, 0, 0}});
    }
  }

  SHARDMATH_DETAIL_NOINLINE void move_bits(const BlockStrip& strip) const {
    for_each_matrix(strides_of(block_, strip, &Loop::source_stride),
                    strides_of(block_, strip, &Loop::target_stride),
                    [&](std::int64_t from, std::int64_t to, Loop inner, Loop outer) {
                      for (std::int64_t i = 0; i < outer.count; ++i) {
                        kernels_.move_bits({strip.source.byte, strip.target.byte,
                                            strip.source.bit + from + i * outer.source_stride,
                                            strip.target.bit + to + i * outer.target_stride,
                                            strip.run_elements * strip.copy->target.pitch, inner});
                      }
                    });
  }

  void write_out() {
    std::byte* next = scratch_.assembled;
    for (std::size_t first = 0; first < block_.strip_count;) {
      const BlockStrip& strip = block_.strips[first];
      const std::int64_t bits = band_.packs ? strip.copy->target.pitch : 1;
      std::int64_t width_bytes = 0;
      first = line_end(first, width_bytes);
      const Ranges ranges =
          find_ranges(block_, strip.loops, &Loop::target_stride, kTargetOrder, width_bytes * bits);
      const Loop rows = ranges.rows();
      const std::int64_t range_bytes = band_.packs ? ranges.size / bits : ranges.size;
      ranges.for_each_rows([&](std::int64_t offset) {
        if (band_.packs) {
          write_packed(strip, offset, next, range_bytes, rows);
        } else {
          stream({next, strip.target.byte + offset, range_bytes, rows.count, rows.source_stride,
                  nullptr, false});
        }
        next += rows.count * range_bytes;
      });
    }
  }

  SHARDMATH_DETAIL_NOINLINE void write_packed(const BlockStrip& strip, std::int64_t offset,
                                              const std::byte* elements, std::int64_t count,
                                              Loop rows) {
    const auto bits = static_cast<int>(strip.copy->target.pitch);
    const Position start = strip.target.moved(offset, true);
    if (streams_ != nullptr && ((count * bits) | start.bit | rows.source_stride) % 8 == 0) {
      pack(kernels_, scratch_.converted, 0, elements, rows.count * count, bits);
      return stream({scratch_.converted, start.byte, count * bits / 8, rows.count,
                     rows.source_stride / 8, nullptr, false});
    }
    for (std::int64_t row = 0; row < rows.count; ++row) {
      const Position to = start.moved(row * rows.source_stride, true);
      pack(kernels_, to.byte, to.bit, elements + row * count, count, bits);
    }
  }

  // Gives each range of the block a seam of its own, the same in each block, while there are
  // enough.
  void stream(StreamJob job) {
    job.shares_seam = band_.sweeps_source || seam_ + to_size(job.range_count) > scratch_.seam_count;
    job.seams = scratch_.seams + (job.shares_seam ? 0 : seam_);
    seam_ += to_size(job.range_count);
    streams_->stream(job, hints_);
  }

  const Block& block_;
  const Band& band_;
  const Kernels& kernels_;
  const Scratch& scratch_;
  const StreamKernels* streams_;
  Hints hints_;
  std::int64_t repeats_;  // of each strip's run
  std::size_t seam_ = block_.first_seam;
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
