// SPDX-License-Identifier: Apache-2.0
// Transposes in registers (see Matrix), included after nibbles.inc into each namespace that
// supplies:
//
//   Lanes, kLaneCount                a register of that many 16-byte lanes
//   LaneBytes                        the same, as bytes
//   load_register(source)            store_register(target, lanes)
//   load_lanes(first, last)          store_lane(target, lanes, index)
//   pair_lanes(a, b, index)          lane `index` of each, or `a` itself if it is one lane
//   zip_low<CellBytes>(a, b), zip_high<CellBytes>(a, b), which work within each lane

// Number the cells of some lanes from first to last. Zipping the first half of the lanes with the
// second rotates the bits of each cell's number left by one. So log2(columns) rounds turn
// (column, row) into (row, column), and log2(rows) rounds turn it back.
template <std::size_t CellBytes, std::size_t Rotation, std::size_t Ways>
SHARDMATH_DETAIL_ALWAYS_INLINE void rotate_cells(Lanes (&lanes)[Ways]) {
  Lanes zipped[Ways];
  SHARDMATH_DETAIL_UNROLL(8)
  for (std::size_t i = 0; i < Ways / 2; ++i) {
    zipped[2 * i] = zip_low<CellBytes>(lanes[i], lanes[i + Ways / 2]);
    zipped[2 * i + 1] = zip_high<CellBytes>(lanes[i], lanes[i + Ways / 2]);
  }
  SHARDMATH_DETAIL_UNROLL(16)
  for (std::size_t i = 0; i < Ways; ++i) lanes[i] = zipped[i];
  if constexpr (Rotation > 2) rotate_cells<CellBytes, Rotation / 2>(lanes);
}

// Each lane holds a few rows of Ways columns. This puts the cells of each column together.
template <std::size_t CellBytes, std::size_t Ways, std::size_t... Byte>
SHARDMATH_DETAIL_ALWAYS_INLINE Lanes sort_by_column(Lanes lanes, std::index_sequence<Byte...>) {
  constexpr std::size_t kColumnBytes = 16 / Ways;
  return Lanes(pick<(Byte / 16 * 16 + Byte % kColumnBytes / CellBytes * Ways * CellBytes +
                     Byte % 16 / kColumnBytes * CellBytes + Byte % CellBytes)...>(
      LaneBytes(lanes), LaneBytes(lanes)));
}

// Loads a register of each column, from dense rows that are shorter than a lane.
template <std::size_t CellBytes, std::size_t Ways>
SHARDMATH_DETAIL_ALWAYS_INLINE void load_deinterleaved(const std::byte* rows,
                                                       Lanes (&lanes)[Ways]) {
  constexpr std::int64_t kWays = Ways;
  SHARDMATH_DETAIL_UNROLL(8)
  for (std::int64_t i = 0; i < kWays; ++i) {
    lanes[i] = sort_by_column<CellBytes, Ways>(
        load_lanes(rows + i * kLaneBytes, rows + (i + (kLaneCount - 1) * kWays) * kLaneBytes),
        std::make_index_sequence<sizeof(Lanes)>());
  }
  rotate_cells<kLaneBytes / Ways, Ways>(lanes);
}

// For dense rows that are shorter than a lane, as those of a tile that ends in (2,1) or (4,1) are.
// A step takes a register of each column. The last overlaps the one before it.
template <std::size_t CellBytes, std::size_t Ways, bool Interleaves, bool HasNibbles = false>
inline void transpose_narrow(const Matrix& matrix, Address source, Address target,
                             const Address* all_columns) {
  constexpr std::int64_t kWays = Ways;
  constexpr std::int64_t kStepBytes = sizeof(Lanes);
  const std::int64_t last = matrix.inner.count * to_int64(CellBytes) - kStepBytes;
  SHARDMATH_DETAIL_DEBUG_ASSERT(last >= 0 && matrix.outer.count == kWays);
  Address columns[Ways];  // copies, which the stores cannot alias
  SHARDMATH_DETAIL_UNROLL(8)
  for (std::size_t i = 0; i < Ways; ++i)
    columns[i] = (Interleaves ? source : target) + all_columns[i];
  std::byte* const first_row = byte_at(Interleaves ? target : source);
  for (std::int64_t at = 0; at != last + kStepBytes;) {
    at = smaller(at, last);
    do {
      std::byte* const rows = first_row + at * kWays;
      Lanes lanes[Ways];
      if constexpr (Interleaves) {
        SHARDMATH_DETAIL_UNROLL(8)
        for (std::size_t i = 0; i < Ways; ++i) lanes[i] = load_register(byte_at(columns[i]) + at);
        if constexpr (HasNibbles) trade_nibbles<true>(lanes);
        rotate_cells<CellBytes, Ways>(lanes);
        SHARDMATH_DETAIL_UNROLL(8)
        for (std::int64_t i = 0; i < kWays; ++i) {
          const std::int64_t lane = i * kLaneCount;
          store_register(rows + i * kStepBytes,
                         pair_lanes(lanes[lane % kWays], lanes[(lane + 1) % kWays], lane / kWays));
        }
      } else {
        load_deinterleaved<CellBytes>(rows, lanes);
        if constexpr (HasNibbles) trade_nibbles<false>(lanes);
        SHARDMATH_DETAIL_UNROLL(8)
        for (std::size_t i = 0; i < Ways; ++i) store_register(byte_at(columns[i]) + at, lanes[i]);
      }
    } while ((at += kStepBytes) <= last);
  }
}

// For rows of a lane or more. A step takes as many registers as a lane has cells. Their lanes hold
// the next rows of the same columns, or the same rows of the next columns. The last step, across
// and down, overlaps the one before it, so that nothing is left over. A few columns are done from
// top to bottom before the next are begun, since columns a power of two apart push each other out
// of the cache. Only where many columns are written do they take turns, a cache line at a time.
template <std::size_t CellBytes, TransposeKind How>
inline void transpose(const Matrix& matrix, Address source, Address target,
                      const Address* all_columns) {
  constexpr std::int64_t kCell = CellBytes;
  constexpr std::int64_t kWays = kLaneBytes / kCell;
  constexpr bool kInterleaves = How != TransposeKind::kDeinterleave;
  constexpr bool kIsWide = How == TransposeKind::kInterleaveWide;
  constexpr std::int64_t kStepRows = kWays * (kIsWide ? 1 : kLaneCount);
  constexpr std::int64_t kStepColumns = kWays * (kIsWide ? kLaneCount : 1);
  const std::int64_t row_stride =
      kInterleaves ? matrix.inner.target_stride : matrix.inner.source_stride;
  const std::int64_t last_row = matrix.inner.count - kStepRows;
  const std::int64_t last_column = matrix.outer.count - kStepColumns;
  SHARDMATH_DETAIL_DEBUG_ASSERT(last_row >= 0 && matrix.outer.count >= kStepColumns);
  const bool has_passes = !kInterleaves && last_column >= 16;
  const std::int64_t pass_rows = has_passes ? kLineBytes / kCell : last_row + kStepRows;
  for (std::int64_t first = 0; first < last_row + kStepRows; first += pass_rows) {
    const std::int64_t last = smaller(first + pass_rows - kStepRows, last_row);
    for (std::int64_t column = 0;; column = smaller(column + kStepColumns, last_column)) {
      Address columns[to_size(kStepColumns)];  // copies, which the stores cannot alias
      SHARDMATH_DETAIL_UNROLL(16)
      for (std::int64_t i = 0; i < kStepColumns; ++i) columns[i] = all_columns[column + i];
      for (std::int64_t row = smaller(first, last);; row = smaller(row + kStepRows, last)) {
        const Address in_columns = offset_by(kInterleaves ? source : target, row * kCell);
        std::byte* const rows =
            byte_at(offset_by(kInterleaves ? target : source, row * row_stride + column * kCell));
        Lanes lanes[to_size(kWays)];
        SHARDMATH_DETAIL_UNROLL(16)
        for (std::int64_t i = 0; i < kWays; ++i) {
          if constexpr (kIsWide) {
            lanes[i] = load_lanes(byte_at(in_columns + columns[i]),
                                  byte_at(in_columns + columns[i + kStepColumns - kWays]));
          } else if constexpr (kInterleaves) {
            lanes[i] = load_register(byte_at(in_columns + columns[i]));
          } else {
            lanes[i] = load_lanes(rows + i * row_stride,
                                  rows + (i + (kLaneCount - 1) * kWays) * row_stride);
          }
        }
        rotate_cells<CellBytes, kWays>(lanes);
        SHARDMATH_DETAIL_UNROLL(32)
        for (std::int64_t i = 0; i < kWays * (How == TransposeKind::kInterleave ? kLaneCount : 1);
             ++i) {
          if constexpr (How == TransposeKind::kInterleave) {
            store_lane(rows + i * row_stride, lanes[i % kWays], i / kWays);
          } else {
            store_register(kIsWide ? rows + i * row_stride : byte_at(in_columns + columns[i]),
                           lanes[i]);
          }
        }
        if (row == last) break;
      }
      if (column == last_column) break;
    }
  }
}

template <bool Interleaves, TransposeKind How = Interleaves ? TransposeKind::kInterleave
                                                            : TransposeKind::kDeinterleave>
inline constexpr Kernel kTransposesOf[4][4] = {
    {transpose_narrow<1, 2, Interleaves>, transpose_narrow<1, 4, Interleaves>,
     transpose_narrow<1, 8, Interleaves>, transpose<1, How>},
    {transpose_narrow<2, 2, Interleaves>, transpose_narrow<2, 4, Interleaves>, transpose<2, How>},
    {transpose_narrow<4, 2, Interleaves>, transpose<4, How>},
    {transpose<8, How>}};

inline constexpr TransposeKernels kTransposes = {
    {kTransposesOf<false>, kTransposesOf<true>},
    {transpose<1, TransposeKind::kInterleave>, transpose<2, TransposeKind::kInterleaveWide>,
     transpose<4, TransposeKind::kInterleaveWide>, transpose<8, TransposeKind::kInterleaveWide>},
    sizeof(Lanes)};

inline constexpr Kernel kNibbleTransposes[] = {transpose_narrow<1, kNibbleWays, false, true>,
                                               transpose_narrow<1, kNibbleWays, true, true>};
