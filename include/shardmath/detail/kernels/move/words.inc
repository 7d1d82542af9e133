// SPDX-License-Identifier: Apache-2.0
// Streams a WordLine straight from its sources, in stores of 8 and 4 bytes, which need no
// alignment. It is included into a namespace that supplies stream_word<Word>(target, source).
//
// Each other load or jump for a run costs a twentieth of the speed. So the kernels are unrolled for
// the size of a run, and copy what they need of the line, which the stores could alias.

inline constexpr std::int64_t kWordBytes = 8;
inline constexpr std::int64_t kAnyWordCount = 0;

// For a run of that many whole words, and perhaps half of another.
template <std::int64_t WordCount>
SHARDMATH_DETAIL_ALWAYS_INLINE void stream_words(std::byte* target, const std::byte* source,
                                                 std::int64_t run_bytes) {
  constexpr bool kIsKnown = WordCount != kAnyWordCount;
  constexpr std::int64_t kMostBytes = kIsKnown ? WordCount * kWordBytes : kLineBytes - kWordBytes;
  SHARDMATH_DETAIL_UNROLL(8)
  for (std::int64_t at = 0; at < kMostBytes; at += kWordBytes) {
    if (!kIsKnown && __builtin_expect(run_bytes < at + kWordBytes, 0)) break;
    stream_word<long long>(target + at, source + at);
  }
  const std::int64_t half_at = kIsKnown ? kMostBytes : run_bytes - 4;
  if (__builtin_expect((run_bytes & 4) != 0, 1))
    stream_word<int>(target + half_at, source + half_at);
}

template <std::int64_t WordCount>
void join_words(const WordLine& given, std::int64_t row, std::int64_t end_row) {
  const WordLine line = given;
  std::byte* target = byte_at(offset_by(line.target, row * line.row_bytes));
  const std::byte* const end = byte_at(offset_by(line.target, end_row * line.row_bytes));
  Address last = offset_by(line.last.source, row * line.last.stride);
  for (std::int64_t offset = row * line.stride; target < end; offset += line.stride) {
    std::int64_t ahead_bytes = line.ahead_bytes;
    for (const Address source : line.sources) {
      prefetch(offset_by(source, offset + ahead_bytes), Prefetch::kAllLevels);
      stream_words<WordCount>(target, byte_at(offset_by(source, offset)), line.run_bytes);
      target += line.run_bytes;
      ahead_bytes += line.stagger_bytes;
    }
    if (line.last.run_bytes == 0) continue;
    prefetch(offset_by(last, ahead_bytes), Prefetch::kAllLevels);
    stream_words<kAnyWordCount>(target, byte_at(last), line.last.run_bytes);
    target += line.last.run_bytes;
    last = offset_by(last, line.last.stride);
  }
}

// Only the kernel for any size takes a last column.
template <std::int64_t WordCount>
void split_words(const WordLine& given, std::int64_t row, std::int64_t end_row) {
  const WordLine line = given;
  std::byte* target = byte_at(offset_by(line.target, row * line.row_bytes));
  const std::byte* const end = byte_at(offset_by(line.target, end_row * line.row_bytes));
  Address source = offset_by(line.sources[0], row * line.stride);
  Address ahead = offset_by(line.prefetched, row * line.stride);
  for (; target < end; target += line.row_bytes) {
    prefetch(ahead, Prefetch::kAllLevels);
    stream_words<WordCount>(target, byte_at(source), line.run_bytes);
    if constexpr (WordCount == kAnyWordCount)
      stream_words<kAnyWordCount>(target + line.run_bytes, byte_at(line.last.source),
                                  line.last.run_bytes);
    source = offset_by(source, line.stride);
    ahead = offset_by(ahead, line.row_bytes);
  }
}

inline WordStream find_word_join(const WordLine& line) {
  static constexpr WordStream kByWordCount[] = {join_words<kAnyWordCount>,
                                                join_words<1>,
                                                join_words<2>,
                                                join_words<3>,
                                                join_words<4>,
                                                join_words<5>,
                                                join_words<6>,
                                                join_words<7>};
  return kByWordCount[line.run_bytes / kWordBytes];
}

inline WordStream find_word_split(const WordLine& line) {
  static constexpr WordStream kByWordCount[] = {split_words<kAnyWordCount>,
                                                split_words<1>,
                                                split_words<2>,
                                                split_words<3>,
                                                split_words<4>,
                                                split_words<5>,
                                                split_words<6>,
                                                split_words<7>};
  return kByWordCount[line.last.run_bytes > 0 ? kAnyWordCount : line.run_bytes / kWordBytes];
}
