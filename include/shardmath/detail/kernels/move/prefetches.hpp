// SPDX-License-Identifier: Apache-2.0
// The orders in which streaming kernels prefetch their sources.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/kernels/move/matrix.hpp"
#include "shardmath/unstable/tuning.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

SHARDMATH_DETAIL_ALWAYS_INLINE void prefetch([[maybe_unused]] Address address,
                                             [[maybe_unused]] Prefetch kind) {
#ifdef __GNUC__
  if (__builtin_expect(kind == Prefetch::kAllLevels, 1)) {
    __builtin_prefetch(byte_at(address), 0, 3);
  } else if (kind == Prefetch::kSecondLevel) {
    __builtin_prefetch(byte_at(address), 0, 2);
  } else if (kind == Prefetch::kNonTemporal) {
    __builtin_prefetch(byte_at(address), 0, 0);
  }
#endif
}

// A field that has just been stored, loaded by itself. The compiler might load it together with the
// next, and that load would have to wait for every streaming store before it.
template <class T>
SHARDMATH_DETAIL_ALWAYS_INLINE T reloaded(const T& field) {
  return *static_cast<const volatile T*>(&field);
}

// Streaming kernels prefetch a line for each that they write: memory is fastest when reads and
// writes alternate. For a block, a table says which: an offset from one of the next block's
// cursors.
struct BlockPrefetches {
  static constexpr int kCursorBits = 9;

  static std::int64_t entry(std::size_t cursor, std::int64_t offset_bytes) {
    return advanced(to_int64(cursor), offset_bytes, 1 << kCursorBits);
  }

  SHARDMATH_DETAIL_ALWAYS_INLINE void issue_one() {
    if (next == end) return;
    prefetch(offset_by(cursors[*next & ((1 << kCursorBits) - 1)], *next >> kCursorBits), kind);
    ++next;
  }

  // At most that many.
  void issue(std::size_t count) {
    BlockPrefetches some = copy();
    some.end = some.next + smaller(count, static_cast<std::size_t>(some.end - some.next));
    while (some.next != some.end) some.issue_one();
    next = some.next;
  }

  BlockPrefetches copy() const {
    return {reloaded(next), reloaded(end), reloaded(cursors), reloaded(kind)};
  }

  const std::int64_t* next;
  const std::int64_t* end;
  const Address* cursors;
  Prefetch kind;
};

// One line after another.
struct LinePrefetches {
  SHARDMATH_DETAIL_ALWAYS_INLINE void issue_one() {
    prefetch(next, Prefetch::kAllLevels);
    next += kLineBytes;
  }

  Address next;
};

// For a long run: further along its source, and then the start of the next run's.
struct RunPrefetches {
  SHARDMATH_DETAIL_ALWAYS_INLINE void issue_one() {
    const Address line = at < end ? at : at - end + next_run;
    prefetch(line, kind);
    if (step_bytes > kLineBytes) prefetch(offset_by(line, step_bytes / 2), kind);
    at = offset_by(at, step_bytes);
  }

  RunPrefetches copy() const {
    return {reloaded(at), reloaded(end), reloaded(next_run), reloaded(step_bytes), reloaded(kind)};
  }

  Address at;
  Address end;
  Address next_run;
  std::int64_t step_bytes;  // of the source, for each line of the target
  Prefetch kind;
};

// Some processors read memory faster from several distant places at once than along one. These take
// a line from each place in turn: a0 b0 ... h0 a1 b1 ...
struct SpreadPrefetches {
  static constexpr std::size_t kPlaceCount = 8;
  static constexpr std::int64_t kPlaceBytes = 8 << 10;  // about how much to take from each

  // They lose a tenth on a source that the last cache holds, which is about three times the size
  // from which a run streams.
  static bool suit(const Tuning& tuning, std::int64_t size_bytes) {
    return tuning.spreads_prefetches && size_bytes / 3 >= tuning.streaming_bytes;
  }

  // How far each place has got.
  Address done_bytes() const { return issued / kPlaceCount * kLineBytes; }

  SHARDMATH_DETAIL_ALWAYS_INLINE void issue_one() {
    prefetch(places[issued % kPlaceCount] + done_bytes(), Prefetch::kAllLevels);
    ++issued;
  }

  const Address* places;
  std::size_t issued;
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
