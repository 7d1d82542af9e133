// SPDX-License-Identifier: Apache-2.0
// Plain loops that copy one long run. The best of them and memcpy is the ceiling for a large copy.
// They share no code with the library.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <vector>

#include "harness.hpp"

#if defined(__x86_64__) && defined(__GNUC__)
#include <immintrin.h>
#endif

namespace bench {

#if defined(__x86_64__) && defined(__GNUC__)

// The last argument of __builtin_prefetch.
enum Locality { kNoPrefetch = -1, kNonTemporal = 0, kSecondLevel = 2, kAllLevels = 3 };

__attribute__((target("avx2"), always_inline)) inline void stream_line(std::byte* target,
                                                                       const std::byte* source) {
  const auto* const from = reinterpret_cast<const __m256i_u*>(source);
  auto* const to = reinterpret_cast<__m256i*>(target);
  const __m256i low = _mm256_loadu_si256(from);
  const __m256i high = _mm256_loadu_si256(from + 1);
  _mm256_stream_si256(to, low);
  _mm256_stream_si256(to + 1, high);
}

// Streaming stores, a cache line from each of `Streams` ranges in turn. The ranges have
// `RangeBytes`, or for 0 divide the whole copy.
template <Locality Hint, std::size_t AheadBytes, std::size_t Streams = 1,
          std::size_t RangeBytes = 0>
__attribute__((target("avx2"))) void stream_lines(std::byte* target, const std::byte* source,
                                                  std::size_t size_bytes) {
  constexpr std::size_t kLineBytes = 64;
  std::size_t done_bytes = -reinterpret_cast<std::uintptr_t>(target) % kLineBytes;
  if (size_bytes < done_bytes + AheadBytes) done_bytes = size_bytes;
  std::memcpy(target, source, done_bytes);
  const std::size_t end_bytes = done_bytes == size_bytes ? done_bytes : size_bytes - AheadBytes;
  const std::size_t range_bytes =
      RangeBytes != 0 ? RangeBytes : (end_bytes - done_bytes) / Streams / kLineBytes * kLineBytes;
  for (; range_bytes != 0 && done_bytes + Streams * range_bytes <= end_bytes;
       done_bytes += Streams * range_bytes) {
    for (std::size_t line = done_bytes; line < done_bytes + range_bytes; line += kLineBytes) {
      for (std::size_t stream = 0; stream < Streams; ++stream) {
        const std::size_t at = line + stream * range_bytes;
        if constexpr (Hint != kNoPrefetch) __builtin_prefetch(source + at + AheadBytes, 0, Hint);
        stream_line(target + at, source + at);
      }
    }
  }
  _mm_sfence();
  std::memcpy(target + done_bytes, source + done_bytes, size_bytes - done_bytes);
}

// Streaming stores in order. While 8 KiB are copied, an eighth of each of the next eight is
// prefetched, a cache line from each in turn.
__attribute__((target("avx2"))) inline void stream_lines_spread(std::byte* target,
                                                                const std::byte* source,
                                                                std::size_t size_bytes) {
  constexpr std::size_t kPartBytes = 8192;
  std::size_t at =
      std::min<std::size_t>(-reinterpret_cast<std::uintptr_t>(target) % 64, size_bytes);
  std::memcpy(target, source, at);
  while (at + 9 * kPartBytes <= size_bytes) {
    const std::byte* const next_part = source + at + kPartBytes;
    for (std::size_t line = 0; line < kPartBytes / 8; line += 64) {
      for (std::size_t part = 0; part < 8; ++part, at += 64) {
        const std::size_t eighth = 7 - part;
        __builtin_prefetch(next_part + part * kPartBytes + eighth * (kPartBytes / 8) + line);
        stream_line(target + at, source + at);
      }
    }
  }
  _mm_sfence();
  std::memcpy(target + at, source + at, size_bytes - at);
}

// Ordinary stores, with both sides prefetched.
__attribute__((target("avx2"))) inline void store_lines(std::byte* target, const std::byte* source,
                                                        std::size_t size_bytes) {
  constexpr std::size_t kAheadBytes = 1024;
  std::size_t at = 0;
  for (; at + kAheadBytes < size_bytes; at += 64) {
    __builtin_prefetch(source + at + kAheadBytes, 0, kAllLevels);
    __builtin_prefetch(target + at + kAheadBytes, 0, kAllLevels);
    const auto* const from = reinterpret_cast<const __m256i_u*>(source + at);
    auto* const to = reinterpret_cast<__m256i_u*>(target + at);
    _mm256_storeu_si256(to, _mm256_loadu_si256(from));
    _mm256_storeu_si256(to + 1, _mm256_loadu_si256(from + 1));
  }
  std::memcpy(target + at, source + at, size_bytes - at);
}

inline std::vector<FlatLoop> vector_loops() {
  if (!__builtin_cpu_supports("avx2")) return {};
  return {stream_lines<kNoPrefetch, 0>,
          stream_lines<kAllLevels, 2048>,
          stream_lines<kNonTemporal, 2048>,
          stream_lines<kSecondLevel, 16384, 4, 4096>,
          stream_lines<kSecondLevel, 2048, 4>,
          stream_lines_spread,
          store_lines};
}

#else

inline std::vector<FlatLoop> vector_loops() { return {}; }

#endif

inline void copy_by_lines(std::byte* target, const std::byte* source, std::size_t size_bytes) {
  std::size_t at = 0;
  for (; at + 64 <= size_bytes; at += 64) std::memcpy(target + at, source + at, 64);
  std::memcpy(target + at, source + at, size_bytes - at);
}

inline std::vector<FlatLoop> flat_loops() {
  std::vector<FlatLoop> loops = vector_loops();
  loops.push_back(copy_by_memcpy);
  loops.push_back(copy_by_lines);
  return loops;
}

inline std::vector<Baseline> memcpy_and_ceiling(const FlatCopy& copy) {
  std::vector<Baseline> baselines = {copy.by_memcpy()};
  for (const FlatLoop loop : flat_loops()) baselines.push_back({"ceiling", copy.by(loop)});
  return baselines;
}

}  // namespace bench
