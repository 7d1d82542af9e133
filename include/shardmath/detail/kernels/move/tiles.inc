// SPDX-License-Identifier: Apache-2.0
// Streams whole rows of tiles: see TileJob and FaceJob. It is included after stream.inc and
// transpose.inc.

// The step for tiles that interleave that many rows in each four bytes, or none. Conversions have
// another kind.
template <std::size_t Ways>
struct TileStep {
  static constexpr std::size_t kWays = Ways;
  static constexpr std::int64_t kBytes = sizeof(Lanes);         // of each row
  static constexpr std::int64_t kLineSourceBytes = kLineBytes;  // for a line of the target

  SHARDMATH_DETAIL_ALWAYS_INLINE static void read(const std::byte* source, std::byte* rows,
                                                  std::int64_t pitch) {
    Lanes lanes[Ways];
    if constexpr (Ways == 1) {
      lanes[0] = load_register(source);
    } else {
      SHARDMATH_DETAIL_UNROLL(4)
      for (std::size_t i = 0; i < Ways; ++i) {
        lanes[i] = sort_by_column<4 / Ways, Ways>(
            load_lanes(source + i * kLaneBytes, source + (i + Ways) * kLaneBytes),
            std::make_index_sequence<sizeof(Lanes)>());
      }
      rotate_cells<kLaneBytes / Ways, Ways>(lanes);
    }
    SHARDMATH_DETAIL_UNROLL(4)
    for (std::size_t i = 0; i < Ways; ++i) store_register(rows + to_int64(i) * pitch, lanes[i]);
  }
};

// Starts each row's scratch with what its seam holds. Returns a bit for each row that instead
// starts inside a line of which nothing is held.
SHARDMATH_DETAIL_NOINLINE inline std::uint32_t take_seams(const TileJob& job) {
  std::uint32_t open_rows = 0;
  std::byte* scratch = job.scratch;
  for (std::size_t i = 0; i < job.rows.size(); ++i, scratch += job.scratch_pitch_bytes()) {
    Seam& seam = job.seams[i];
    std::byte* const start = byte_at(offset_by(job.target, job.rows[i].offset));
    if (seam.end == start) {
      move<kLineBytes>(scratch, seam.bytes);
    } else {
      close_seam(seam);
      if (offset_in_line(start) > 0) open_rows |= 1U << i;
    }
  }
  return open_rows;
}

SHARDMATH_DETAIL_NOINLINE inline void leave_seams(const TileJob& job) {
  const Address target = offset_by(job.target, job.block_count * job.rows[0].size_bytes);
  const std::byte* scratch = job.scratch;
  for (std::size_t i = 0; i < job.rows.size(); ++i, scratch += job.scratch_pitch_bytes()) {
    std::byte* const end = byte_at(offset_by(target, job.rows[i].offset));
    job.seams[i].end = offset_in_line(end) > 0 ? end : nullptr;
    move<kLineBytes>(job.seams[i].bytes, scratch);
  }
}

// Puts a group's rows together. Their scratches lie `pitch` apart.
template <class Step>
SHARDMATH_DETAIL_ALWAYS_INLINE void read_group(const std::byte* source, const std::uint16_t* step,
                                               std::byte* scratch, std::int64_t row_bytes,
                                               std::int64_t pitch) {
  constexpr bool kTakesTwo = Step::kWays < 4 && Step::kBytes < kLineBytes;
  for (const std::byte* const end = scratch + row_bytes; scratch != end;) {
    Step::read(source + *step++, scratch, pitch);
    scratch += Step::kBytes;
    if constexpr (kTakesTwo) {
      Step::read(source + *step++, scratch, pitch);
      scratch += Step::kBytes;
    }
  }
}

// Each row has its own scratch, which starts with the last 64 bytes that the block before gave it.
// So its lines are whole wherever it lies in the target.
template <class Step>
void stream_tile_rows(const TileJob& job) {
  const Span<TargetRange> rows = job.rows;
  const std::int64_t row_bytes = rows[0].size_bytes;
  const std::int64_t pitch = job.scratch_pitch_bytes();
  const std::int64_t block_bytes =
      row_bytes / kLineBytes * Step::kLineSourceBytes * to_int64(rows.size());
  std::uint32_t open_rows = take_seams(job);
  Address source = job.source;
  Address target = job.target;
  for (std::int64_t left = job.block_count; left > 0; --left) {
    Address ahead = left > 1 ? offset_by(source, block_bytes) : job.next_source;
    const auto prefetch_one = [&ahead] {
      for (std::int64_t at = 0; at < Step::kLineSourceBytes; at += kLineBytes)
        prefetch(offset_by(ahead, at), Prefetch::kAllLevels);
      ahead += Step::kLineSourceBytes;
    };
    std::byte* scratch = job.scratch + kLineBytes;
    const std::uint16_t* group = job.offsets.groups;
    for (const TargetRange* row = rows.begin(); row != rows.end();) {
      read_group<Step>(byte_at(source + *group++), job.offsets.steps, scratch, row_bytes, pitch);
      for (std::size_t i = 0; i < Step::kWays; ++i, ++row, scratch += pitch, open_rows >>= 1) {
        std::byte* const start = byte_at(offset_by(target, row->offset));
        std::int64_t at = -offset_in_line(start);
        const std::int64_t end = at + row_bytes;
        if (__builtin_expect(open_rows & 1, 0)) {
          at += kLineBytes;
          prefetch_one();
          move_part_of_line(start, scratch, at);
        }
        for (; at != end; at += kLineBytes) {
          prefetch_one();
          stream_line(start + at, scratch + at);
        }
        move<kLineBytes>(scratch - kLineBytes, scratch + row_bytes - kLineBytes);
      }
    }
    source = offset_by(source, block_bytes);
    target = offset_by(target, row_bytes);
  }
  leave_seams(job);
}

inline TileStream find_tile_stream(std::int64_t ways) {
  return ways == 1   ? stream_tile_rows<TileStep<1>>
         : ways == 2 ? stream_tile_rows<TileStep<2>>
                     : stream_tile_rows<TileStep<4>>;
}

// A step reads one row of a face. It follows the rows of one face along all the tiles, since memory
// keeps up with 16 rows but not with a tile's 32.
template <class Step>
void stream_faces(const FaceJob& given) {
  const FaceJob job = given;  // a copy, which the stores cannot alias
  for (std::int64_t down = 0; down < job.faces_down.count; ++down) {
    for (std::int64_t tile = 0; tile < job.tiles.count; ++tile) {
      for (std::int64_t across = 0; across < job.faces_across.count; ++across) {
        const auto offset = [&](std::int64_t Loop::*side) {
          return down * (job.faces_down.*side) + tile * (job.tiles.*side) +
                 across * (job.faces_across.*side);
        };
        Address from = offset_by(job.source, offset(&Loop::source_stride));
        std::byte* to = byte_at(offset_by(job.target, offset(&Loop::target_stride)));
        for (const std::byte* const end = to + job.rows.count * Step::kBytes; to != end;
             to += Step::kBytes, from = offset_by(from, job.rows.source_stride)) {
          prefetch(offset_by(from, job.ahead_bytes), Prefetch::kAllLevels);
          std::byte row[Step::kBytes];  // it stays in registers
          Step::read(byte_at(from), row, 0);
          SHARDMATH_DETAIL_UNROLL(4)
          for (std::int64_t at = 0; at < Step::kBytes; at += kLaneBytes)
            stream_lane_of(to + at, load_register(row + at / 32 * 32),
                           to_size(at / kLaneBytes % 2));
        }
      }
    }
  }
}
