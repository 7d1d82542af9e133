// SPDX-License-Identifier: Apache-2.0
// Streams a gather of column shards in the order of its rows. It is included after stream.inc and
// transpose.inc.
//
// One core has only a few cycles for each run at the speed of memory. So each kernel is one loop
// with no call in it, which prefetches a short way ahead as it goes.

// Streams registers one after another, from a target that starts on a lane. On Zen 5 that is 15%
// faster than streaming each lane. A target from malloc starts in the middle of a register, so each
// store then takes a lane from each of two.
class RegisterStream {
 public:
  explicit RegisterStream(Address target)
      : begin_(byte_at(target)), next_(begin_), is_shifted_(target % sizeof(Lanes) != 0) {}

  SHARDMATH_DETAIL_ALWAYS_INLINE void put(Lanes lanes) {
    if (!is_shifted_) {
      stream_register(next_, lanes);
    } else if (next_ != begin_) {
      stream_register(next_ - kLaneBytes, straddle(last_, lanes));
    } else {
      stream_lane_of(next_, lanes, 0);
    }
    last_ = lanes;
    next_ += sizeof(Lanes);
  }

  SHARDMATH_DETAIL_ALWAYS_INLINE void finish() {
    if (is_shifted_ && next_ != begin_) stream_lane_of(next_ - kLaneBytes, last_, 1);
  }

 private:
  Lanes last_ = {};
  std::byte* begin_;
  std::byte* next_;
  bool is_shifted_;
};

// From registers, for runs of a whole number of PieceBytes, which is a lane or a line.
template <std::int64_t PieceBytes, bool IsOnePiece>
inline void stream_joined(const Matrix& matrix, Address source, Address target,
                          const Address* columns, const Tuning& tuning) {
  constexpr std::int64_t kPieceLanes = PieceBytes / kLaneBytes;
  const std::int64_t run_bytes = IsOnePiece ? PieceBytes : matrix.run_bytes;
  const Loop rows = matrix.inner;
  const Address* const end = columns + matrix.outer.count;
  const std::int64_t first_ahead_bytes = larger(tuning.column_ahead_bytes, run_bytes);
  const std::int64_t stagger_bytes = tuning.column_stagger_bytes;
  for (std::int64_t row = 0; row < rows.count;
       ++row, source = offset_by(source, rows.source_stride)) {
    std::int64_t ahead_bytes = first_ahead_bytes;
    for (const Address* column = columns; column != end; ++column, ahead_bytes += stagger_bytes) {
      for (std::int64_t at = 0; at < run_bytes; at += PieceBytes, target += PieceBytes) {
        const Address piece = offset_by(source + *column, at);
        prefetch(offset_by(piece, ahead_bytes), Prefetch::kAllLevels);
        Lane lanes[to_size(kPieceLanes)];
        SHARDMATH_DETAIL_UNROLL(4)
        for (std::int64_t i = 0; i < kPieceLanes; ++i)
          lanes[i] = load<Lane>(byte_at(piece) + i * kLaneBytes);
        SHARDMATH_DETAIL_UNROLL(4)
        for (std::int64_t i = 0; i < kPieceLanes; ++i)
          stream_lane(byte_at(target) + i * kLaneBytes, lanes[i]);
      }
    }
  }
}

// Each register holds the next cells of a column, and the rows are a lane long at most. A target
// that is streamed starts on a lane.
template <std::size_t CellBytes, bool IsStreamed, std::size_t Ways>
SHARDMATH_DETAIL_ALWAYS_INLINE void put_interleaved(std::byte* target, Lanes (&lanes)[Ways]) {
  if constexpr (Ways > 1) rotate_cells<CellBytes, Ways>(lanes);
  SHARDMATH_DETAIL_UNROLL(16)
  for (std::size_t i = 0; i < 2 * Ways; ++i, target += kLaneBytes) {
    if constexpr (IsStreamed) {
      stream_lane_of(target, lanes[i % Ways], i / Ways);
    } else {
      store_lane(target, lanes[i % Ways], to_int64(i / Ways));
    }
  }
}

// A join for rows of one lane or two, transposed in registers, a cache line of each column at a
// time.
template <std::size_t CellBytes, std::int64_t RowBytes>
inline void stream_transposed(const Matrix& matrix, Address source, Address target,
                              const Address* columns, const Tuning& tuning) {
  constexpr std::size_t kWays = kLaneBytes / CellBytes;
  constexpr std::size_t kColumnCount = RowBytes / CellBytes;
  constexpr bool kIsWide = RowBytes > kLaneBytes;
  const std::int64_t ahead_bytes = tuning.column_ahead_bytes;
  const std::int64_t stagger_bytes = tuning.column_stagger_bytes;
  RegisterStream stream(target);
  const Address end = offset_by(source, matrix.inner.count * to_int64(CellBytes));
  for (; source != end; source += kLineBytes) {
    SHARDMATH_DETAIL_UNROLL(16)
    for (std::size_t i = 0; i < kColumnCount; ++i) {
      prefetch(offset_by(source + columns[i], ahead_bytes + to_int64(i) * stagger_bytes),
               Prefetch::kAllLevels);
    }
    for (Address at = source; at != source + kLineBytes;
         at += kIsWide ? kLaneBytes : sizeof(Lanes)) {
      Lanes lanes[kWays];
      SHARDMATH_DETAIL_UNROLL(8)
      for (std::size_t i = 0; i < kWays; ++i) {
        lanes[i] = kIsWide ? load_lanes(byte_at(at + columns[i]),
                                        byte_at(at + columns[i + kColumnCount - kWays]))
                           : load_register(byte_at(at + columns[i]));
      }
      if constexpr (kIsWide) {
        rotate_cells<CellBytes, kWays>(lanes);
        SHARDMATH_DETAIL_UNROLL(8)
        for (std::size_t i = 0; i < kWays; ++i) stream.put(lanes[i]);
      } else {
        put_interleaved<CellBytes, true>(byte_at(target), lanes);
        target += sizeof lanes;
      }
    }
  }
  stream.finish();
}

inline ColumnStream find_streamed_join(std::int64_t run_bytes, std::int64_t column_count) {
  const std::int64_t row_bytes = run_bytes * column_count;
  if (run_bytes == 2 && row_bytes == 16) return stream_transposed<2, 16>;
  if (run_bytes == 2 && row_bytes == 32) return stream_transposed<2, 32>;
  if (run_bytes == 4 && row_bytes == 16) return stream_transposed<4, 16>;
  if (run_bytes == 4 && row_bytes == 32) return stream_transposed<4, 32>;
  if (run_bytes == kLaneBytes) return stream_joined<kLaneBytes, true>;
  if (run_bytes % kLineBytes == 0) return stream_joined<kLineBytes, false>;
  return run_bytes % kLaneBytes == 0 ? stream_joined<kLaneBytes, false> : nullptr;
}
