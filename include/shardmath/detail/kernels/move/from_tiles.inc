// SPDX-License-Identifier: Apache-2.0
// Streams the rows that a row of tiles holds: see TileJob. It is included after splits.inc.

// Reads a register of each row of a group. The rows lie `pitch` apart in scratch.
template <std::size_t Ways>
SHARDMATH_DETAIL_ALWAYS_INLINE void read_step(const std::byte* source, std::byte* scratch,
                                              std::int64_t pitch) {
  Lanes lanes[Ways];
  if constexpr (Ways == 1) {
    lanes[0] = load_register(source);
  } else {
    load_deinterleaved<4 / Ways>(source, lanes);
  }
  SHARDMATH_DETAIL_UNROLL(4)
  for (std::size_t i = 0; i < Ways; ++i) store_register(scratch + to_int64(i) * pitch, lanes[i]);
}

// Interleaved rows take so long to read that they prefetch half as much meanwhile.
template <std::size_t Ways>
SHARDMATH_DETAIL_ALWAYS_INLINE void read_group(const std::byte* source, const std::uint16_t* step,
                                               std::byte* scratch, std::int64_t row_bytes,
                                               std::int64_t pitch, Address& ahead) {
  for (const std::byte* const end = scratch + row_bytes; scratch != end;) {
    read_step<Ways>(source + *step++, scratch, pitch);
    scratch += sizeof(Lanes);
    if constexpr (Ways > 1) {
      prefetch(ahead, Prefetch::kAllLevels);
      ahead += kLineBytes;
    }
    // A step this short costs little more than its loop.
    if constexpr (Ways < 4) {
      read_step<Ways>(source + *step++, scratch, pitch);
      scratch += sizeof(Lanes);
    }
  }
}

// Writes the cache line in which each row starts, whose first bytes are in the second half of its
// seam. Where that takes ordinary stores, the next row of tiles has its line prefetched.
SHARDMATH_DETAIL_NOINLINE inline void start_rows(const TileJob& job) {
  const TileShape& shape = job.shape;
  for (std::int64_t row = 0; row < shape.row_count; ++row) {
    Seam& seam = job.seams[row];
    std::byte* const target = byte_at(offset_by(job.rows, row * shape.pitch));
    const std::int64_t held = offset_in_line(target);
    if (seam.end != target) close_seam(seam);
    if (seam.end != nullptr || held == 0) {
      stream_line(target - held, seam.bytes + kLineBytes - held);
    } else {
      move_part_of_line(target, seam.bytes + kLineBytes, kLineBytes - held);
      prefetch(offset_by(address_of(target), shape.row_count * shape.pitch), Prefetch::kAllLevels);
    }
  }
}

// The caller gives the row's seam its last bytes.
inline void end_row(const TileJob& job, std::int64_t row) {
  std::byte* const end =
      byte_at(offset_by(job.rows, row * job.shape.pitch + job.tile_count * job.shape.row_bytes));
  job.seams[row].end = offset_in_line(end) > 0 ? end : nullptr;
}

// Each row has its own scratch, which holds elements as the tiles do, and follows the end of what
// the block before gave it. So its lines are whole wherever it lies in the target. Range is the
// kind of range that is streamed from there. A tile has whole cache lines of each row.
template <std::size_t Ways, class Range>
void stream_from_tiles(const TileJob& job) {
  constexpr std::int64_t kKeptBytes = Range::kLineSourceBytes;
  const TileShape& shape = job.shape;
  const std::int64_t scratch_pitch = shape.scratch_pitch_bytes();
  const std::int64_t row_pitch = shape.pitch;
  const std::uint16_t* const groups_end = shape.from.groups + to_size(shape.row_count) / Ways;
  Address ahead = offset_by(job.tiles, shape.from.block_tiles * shape.tile_bytes);
  const auto prefetch_one = [&ahead] {
    for (std::int64_t at = 0; at < kKeptBytes; at += kLineBytes)
      prefetch(offset_by(ahead, at), Prefetch::kAllLevels);
    ahead += Ways > 1 ? kKeptBytes / 2 : kKeptBytes;
  };
  for (std::int64_t tile = 0; tile < job.tile_count; tile += shape.from.block_tiles) {
    const std::int64_t row_bytes =
        smaller(shape.from.block_tiles, job.tile_count - tile) * shape.row_bytes;
    const std::int64_t scratch_bytes = row_bytes / kLineBytes * kKeptBytes;
    const std::byte* const source = byte_at(offset_by(job.tiles, tile * shape.tile_bytes));
    Address row = offset_by(job.rows, tile * shape.row_bytes);
    std::byte* scratch = job.scratch + FromTiles::kMaxKeptBytes;
    Seam* seam = job.seams;
    for (const std::uint16_t* group = shape.from.groups; group != groups_end; ++group) {
      read_group<Ways>(source + *group, shape.from.steps, scratch, scratch_bytes, scratch_pitch,
                       ahead);
      for (std::size_t i = 0; i < Ways; ++i, ++seam) {
        const std::int64_t held = offset_in_line(byte_at(row));
        std::byte* target = byte_at(row) - held;
        const std::byte* const end = target + row_bytes;
        const std::byte* from = scratch - held * kKeptBytes / kLineBytes;
        if (__builtin_expect(tile == 0, 0)) {
          Range{scratch}.read_line(seam->bytes + kLineBytes, 0);
          prefetch_one();
          target += kLineBytes;
          from += kKeptBytes;
        }
        for (; target != end; target += kLineBytes, from += kKeptBytes) {
          prefetch_one();
          std::byte line[kLineBytes];  // it stays in registers
          Range{from}.read_line(line, 0);
          stream_line(target, line);
        }
        move<kKeptBytes>(scratch - kKeptBytes, scratch + scratch_bytes - kKeptBytes);
        row = offset_by(row, row_pitch);
        scratch += scratch_pitch;
      }
    }
    if (tile == 0) start_rows(job);
  }
  for (std::int64_t i = 0; i < shape.row_count; ++i) {
    end_row(job, i);
    Range{job.scratch + i * scratch_pitch + FromTiles::kMaxKeptBytes - kKeptBytes}.read_line(
        job.seams[i].bytes, 0);
  }
}

// The first `count` bytes of one cache line's worth, and the rest of another's.
SHARDMATH_DETAIL_ALWAYS_INLINE void stream_spliced_line(std::byte* target, const std::byte* first,
                                                        const std::byte* rest, std::int64_t count) {
  const LaneBytes places = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15,
                            16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31};
  SHARDMATH_DETAIL_UNROLL(2)
  for (std::int64_t at = 0; at < kLineBytes; at += to_int64(sizeof(Lanes))) {
    const auto is_first = Lanes(places < static_cast<char>(count - at));
    stream_register(target + at, (load_register(first + at) & is_first) |
                                     (load_register(rest + at) & ~is_first));
  }
}

// For tiles that are plain rows of a few cache lines. They need no scratch: a line that two tiles
// share is spliced in registers. Its prefetches are spread.
inline void stream_from_plain_tiles(const TileJob& job) {
  const TileShape& shape = job.shape;
  const std::int64_t tile_bytes = shape.tile_bytes;  // copies, which the stores cannot alias
  const std::int64_t row_bytes = shape.row_bytes;
  const auto source_of = [&](std::int64_t tile, std::int64_t row) {
    return byte_at(offset_by(job.tiles, tile * tile_bytes + row * row_bytes));
  };
  for (std::int64_t row = 0; row < shape.row_count; ++row)
    move<kLineBytes>(job.seams[row].bytes + kLineBytes, source_of(0, row));
  for (std::int64_t first = 0; first < job.tile_count; first += shape.from.block_tiles) {
    const std::int64_t end = smaller(first + shape.from.block_tiles, job.tile_count);
    RoundPrefetches prefetches(address_of(source_of(end, 0)), shape.from.block_tiles * tile_bytes,
                               true);
    for (std::int64_t row = 0; row < shape.row_count; ++row) {
      const Address start = offset_by(job.rows, row * shape.pitch + first * row_bytes);
      const std::int64_t held = offset_in_line(byte_at(start));
      Address target = offset_by(start, -held);
      Address source = offset_by(address_of(source_of(first, row)), -held);
      for (std::int64_t tile = first; tile < end; ++tile) {
        prefetches.issue_one();
        if (tile > 0) {
          stream_spliced_line(byte_at(target), byte_at(offset_by(source, row_bytes - tile_bytes)),
                              byte_at(source), held);
        }
        for (std::int64_t at = kLineBytes; at < row_bytes; at += kLineBytes) {
          prefetches.issue_one();
          stream_line(byte_at(offset_by(target, at)), byte_at(offset_by(source, at)));
        }
        target = offset_by(target, row_bytes);
        source = offset_by(source, tile_bytes);
      }
    }
    if (first == 0) start_rows(job);
  }
  for (std::int64_t row = 0; row < shape.row_count; ++row) {
    end_row(job, row);
    move<kLineBytes>(job.seams[row].bytes,
                     source_of(job.tile_count - 1, row) + row_bytes - kLineBytes);
  }
}

// The columns that do not fill a step are read from a copy, as they may end the buffer.
inline void transpose_nibble_columns(Address source, std::int64_t count, const Address* rows) {
  constexpr std::int64_t kStepColumns = 2 * sizeof(Lanes);
  const auto transpose = [rows](Address from, std::int64_t first, std::int64_t columns) {
    transpose_narrow<1, kNibbleWays, false, true>({1, {columns / 2, 0, 0}, {kNibbleWays, 0, 0}},
                                                  from, offset_by(0, first / 2), rows);
  };
  const std::int64_t whole = count / kStepColumns * kStepColumns;
  if (whole > 0) transpose(source, 0, whole);
  if (whole == count) return;
  std::byte rest[4 * kStepColumns] = {};
  move_part_of_line(rest, byte_at(offset_by(source, 4 * whole)), 4 * (count - whole));
  transpose(address_of(rest), whole, kStepColumns);
}

// As stream_from_tiles, for one group of packed 4-bit rows, which may start inside a byte. The
// lines at their two ends hold other bits too, and get ordinary stores.
inline void stream_from_nibble_tiles(const TileJob& job) {
  constexpr std::int64_t kLineBits = 8 * kLineBytes;
  const TileShape& shape = job.shape;
  const std::int64_t pitch_bits = shape.pitch;
  // The bits are counted from the start of a cache line.
  std::byte* const rows = byte_at(job.rows - job.rows % kLineBytes);
  const std::int64_t first_bit = job.first_bit + 8 * offset_in_line(byte_at(job.rows));
  const std::int64_t row_bits = 8 * job.tile_count * shape.row_bytes + 4 * job.tail_columns;
  Address scratches[kNibbleWays];
  for (std::int64_t i = 0; i < to_int64(kNibbleWays); ++i) {
    scratches[i] = offset_by(address_of(job.scratch),
                             FromTiles::kMaxKeptBytes + i * shape.scratch_pitch_bytes());
    const Address start = offset_by(address_of(rows), (first_bit + i * pitch_bits) >> 3);
    prefetch(start, Prefetch::kAllLevels);
    prefetch(offset_by(start, row_bits / 8), Prefetch::kAllLevels);
  }
  const std::int64_t block_bits = 8 * shape.from.block_tiles * shape.row_bytes;
  Address ahead = offset_by(job.tiles, block_bits);  // a bit of each row is a byte of the tiles
  for (std::int64_t done_bits = 0; done_bits < row_bits; done_bits += block_bits) {
    const std::int64_t bits = smaller(block_bits, row_bits - done_bits);
    transpose_nibble_columns(offset_by(job.tiles, done_bits), bits / 4, scratches);
    std::int64_t start_bit = first_bit + done_bits;
    for (const Address scratch : scratches) {
      std::int64_t at = -(start_bit & (kLineBits - 1));
      if (done_bits == 0) {
        at += kLineBits;
        move_bits({byte_at(scratch), rows, 0, start_bit, at, {1, 0, 0}});
      }
      std::byte* line = rows + ((start_bit + at) >> 3);
      const std::byte* from = byte_at(offset_by(scratch, at >> 3));
      const bool is_shifted = at % 8 != 0;
      for (; at + kLineBits <= bits;
           at += kLineBits, ahead += kLineBytes, line += kLineBytes, from += kLineBytes) {
        prefetch(ahead, Prefetch::kAllLevels);
        const Lanes low = load_nibbles(from, is_shifted);
        const Lanes high = load_nibbles(from + sizeof(Lanes), is_shifted);
        stream_register(line, low);
        stream_register(line + sizeof(Lanes), high);
      }
      if (done_bits + bits == row_bits) {
        move_bits({byte_at(scratch), rows, at, start_bit + at, bits - at, {1, 0, 0}});
      } else {
        move<kLineBytes>(byte_at(scratch) - kLineBytes, byte_at(scratch) + bits / 8 - kLineBytes);
      }
      start_bit += pitch_bits;
    }
  }
}
