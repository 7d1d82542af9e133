// SPDX-License-Identifier: Apache-2.0
// Copies one long run, while it prefetches further along it and then the start of the next.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/engine/program/elements.hpp"
#include "shardmath/detail/engine/program/workspace.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// An elementwise run goes through scratch in slices of this size.
inline constexpr std::int64_t kSliceBytes = 1 << 10;

struct LongRun {
  Address source_at(std::int64_t element) const {
    const std::int64_t offset = source_offset + element * copy->source.element_stride;
    return offset_by(address_of(source), copy->source.is_packed ? offset >> 3 : offset);
  }

  const Program* program;
  const Copy* copy;
  const std::byte* source;  // null for a fill
  std::byte* target;
  std::int64_t source_offset;  // in units
  std::int64_t target_offset;
  std::int64_t count;  // of elements, which for a move are bytes
  std::size_t seam;
};

SHARDMATH_DETAIL_NOINLINE inline void copy_in_slices(const LongRun& run, const Workspace& workspace,
                                                     RunPrefetches& prefetches) {
  const Copy& copy = *run.copy;
  const Program& program = *run.program;
  const Kernels& kernels = *program.engine.kernels;
  const std::int64_t slot_size = copy.target.element_stride;
  const bool is_packed = copy.target.is_packed;
  const bool streams =
      workspace.policy.streams != nullptr && (is_packed || slot_size <= kSliceBytes / 8);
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
    SHARDMATH_DETAIL_DEBUG_ASSERT(!streams || run.seam < workspace.seam_count);
    // Packed elements are streamed from the first whole byte to the last.
    if (is_packed && streams && to % 8 != 0) count = smaller(count, (8 - to % 8) / slot_size);
    if (is_packed && streams && count * slot_size > 8) count -= count * slot_size % 8 / slot_size;
    const bool is_streamed = streams && (!is_packed || (to | count * slot_size) % 8 == 0);
    std::byte* const packed = is_streamed ? workspace.assembled : run.target;
    const std::int64_t packed_bit = is_streamed ? 0 : to;
    std::byte* const output = is_packed     ? workspace.converted
                              : is_streamed ? workspace.assembled
                                            : run.target + to;
    if (copy.operation == Operation::kMoveBits) {
      kernels.move_bits({run.source, packed, from, packed_bit, count * slot_size, {1, 0, 0}});
    } else {
      if (run.source != nullptr) {
        read_elements(program, copy, address_of(run.source), from, output, count, {1, 0, 0},
                      workspace.unpacked);
      } else {
        fill_run(output, is_packed ? count : count * slot_size,
                 copy.operation == Operation::kFill ? program.list.fill_value : Span<std::byte>());
      }
      if (is_packed) pack(kernels, packed, packed_bit, output, count, static_cast<int>(slot_size));
    }
    if (!is_streamed) continue;
    const int shift = is_packed ? 3 : 0;
    workspace.policy.streams->stream_run(workspace.seams[run.seam], run.target + (to >> shift),
                                         workspace.assembled, count * slot_size >> shift,
                                         prefetches);
  }
}

// For any operation but a move.
inline void copy_elements(const LongRun& run, const Workspace& workspace,
                          RunPrefetches& prefetches) {
  const Copy& copy = *run.copy;
  if (workspace.policy.streams == nullptr || run.source == nullptr)
    return copy_in_slices(run, workspace, prefetches);
  const std::int64_t slot_size = copy.target.element_stride;
  const ConvertStreams* const streams = run.program->list.converter.streams;
  if (copy.operation == Operation::kConvert && streams != nullptr) {
    std::byte* const target = run.target + run.target_offset;
    const std::int64_t size_bytes = run.count * slot_size;
    if (offset_in_line(target) % slot_size == 0 && size_bytes >= kLineBytes) {
      return streams->stream_run(workspace.seams[run.seam], target, run.source + run.source_offset,
                                 size_bytes, prefetches);
    }
  }
  prefetches.step_bytes = kLineBytes * copy.source.element_stride *
                          (copy.target.is_packed ? 8 : 1) /
                          (slot_size * (copy.source.is_packed ? 8 : 1));
  copy_in_slices(run, workspace, prefetches);
}

inline std::int64_t choose_ahead_bytes(const LongRun& run, bool source_goes_on) {
  constexpr std::int64_t kManyPagesBytes = 64 << 10;
  const Tuning& tuning = run.program->engine.tuning;
  // A slice may read twice its size at once.
  if (run.copy->operation != Operation::kMove) return larger(tuning.ahead_bytes, 2 * kSliceBytes);
  const bool is_contiguous = run.count >= kManyPagesBytes || source_goes_on;
  // No further than the next run is likely to reach.
  return smaller(is_contiguous ? tuning.contiguous_ahead_bytes : tuning.ahead_bytes, run.count);
}

// The last run is its own `next`.
inline void copy_long_run(const LongRun& run, const LongRun& next, const Workspace& workspace) {
  const CachePolicy& policy = workspace.policy;
  const Address source_end = run.source_at(run.count);
  const Address next_source = next.source != nullptr ? next.source_at(0) : source_end;
  const std::int64_t ahead_bytes = choose_ahead_bytes(run, next_source == source_end);
  RunPrefetches prefetches{offset_by(run.source_at(0), ahead_bytes),
                           offset_by(source_end, kLineBytes - 1), next_source, kLineBytes,
                           run.source != nullptr ? policy.prefetch : Prefetch::kNone};
  if (run.copy->operation != Operation::kMove) return copy_elements(run, workspace, prefetches);
  std::byte* const target = run.target + run.target_offset;
  const std::byte* const source = run.source + run.source_offset;
  if (policy.streams_in_order)
    return policy.streams->stream_run(workspace.seams[run.seam], target, source, run.count,
                                      prefetches);
  const RunPrefetches target_prefetches{offset_by(address_of(target), ahead_bytes),
                                        offset_by(address_of(target), run.count + kLineBytes - 1),
                                        offset_by(address_of(next.target), next.target_offset),
                                        kLineBytes, policy.prefetch};
  policy.streams->move_prefetched(target, source, run.count, prefetches, target_prefetches);
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
