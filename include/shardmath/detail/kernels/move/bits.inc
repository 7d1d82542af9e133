// SPDX-License-Identifier: Apache-2.0
// Copies of packed elements, included into each instruction set's namespace, which supplies:
//
//   Words   one or more 64-bit words, with >>, << and |

// Copies one Word that starts `shift` bits into the source. The Word one byte further on supplies
// the top bits, and repeats the others.
template <class Word>
SHARDMATH_DETAIL_ALWAYS_INLINE void shift_word(std::byte* target, const std::byte* source,
                                               int shift) {
  Word word;
  std::memcpy(&word, source, sizeof(Word));
  if (shift != 0) {
    Word next;
    std::memcpy(&next, source + 1, sizeof(Word));
    word = static_cast<Word>((word >> shift) | (next << (8 - shift)));
  }
  std::memcpy(target, &word, sizeof(Word));
}

template <class Word>
SHARDMATH_DETAIL_ALWAYS_INLINE void shift_words(std::byte* target, const std::byte* source,
                                                std::int64_t bytes, int shift) {
  const std::int64_t last = bytes - to_int64(sizeof(Word));
  for (std::int64_t at = 0; at < last; at += to_int64(sizeof(Word))) {
    shift_word<Word>(target + at, source + at, shift);
  }
  shift_word<Word>(target + last, source + last, shift);
}

SHARDMATH_DETAIL_ALWAYS_INLINE void shift_bytes(std::byte* target, const std::byte* source,
                                                std::int64_t bytes, int shift) {
  if (kLittleEndian && bytes >= to_int64(sizeof(Words))) {
    shift_words<Words>(target, source, bytes, shift);
  } else if (kLittleEndian && bytes >= 8) {
    shift_words<std::uint64_t>(target, source, bytes, shift);
  } else if (bytes > 0) {
    shift_words<std::uint8_t>(target, source, bytes, shift);
  }
}

// For `count` bits that lie within one byte of the target.
SHARDMATH_DETAIL_ALWAYS_INLINE void merge_bits(const BitJob& job, std::int64_t source_bit,
                                               std::int64_t target_bit, std::int64_t count) {
  const auto low = std::to_integer<unsigned>(job.source[source_bit >> 3]);
  const auto high = std::to_integer<unsigned>(job.source[(source_bit + count - 1) >> 3]);
  const auto bits =
      static_cast<std::byte>((low | high << 8) >> (source_bit & 7) << (target_bit & 7));
  const auto mask = static_cast<std::byte>(((1U << count) - 1) << (target_bit & 7));
  std::byte& cell = job.target[target_bit >> 3];
  cell = (cell & ~mask) | (bits & mask);
}

inline void move_bits(const BitJob& given) {
  const BitJob job = given;  // a copy, which the stores cannot alias
  for (std::int64_t row = 0; row < job.rows.count; ++row) {
    std::int64_t from = job.source_bit + row * job.rows.source_stride;
    std::int64_t to = job.target_bit + row * job.rows.target_stride;
    const std::int64_t head = smaller(-to & 7, job.run_bits);
    const std::int64_t body = (job.run_bits - head) & ~7;
    if (head > 0) merge_bits(job, from, to, head);
    from += head;
    to += head;
    shift_bytes(job.target + (to >> 3), job.source + (from >> 3), body >> 3,
                static_cast<int>(from & 7));
    if (head + body < job.run_bits)
      merge_bits(job, from + body, to + body, job.run_bits - head - body);
  }
}
