// SPDX-License-Identifier: Apache-2.0
// Streams a NibbleJob, whose rows may start inside a byte. It is included after bits.inc,
// stream.inc and transpose.inc.

inline constexpr std::size_t kNibbleRowCount = 8;

// Loads the register that starts at that byte, or half a byte further on.
SHARDMATH_DETAIL_ALWAYS_INLINE Lanes load_nibbles(const std::byte* source, bool is_shifted) {
  std::byte word[sizeof(Words)];  // it stays in a register
  if (!is_shifted) return load_register(source);
  shift_word<Words>(word, source, 4);
  return load_register(word);
}

// From registers.
inline void stream_nibble_tiles(const NibbleJob& job) {
  constexpr std::int64_t kAheadBytes = 256;
  const std::int64_t first_bit = job.first_bit;
  const std::int64_t pitch_bits = job.pitch_bits;
  std::byte* target = byte_at(job.tiles);
  const Address end = offset_by(job.rows, job.block_count * job.block_row_bytes);
  for (Address source = job.rows; source != end; source += sizeof(Lanes)) {
    Lanes lanes[kNibbleRowCount];
    SHARDMATH_DETAIL_UNROLL(8)
    for (std::size_t i = 0; i < kNibbleRowCount; ++i) {
      const std::int64_t bit = first_bit + to_int64(i) * pitch_bits;
      prefetch(offset_by(source, (bit >> 3) + kAheadBytes), Prefetch::kAllLevels);
      lanes[i] = load_nibbles(byte_at(offset_by(source, bit >> 3)), bit % 8 != 0);
    }
    trade_nibbles<true>(lanes);
    rotate_cells<1, kNibbleRowCount>(lanes);
    SHARDMATH_DETAIL_UNROLL(16)
    for (std::size_t i = 0; i < 2 * kNibbleRowCount; ++i, target += kLaneBytes)
      stream_lane_of(target, lanes[i % kNibbleRowCount], i / kNibbleRowCount);
  }
}

// As stream_tile_rows, each row has a scratch that starts with the end of the block before. The
// lines at its two ends hold other bits too, and get ordinary stores.
inline void stream_nibble_rows(const NibbleJob& given) {
  constexpr std::int64_t kLineBits = 8 * kLineBytes;
  const NibbleJob job = given;  // a copy, which the stores cannot alias
  const std::int64_t block_bits = 8 * job.block_row_bytes;
  const std::int64_t block_bytes = to_int64(kNibbleRowCount) * job.block_row_bytes;
  // The bits are counted from the start of a cache line.
  std::byte* const rows = byte_at(job.rows - job.rows % kLineBytes);
  const std::int64_t first_bit = job.first_bit + 8 * offset_in_line(byte_at(job.rows));
  Address scratches[kNibbleRowCount];
  for (std::size_t i = 0; i < kNibbleRowCount; ++i) {
    scratches[i] = offset_by(address_of(job.scratch),
                             kLineBytes + to_int64(i) * (kLineBytes + job.block_row_bytes));
    const Address start =
        offset_by(address_of(rows), (first_bit + to_int64(i) * job.pitch_bits) >> 3);
    prefetch(start, Prefetch::kAllLevels);
    prefetch(offset_by(start, job.block_count * job.block_row_bytes), Prefetch::kAllLevels);
  }
  for (std::int64_t block = 0; block < job.block_count; ++block) {
    kTransposes.nibbles[0]({1, {job.block_row_bytes, 0, 0}, {kNibbleRowCount, 0, 0}},
                           offset_by(job.tiles, block * block_bytes), 0, scratches);
    Address ahead = offset_by(job.tiles, (block + 1) * block_bytes);
    std::int64_t start_bit = first_bit + block * block_bits;
    for (const Address scratch : scratches) {
      const std::int64_t held_bits = start_bit & (kLineBits - 1);
      const std::int64_t end = block_bits - held_bits;
      std::int64_t at = -held_bits;
      if (block == 0) {
        at += kLineBits;
        move_bits({byte_at(scratch), rows, 0, start_bit, at, {1, 0, 0}});
      }
      std::byte* line = rows + ((start_bit + at) >> 3);
      const std::byte* from = byte_at(offset_by(scratch, at >> 3));
      const bool is_shifted = at % 8 != 0;
      for (; at != end;
           at += kLineBits, ahead += kLineBytes, line += kLineBytes, from += kLineBytes) {
        prefetch(ahead, Prefetch::kAllLevels);
        const Lanes low = load_nibbles(from, is_shifted);
        const Lanes high = load_nibbles(from + sizeof(Lanes), is_shifted);
        stream_register(line, low);
        stream_register(line + sizeof(Lanes), high);
      }
      if (block == job.block_count - 1)
        move_bits({byte_at(scratch), rows, end, start_bit + end, held_bits, {1, 0, 0}});
      move<kLineBytes>(byte_at(scratch) - kLineBytes,
                       byte_at(scratch) + job.block_row_bytes - kLineBytes);
      start_bit += job.pitch_bits;
    }
  }
}
