// SPDX-License-Identifier: Apache-2.0
// Streams a row of tiles from registers: see TileJob. It is included after columns.inc.

// Where a step finds the rows of its group.
struct TileGroup {
  // In the units of the rows, from `start`.
  std::int64_t offset_of(std::size_t row) const { return first + to_int64(row) * pitch; }

  // Also prefetches further along that row.
  SHARDMATH_DETAIL_ALWAYS_INLINE const std::byte* at(std::int64_t offset_bytes) const {
    prefetch(offset_by(start, offset_bytes + ahead_bytes), Prefetch::kAllLevels);
    return byte_at(offset_by(start, offset_bytes));
  }

  Address start;
  std::int64_t first;
  std::int64_t pitch;
  std::int64_t ahead_bytes;
};

// The step for groups of that many rows. Conversions have another kind.
template <std::size_t Ways>
struct ToTileStep {
  static constexpr std::size_t kWays = Ways;
  static constexpr std::int64_t kBytes = Ways * sizeof(Lanes);  // of the target
  static constexpr std::int64_t kColumnUnits = 4 / Ways;        // of a row

  template <bool IsStreamed>
  SHARDMATH_DETAIL_ALWAYS_INLINE static void put(const TileGroup& group, std::byte* target) {
    Lanes lanes[Ways];
    SHARDMATH_DETAIL_UNROLL(4)
    for (std::size_t i = 0; i < Ways; ++i) lanes[i] = load_register(group.at(group.offset_of(i)));
    put_interleaved<4 / Ways, IsStreamed>(target, lanes);
  }
};

struct PackedNibblesStep {
  static constexpr std::size_t kWays = kNibbleWays;
  static constexpr std::int64_t kBytes = kWays * sizeof(Lanes);
  static constexpr std::int64_t kColumnUnits = 4;

  template <bool IsStreamed>
  SHARDMATH_DETAIL_ALWAYS_INLINE static void put(const TileGroup& group, std::byte* target) {
    Lanes lanes[kWays];
    SHARDMATH_DETAIL_UNROLL(8)
    for (std::size_t i = 0; i < kWays; ++i) {
      const std::int64_t bit = group.offset_of(i);
      lanes[i] = load_nibbles(group.at(bit >> 3), bit % 8 != 0);
    }
    trade_nibbles<true>(lanes);
    put_interleaved<1, IsStreamed>(target, lanes);
  }
};

// Each two rows make one of bytes.
struct NibblesInBytesStep {
  static constexpr std::size_t kWays = kNibbleWays;
  static constexpr std::int64_t kBytes = kWays / 2 * sizeof(Lanes);
  static constexpr std::int64_t kColumnUnits = 1;

  template <bool IsStreamed>
  SHARDMATH_DETAIL_ALWAYS_INLINE static void put(const TileGroup& group, std::byte* target) {
    Lanes lanes[kWays / 2];
    SHARDMATH_DETAIL_UNROLL(4)
    for (std::size_t i = 0; i < kWays / 2; ++i) {
      const auto low = Pairs(load_register(group.at(group.offset_of(2 * i))));
      const auto high = Pairs(load_register(group.at(group.offset_of(2 * i + 1))));
      lanes[i] = Lanes((low & 0x0f0f) | (high & 0x0f0f) << 4);
    }
    put_interleaved<1, IsStreamed>(target, lanes);
  }
};

// Its steps go backwards from the last column, and so into the whole tiles. Their targets need not
// be on lanes, so they get ordinary stores.
template <class Step>
SHARDMATH_DETAIL_NOINLINE void put_tail(const TileJob& job) {
  constexpr std::int64_t kStepColumns = Step::kBytes / 4;
  const TileShape& shape = job.shape;
  const Address rows = offset_by(job.rows, job.tile_count * shape.row_bytes);
  const Address tail = offset_by(job.tiles, job.tile_count * shape.tile_bytes);
  for (std::int64_t column = job.tail_columns; column > 0;) {
    column -= kStepColumns;
    Step::template put<false>({rows, job.first_bit + column * Step::kColumnUnits, shape.pitch, 0},
                              byte_at(offset_by(tail, 4 * column)));
  }
}

template <class Step>
void stream_to_tiles(const TileJob& job) {
  const TileShape& shape = job.shape;
  const Loop inner = shape.to.steps[0];  // copies, which the stores cannot alias
  const Loop outer = shape.to.steps[1];
  const Loop passes = shape.to.passes;
  TileGroup group{0, job.first_bit, shape.pitch, shape.to.ahead_bytes};
  for (std::int64_t pass = 0; pass < passes.count; ++pass) {
    for (std::int64_t tile = 0; tile < job.tile_count; ++tile) {
      Address from = offset_by(job.rows, pass * passes.source_stride + tile * shape.row_bytes);
      std::byte* to =
          byte_at(offset_by(job.tiles, pass * passes.target_stride + tile * shape.tile_bytes));
      for (std::int64_t i = 0; i < outer.count; ++i, from = offset_by(from, outer.source_stride)) {
        group.start = from;
        for (const std::byte* const end = to + inner.count * Step::kBytes; to != end;
             to += Step::kBytes) {
          Step::template put<true>(group, to);
          group.start = offset_by(group.start, inner.source_stride);
        }
      }
    }
  }
  if constexpr (Step::kWays > 1) put_tail<Step>(job);
}
