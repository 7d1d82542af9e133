// SPDX-License-Identifier: Apache-2.0
// The bytes that a strided view covers, and whether two views have one in common.
//
//   even columns   aa..aa..aa..      a run of 2, 3 times, 4 apart
//   odd columns    ..bb..bb..bb      their ranges overlap, but they share no byte
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/lowering/addressing.hpp"
#include "shardmath/detail/lowering/footprint.hpp"
#include "shardmath/detail/support/vector.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// A run of bytes, repeated by loops whose strides are positive and ascend.
struct ByteSet {
  std::uint64_t begin;  // an address, or an offset in a file
  std::int64_t run_bytes;
  const Digit* loops;
  std::size_t loop_count;

  std::uint64_t end() const {
    std::int64_t size_bytes = run_bytes;
    for (std::size_t i = 0; i < loop_count; ++i) {
      size_bytes += (loops[i].count - 1) * loops[i].stride;
    }
    return begin + static_cast<std::uint64_t>(size_bytes);
  }
  std::int64_t longest_stride() const { return loop_count == 0 ? 0 : loops[loop_count - 1].stride; }
};

// A ByteSet within a buffer that has no address yet. Its loops lie in a pool, which may still grow.
struct BytePattern {
  std::int64_t offset_bytes = 0;
  std::int64_t run_bytes = 0;
  std::uint32_t first_loop = 0;
  std::uint32_t loop_count = 0;

  ByteSet at(std::uint64_t buffer_start, Span<Digit> pool) const {
    return {buffer_start + static_cast<std::uint64_t>(offset_bytes), run_bytes,
            pool.data() + first_loop, loop_count};
  }
};

// The pattern of a run at `offset` and any loops around it, all in units of which a byte has
// `per_byte`. A loop that does not step by whole bytes counts with its gaps.
SHARDMATH_DETAIL_COLD SHARDMATH_DETAIL_NOINLINE inline BytePattern make_pattern(
    std::int64_t offset, std::int64_t run, Span<Digit> loops, std::int64_t per_byte,
    Vector<Digit>& pool) {
  const std::size_t first = pool.size();
  for (const Digit& loop : loops) {
    if (loop.count <= 1 || loop.stride == 0) continue;
    if (loop.stride < 0) offset += (loop.count - 1) * loop.stride;
    const Digit upwards{loop.count, magnitude(loop.stride)};
    if (upwards.stride % per_byte != 0) {
      run += (upwards.count - 1) * upwards.stride;
      continue;
    }
    pool.push_back(upwards);
    std::size_t place = pool.size() - 1;
    for (; place > first && pool[place - 1].stride > upwards.stride; --place) {
      pool[place] = pool[place - 1];
    }
    pool[place] = upwards;
  }

  std::int64_t run_bytes = ceil_div(offset % per_byte + run, per_byte);
  std::size_t end = first;
  for (std::size_t i = first; i < pool.size(); ++i) {
    const Digit loop{pool[i].count, pool[i].stride / per_byte};
    if (end == first && loop.stride <= run_bytes) {
      run_bytes += (loop.count - 1) * loop.stride;
    } else {
      pool[end++] = loop;
    }
  }
  pool.resize(end);
  return {offset / per_byte, run_bytes, static_cast<std::uint32_t>(first),
          static_cast<std::uint32_t>(end - first)};
}

// Exact. It takes the longest stride of either set apart, and follows only the turns that reach
// into the other set's range.
SHARDMATH_DETAIL_COLD inline bool share_a_byte(const ByteSet& a, const ByteSet& b) {
  const std::uint64_t b_end = b.end();
  if (a.begin >= b_end || b.begin >= a.end()) return false;
  if (a.longest_stride() < b.longest_stride()) return share_a_byte(b, a);
  if (a.loop_count == 0) return true;

  ByteSet turn{a.begin, a.run_bytes, a.loops, a.loop_count - 1};
  const auto stride = static_cast<std::uint64_t>(a.longest_stride());
  const auto count = static_cast<std::uint64_t>(a.loops[turn.loop_count].count);
  const std::uint64_t first_end = turn.end();
  for (std::uint64_t i = b.begin < first_end ? 0 : (b.begin - first_end) / stride + 1; i < count;
       ++i) {
    turn.begin = a.begin + i * stride;
    if (turn.begin >= b_end) break;
    if (share_a_byte(turn, b)) return true;
  }
  return false;
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
