// SPDX-License-Identifier: Apache-2.0
// Streaming, included after moves.inc into each namespace that supplies:
//
//   stream_line(target, source)   for a target that is aligned to a line
//   stream_lane(target, source)   for a target that is aligned to a lane
//   stream_register(target, lanes), load_lanes(first, last)
//   fence()
//
// A line that a range only partly covers may hold other bytes too, so it gets ordinary stores.

// Where a compiler can tell that the size is small, it would spell out each case at every call.
SHARDMATH_DETAIL_NOINLINE inline void move_part_of_line(std::byte* target, const std::byte* source,
                                                        std::int64_t bytes) {
  std::memcpy(target, source, to_size(bytes));
}

SHARDMATH_DETAIL_NOINLINE inline void close_seam(Seam& seam) {
  if (seam.end == nullptr) return;
  const std::int64_t held = offset_in_line(seam.end);
  move_part_of_line(seam.end - held, seam.bytes + kLineBytes - held, held);
  seam.end = nullptr;
}

// The bytes of a range, as they lie in its source. Conversions have another kind.
struct PlainBytes {
  static constexpr std::int64_t kLineSourceBytes = kLineBytes;
  static constexpr bool kLoadsEarly = false;

  SHARDMATH_DETAIL_ALWAYS_INLINE void read_line(std::byte* line, std::int64_t at) const {
    move<kLineBytes>(line, source + at);
  }
  SHARDMATH_DETAIL_ALWAYS_INLINE void read_head(std::byte* head, std::int64_t bytes) const {
    move_part_of_line(head, source, bytes);
  }

  const std::byte* source;
};

// A load waits for a streaming store just before it that has the same place in its page. So Zen 1
// is half as fast if the target lies up to two lines further into its page than what is loaded, as
// a buffer from malloc does beside one from mmap. Loading two lines early avoids that.
struct LongBytes : PlainBytes {
  static constexpr bool kLoadsEarly = true;

  // Returns how far it got from `at`. That is nowhere if the early loads are the ones that wait.
  template <class Hints>
  SHARDMATH_DETAIL_ALWAYS_INLINE std::int64_t stream_lines(std::byte* target, std::int64_t at,
                                                           std::int64_t bytes,
                                                           Hints& prefetches) const {
    constexpr std::int64_t kEarlyBytes = 2 * kLineBytes;
    constexpr std::size_t kHeldCount = kEarlyBytes / sizeof(Lanes);
    const std::int64_t lead_bytes = offset_in_page(address_of(target) - address_of(source));
    if (bytes < 4 * kEarlyBytes || (lead_bytes > kEarlyBytes && lead_bytes <= 2 * kEarlyBytes))
      return at;
    Lanes held[kHeldCount];
    SHARDMATH_DETAIL_UNROLL(4)
    for (std::size_t i = 0; i < kHeldCount; ++i)
      held[i] = load_register(source + at + i * sizeof(Lanes));
    for (; at + 2 * kEarlyBytes <= bytes; at += kEarlyBytes) {
      SHARDMATH_DETAIL_UNROLL(2)
      for (std::size_t i = 0; i < kHeldCount; i += 2) {
        prefetches.issue_one();
        const std::byte* const early = source + at + kEarlyBytes + i * sizeof(Lanes);
        const Lanes low = load_register(early);
        const Lanes high = load_register(early + sizeof(Lanes));
        stream_register(target + at + i * sizeof(Lanes), held[i]);
        stream_register(target + at + (i + 1) * sizeof(Lanes), held[i + 1]);
        held[i] = low;
        held[i + 1] = high;
      }
    }
    return at;
  }
};

template <class Range, class Hints>
SHARDMATH_DETAIL_ALWAYS_INLINE void stream_range(Seam& seam, std::byte* target, Range range,
                                                 std::int64_t bytes, Hints& prefetches) {
  if (seam.end != nullptr && (seam.end != target || bytes < kLineBytes)) close_seam(seam);
  if (bytes < kLineBytes) return range.read_head(target, bytes);
  const bool continues = seam.end != nullptr;
  const std::int64_t head = -offset_in_line(target) & (kLineBytes - 1);
  if (continues) {
    range.read_line(seam.bytes + kLineBytes, 0);
  } else if (head > 0) {
    range.read_head(target, head);
  }
  std::int64_t at = head;
  if constexpr (Range::kLoadsEarly) at = range.stream_lines(target, at, bytes, prefetches);
  for (; at + kLineBytes <= bytes; at += kLineBytes) {
    prefetches.issue_one();
    std::byte line[kLineBytes];  // it stays in registers
    range.read_line(line, at);
    stream_line(target + at, line);
  }
  // Last, since a load that spans two recent stores has to wait for them.
  if (continues) {
    prefetches.issue_one();
    stream_line(target + head - kLineBytes, seam.bytes + head);
  }
  seam.end = at < bytes ? target + bytes : nullptr;
  if (at < bytes) range.read_line(seam.bytes, bytes - kLineBytes);
}

inline const std::byte* stream_block(Span<TargetRange> ranges, const Address* cursors,
                                     const std::byte* scratch, Seam* seams,
                                     BlockPrefetches& given) {
  BlockPrefetches prefetches = given.copy();
  const TargetRange* range = ranges.begin();
  // Ranges of whole lines need no seam. With less to do, the next one's page is looked up sooner.
  for (; range != ranges.end(); ++range) {
    Address target = offset_by(cursors[range->cursor], range->offset);
    const Address end = offset_by(target, range->size_bytes);
    if ((target | end) % kLineBytes != 0) break;
    for (; target != end; target += kLineBytes, scratch += kLineBytes) {
      prefetches.issue_one();
      stream_line(byte_at(target), scratch);
    }
  }
  for (; range != ranges.end(); ++range) {
    const std::int64_t size_bytes = range->size_bytes;
    stream_range(seams[range->seam], byte_at(offset_by(cursors[range->cursor], range->offset)),
                 PlainBytes{scratch}, size_bytes, prefetches);
    scratch += size_bytes;
  }
  given.next = prefetches.next;
  return scratch;
}

inline void stream_lanes(Span<TargetRange> ranges, const Address* cursors, Address source,
                         const Address* lane, Seam* seams, BlockPrefetches& given) {
  BlockPrefetches prefetches = given.copy();
  const auto source_of = [source](Address offset) { return byte_at(source + offset); };
  for (const TargetRange range : ranges) {
    Seam& seam = seams[range.seam];
    std::byte* target = byte_at(offset_by(cursors[range.cursor], range.offset));
    std::byte* const end = target + range.size_bytes;
    SHARDMATH_DETAIL_DEBUG_ASSERT(range.size_bytes >= kLineBytes &&
                                  (offset_in_line(target) | range.size_bytes) % kLaneBytes == 0);
    if (seam.end == target) {
      prefetches.issue_one();
      for (std::int64_t held = offset_in_line(target); held > 0; held -= kLaneBytes) {
        stream_lane(target - held, seam.bytes + kLineBytes - held);
      }
      for (; offset_in_line(target) != 0; target += kLaneBytes)
        stream_lane(target, source_of(*lane++));
    } else {
      if (seam.end != nullptr) close_seam(seam);
      for (; offset_in_line(target) != 0; target += kLaneBytes)
        move<kLaneBytes>(target, source_of(*lane++));
    }
    for (; end - target >= kLineBytes; target += kLineBytes, lane += 4) {
      prefetches.issue_one();
      stream_register(target, load_lanes(source_of(lane[0]), source_of(lane[1])));
      stream_register(target + sizeof(Lanes), load_lanes(source_of(lane[2]), source_of(lane[3])));
    }
    seam.end = target != end ? end : nullptr;
    for (; target != end; target += kLaneBytes) {
      move<kLaneBytes>(seam.bytes + kLineBytes - (end - target), source_of(*lane++));
    }
  }
  given.next = prefetches.next;
}

// Takes less than a line, such as the padding between two rows, if it carries on from the seam.
SHARDMATH_DETAIL_ALWAYS_INLINE bool extend_seam(Seam& seam, const std::byte* target,
                                                const std::byte* source, std::int64_t size_bytes) {
  if (size_bytes >= kLineBytes || seam.end != target) return false;
  const std::int64_t held = offset_in_line(seam.end);
  move_part_of_line(seam.bytes + kLineBytes, source, size_bytes);
  if (held + size_bytes >= kLineBytes) stream_line(seam.end - held, seam.bytes + kLineBytes - held);
  seam.end = held + size_bytes == kLineBytes ? nullptr : seam.end + size_bytes;
  const Lanes low = load_register(seam.bytes + size_bytes);
  const Lanes high = load_register(seam.bytes + size_bytes + sizeof(Lanes));
  store_register(seam.bytes, low);
  store_register(seam.bytes + sizeof(Lanes), high);
  return true;
}

inline void stream_run(Seam& seam, std::byte* target, const std::byte* source,
                       std::int64_t size_bytes, RunPrefetches& given) {
  if (extend_seam(seam, target, source, size_bytes)) return;
  RunPrefetches prefetches = given.copy();
  stream_range(seam, target, LongBytes{{source}}, size_bytes, prefetches);
  given.at = prefetches.at;
}

inline void stream_spread_run(Seam& seam, std::byte* target, const std::byte* source,
                              std::int64_t size_bytes, SpreadPrefetches& given) {
  SpreadPrefetches prefetches{reloaded(given.places), reloaded(given.issued)};
  stream_range(seam, target, LongBytes{{source}}, size_bytes, prefetches);
  given.issued = prefetches.issued;
}

inline void move_prefetched(std::byte* target, const std::byte* source, std::int64_t size_bytes,
                            RunPrefetches source_prefetches, RunPrefetches target_prefetches) {
  std::int64_t at = smaller(-offset_in_line(target) & (kLineBytes - 1), size_bytes);
  move_part_of_line(target, source, at);
  for (; at + kLineBytes <= size_bytes; at += kLineBytes) {
    source_prefetches.issue_one();
    target_prefetches.issue_one();
    move<kLineBytes>(target + at, source + at);
  }
  source_prefetches.issue_one();
  target_prefetches.issue_one();
  move_part_of_line(target + at, source + at, size_bytes - at);
}

inline void finish_streams(Seam* seams, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) close_seam(seams[i]);
  fence();
}
