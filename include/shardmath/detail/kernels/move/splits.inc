// SPDX-License-Identifier: Apache-2.0
// Splits: scatters to column shards, streamed from registers. Each column takes a round of a few
// rows in turn, while later rounds are prefetched. It is included after stream.inc and
// transpose.inc.

// Prefetches a round's worth of one long source: the next round, or as SpreadPrefetches do, an
// eighth of each of the next eight rounds.
class RoundPrefetches {
 public:
  RoundPrefetches(Address next_round, std::int64_t round_bytes, bool spreads)
      : place_stride_(spreads ? to_size(round_bytes - round_bytes / kPlaceCount) : 0),
        at_(next_round + place_stride_),
        end_(at_ + kPlaceCount * place_stride_) {}

  SHARDMATH_DETAIL_ALWAYS_INLINE void issue_one() {
    prefetch(at_, Prefetch::kAllLevels);
    at_ += place_stride_;
    if (at_ >= end_) at_ += kLineBytes - kPlaceCount * place_stride_;
  }

  RoundPrefetches copy() const { return {reloaded(place_stride_), reloaded(at_), reloaded(end_)}; }
  void catch_up_with(const RoundPrefetches& copy) { at_ = copy.at_; }

 private:
  static constexpr int kPlaceCount = SpreadPrefetches::kPlaceCount;

  RoundPrefetches(Address place_stride, Address at, Address end)
      : place_stride_(place_stride), at_(at), end_(end) {}

  Address place_stride_;
  Address at_;
  Address end_;
};

// For runs of whole lines. It writes every cache line that ends in these rows, so a run's
// first line starts with the last lanes of the row before it.
template <bool IsOneLine>
void stream_split(const Matrix& matrix, Address source, Address target, const Address* columns,
                  const Tuning& tuning) {
  const std::int64_t run_bytes = IsOneLine ? kLineBytes : matrix.run_bytes;
  const Loop rows = matrix.inner;
  const std::int64_t column_count = matrix.outer.count;
  const std::int64_t round_rows = ceil_div(tuning.scatter_round_bytes, run_bytes);
  const bool spreads = SpreadPrefetches::suit(tuning, rows.count * rows.source_stride);
  for (std::int64_t row = 0; row < rows.count; row += round_rows) {
    const std::int64_t size_bytes = smaller(round_rows, rows.count - row) * run_bytes;
    RoundPrefetches prefetches(offset_by(source, (row + round_rows) * rows.source_stride),
                               round_rows * rows.source_stride, spreads);
    for (std::int64_t column = 0; column < column_count; ++column) {
      std::byte* to = byte_at(offset_by(target + columns[column], row * run_bytes));
      const std::int64_t held_bytes = offset_in_line(to);
      const auto lane_offset = [&](std::int64_t at) {
        return at < held_bytes ? at - rows.source_stride + run_bytes : at;
      };
      const std::int64_t first_lanes[] = {lane_offset(0), lane_offset(16), lane_offset(32)};
      Address from = offset_by(source, row * rows.source_stride + column * run_bytes - held_bytes);
      to -= held_bytes;
      for (const std::byte* const end = to + size_bytes; to != end;
           from = offset_by(from, rows.source_stride)) {
        const auto lane = [from](std::int64_t at) { return byte_at(offset_by(from, at)); };
        prefetches.issue_one();
        const Lanes low = load_lanes(lane(first_lanes[0]), lane(first_lanes[1]));
        const Lanes high = load_lanes(lane(first_lanes[2]), lane(48));
        stream_register(to, low);
        stream_register(to + sizeof(Lanes), high);
        for (std::int64_t at = kLineBytes; at < run_bytes; at += kLineBytes) {
          prefetches.issue_one();
          stream_line(to + at, lane(at));
        }
        to += run_bytes;
      }
    }
  }
}

// One round of as many columns as a lane has cells. It transposes a cache line of each at a time.
template <std::size_t CellBytes>
void split_cells(Address from, std::int64_t stride, Address to, Address end,
                 const Address* all_columns, RoundPrefetches& given) {
  constexpr std::size_t kWays = kLaneBytes / CellBytes;
  const std::int64_t lane_stride = to_int64(kWays) * stride;
  RoundPrefetches prefetches = given.copy();
  Address columns[kWays];  // copies, which the stores cannot alias
  SHARDMATH_DETAIL_UNROLL(8)
  for (std::size_t i = 0; i < kWays; ++i) columns[i] = all_columns[i];
  for (; to != end; to += kLineBytes) {
    Lanes halves[2][kWays];
    SHARDMATH_DETAIL_UNROLL(2)
    for (std::size_t half = 0; half < 2; ++half, from = offset_by(from, lane_stride)) {
      SHARDMATH_DETAIL_UNROLL(8)
      for (std::size_t i = 0; i < kWays; ++i, from = offset_by(from, stride))
        halves[half][i] = load_lanes(byte_at(from), byte_at(offset_by(from, lane_stride)));
      if constexpr (kWays > 1) rotate_cells<CellBytes, kWays>(halves[half]);
    }
    SHARDMATH_DETAIL_UNROLL(8)
    for (std::size_t i = 0; i < kWays; ++i) {
      prefetches.issue_one();
      stream_register(byte_at(to + columns[i]), halves[0][i]);
      stream_register(byte_at(to + columns[i]) + sizeof(Lanes), halves[1][i]);
    }
  }
  given.catch_up_with(prefetches);
}

// For runs of 2, 4, 8 or 16 bytes, and targets that start on a line. Its prefetches are always
// spread.
inline void stream_split_cells(const Matrix& matrix, Address source, Address target,
                               const Address* columns, const Tuning& /*tuning*/) {
  const std::int64_t cell_bytes = matrix.run_bytes;
  const Loop rows = matrix.inner;
  const auto split = cell_bytes == 2   ? split_cells<2>
                     : cell_bytes == 4 ? split_cells<4>
                     : cell_bytes == 8 ? split_cells<8>
                                       : split_cells<16>;
  const std::int64_t ways = kLaneBytes / cell_bytes;
  const std::int64_t round_rows =
      round_up(ceil_div(SpreadPrefetches::kPlaceBytes, cell_bytes * matrix.outer.count),
               kLineBytes / cell_bytes);
  const std::int64_t round_bytes = round_rows * rows.source_stride;
  for (std::int64_t row = 0; row < rows.count;
       row += round_rows, source = offset_by(source, round_bytes)) {
    RoundPrefetches prefetches(offset_by(source, round_bytes), round_bytes, true);
    const Address end = offset_by(target, smaller(row + round_rows, rows.count) * cell_bytes);
    for (std::int64_t column = 0; column < matrix.outer.count; column += ways) {
      split(offset_by(source, column * cell_bytes), rows.source_stride,
            offset_by(target, row * cell_bytes), end, columns + column, prefetches);
    }
  }
}

inline ColumnStream find_streamed_split(std::int64_t run_bytes, std::int64_t column_count) {
  if (run_bytes == kLineBytes) return stream_split<true>;
  if (run_bytes % kLineBytes == 0) return stream_split<false>;
  const bool has_whole_lanes =
      kLaneBytes % run_bytes == 0 && run_bytes * column_count % kLaneBytes == 0;
  return run_bytes > 1 && has_whole_lanes ? stream_split_cells : nullptr;
}
