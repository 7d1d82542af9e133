// SPDX-License-Identifier: Apache-2.0
// 4-bit elements in registers. Included after bits.inc into each namespace that supplies what
// transpose.inc needs, and:
//
//   Pairs             a register of 16-bit numbers
//   join_pairs(a, b)  in each lane, 0xyx for each number 0x0y0x of a, and then of b
//   deal_halves(a)    the half lanes 0 1 2 3 as 0 2 1 3, or a itself if it is one lane

// The rows that XLA's 4-bit tiles interleave.
inline constexpr std::size_t kNibbleWays = 8;

// Loads the register that starts at that byte, or half a byte further on.
SHARDMATH_DETAIL_ALWAYS_INLINE Lanes load_nibbles(const std::byte* source, bool is_shifted) {
  std::byte word[sizeof(Words)];  // it stays in a register
  if (!is_shifted) return load_register(source);
  shift_word<Words>(word, source, 4);
  return load_register(word);
}

inline void unpack_register(std::byte* target, const std::byte* source) {
  const auto packed = Pairs(deal_halves(load_register(source)));
  const auto low = Lanes(packed & 0x0f0f);
  const auto high = Lanes(packed >> 4 & 0x0f0f);
  store_register(target, zip_low<1>(low, high));
  store_register(target + sizeof(Lanes), zip_high<1>(low, high));
}

inline void pack_register(std::byte* target, const std::byte* source) {
  const Pairs a = Pairs(load_register(source)) & 0x0f0f;
  const Pairs b = Pairs(load_register(source + sizeof(Lanes))) & 0x0f0f;
  store_register(target, deal_halves(join_pairs(a, b)));
}

// In both, the last step overlaps the one before it.
inline bool unpack_nibbles(std::byte* target, const std::byte* source, std::int64_t byte_count) {
  constexpr std::int64_t kStep = sizeof(Lanes);
  const std::int64_t last = byte_count - kStep;
  if (last < 0) return false;
  for (std::int64_t at = 0; at < last; at += kStep) unpack_register(target + 2 * at, source + at);
  unpack_register(target + 2 * last, source + last);
  return true;
}

inline bool pack_nibbles(std::byte* target, const std::byte* source, std::int64_t byte_count) {
  constexpr std::int64_t kStep = sizeof(Lanes);
  const std::int64_t last = byte_count - kStep;
  if (last < 0) return false;
  for (std::int64_t at = 0; at < last; at += kStep) pack_register(target + at, source + 2 * at);
  pack_register(target + last, source + 2 * last);
  return true;
}

// Makes a transpose of eight columns of bytes one of nibbles. A byte of a column holds two rows,
// and a byte of a row two columns, so each pair of columns trades a nibble:
//
//   columns a and b   a1 a0   b1 b0      <-->      b0 a0   b1 a1   bytes of rows 0 and 1
template <bool Interleaves>
SHARDMATH_DETAIL_ALWAYS_INLINE void trade_nibbles(Lanes (&lanes)[8]) {
  Lanes traded[8];
  SHARDMATH_DETAIL_UNROLL(4)
  for (std::size_t pair = 0; pair < 4; ++pair) {
    const auto a = Pairs(lanes[Interleaves ? 2 * pair : pair]);
    const auto b = Pairs(lanes[Interleaves ? 2 * pair + 1 : pair + 4]);
    const Pairs difference = (a >> 4 ^ b) & 0x0f0f;
    traded[Interleaves ? pair : 2 * pair] = Lanes(a ^ difference << 4);
    traded[Interleaves ? pair + 4 : 2 * pair + 1] = Lanes(b ^ difference);
  }
  SHARDMATH_DETAIL_UNROLL(8)
  for (std::size_t i = 0; i < 8; ++i) lanes[i] = traded[i];
}
