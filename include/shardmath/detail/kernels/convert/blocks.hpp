// SPDX-License-Identifier: Apache-2.0
// Jobs that pass through a block on the stack: those with short runs, and those of two steps.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "shardmath/detail/base/arithmetic.hpp"
#include "shardmath/detail/lowering/convert_job.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail::converting {

// The elements that a kernel converts at a time.
inline constexpr std::int64_t kGroupElements = 16;
inline constexpr std::int64_t kWordBytes = 4;

// The loop of one step, which needs no context, and the sizes of its elements.
struct Kernel {
  ConvertFunction convert;
  std::int64_t source_bytes;
  std::int64_t target_bytes;
  const ConvertStreams* streams = nullptr;
};

// For runs of Bytes to 2 * Bytes bytes, which two moves cover.
template <std::int64_t Bytes>
void copy_short_rows(const ConvertJob job) {
  const std::int64_t last = job.count - Bytes;
  for (std::int64_t row = 0; row < job.rows; ++row) {
    const std::byte* source = job.source + row * job.source_stride_bytes;
    std::byte* target = job.target + row * job.target_stride_bytes;
    std::memcpy(target, source, Bytes);
    if (last != 0) std::memcpy(target + last, source + last, Bytes);
  }
}

// Copies a job whose elements are bytes.
SHARDMATH_DETAIL_NOINLINE inline void copy_rows(ConvertJob job) {
  if (job.count <= 0 || job.rows <= 0) return;
  if (job.source_stride_bytes == job.count && job.target_stride_bytes == job.count) {
    job.count *= job.rows;
    job.rows = 1;
  }
  if (job.count < 2) return copy_short_rows<1>(job);
  if (job.count < 4) return copy_short_rows<2>(job);
  if (job.count < 8) return copy_short_rows<4>(job);
  if (job.count < 16) return copy_short_rows<8>(job);
  if (job.count <= 32) return copy_short_rows<16>(job);
  for (std::int64_t row = 0; row < job.rows; ++row) {
    std::memcpy(job.target + row * job.target_stride_bytes,
                job.source + row * job.source_stride_bytes, to_size(job.count));
  }
}

// Between integers that differ only in sign. The context is their size in bytes.
inline void copy_unchanged(const void* context, const ConvertJob& job) {
  ConvertJob bytes = job;
  bytes.count *= *static_cast<const std::int64_t*>(context);
  copy_rows(bytes);
}

// For runs shorter than a group: lays several end to end, and converts them as one.
SHARDMATH_DETAIL_NOINLINE inline void convert_short_runs(const Kernel& kernel,
                                                         const ConvertJob& job) {
  constexpr std::int64_t kBlockElements = 4 * kGroupElements;
  if (job.count <= 0) return;
  alignas(32) std::byte sources[kBlockElements * 8] = {};
  alignas(32) std::byte targets[kBlockElements * 8];
  const std::int64_t source_run_bytes = job.count * kernel.source_bytes;
  const std::int64_t target_run_bytes = job.count * kernel.target_bytes;
  const std::int64_t block_rows = kBlockElements / job.count;
  for (std::int64_t row = 0; row < job.rows; row += block_rows) {
    const std::int64_t rows = smaller(block_rows, job.rows - row);
    copy_rows({job.source + row * job.source_stride_bytes, sources, source_run_bytes, rows,
               job.source_stride_bytes, source_run_bytes});
    kernel.convert(nullptr,
                   {sources, targets, round_up(rows * job.count, kGroupElements), 1, 0, 0});
    copy_rows({targets, job.target + row * job.target_stride_bytes, target_run_bytes, rows,
               target_run_bytes, job.target_stride_bytes});
  }
}

struct TwoKernels {
  Kernel to_word;
  Kernel from_word;
};

// The context is a TwoKernels. A block holds a piece of one long run, or several shorter runs.
inline void convert_in_two_steps(const void* context, const ConvertJob& job) {
  constexpr std::int64_t kBlockElements = 24 * kGroupElements;
  if (job.count <= 0) return;
  const auto& [to_word, from_word] = *static_cast<const TwoKernels*>(context);
  alignas(32) std::byte words[kBlockElements * kWordBytes];
  const std::int64_t block_rows = larger<std::int64_t>(kBlockElements / job.count, 1);
  for (std::int64_t row = 0; row < job.rows; row += block_rows) {
    const std::int64_t rows = smaller(block_rows, job.rows - row);
    const std::byte* source = job.source + row * job.source_stride_bytes;
    std::byte* target = job.target + row * job.target_stride_bytes;
    for (std::int64_t first = 0; first < job.count; first += kBlockElements) {
      const std::int64_t count = smaller(kBlockElements, job.count - first);
      to_word.convert(nullptr, {source + first * to_word.source_bytes, words, count, rows,
                                job.source_stride_bytes, count * kWordBytes});
      from_word.convert(nullptr, {words, target + first * from_word.target_bytes, count, rows,
                                  count * kWordBytes, job.target_stride_bytes});
    }
  }
}

}  // namespace detail::converting
SHARDMATH_NAMESPACE_END
