// SPDX-License-Identifier: Apache-2.0
// Transposes in registers (see Matrix), included into each namespace that supplies:
//
//   Lanes, kLaneCount                a register of that many 16-byte lanes
//   load_register(source)            store_register(target, lanes)
//   load_lanes(first, last)          store_lane(target, lanes, index)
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

// A step takes Ways registers. Their lanes hold the next rows of the same columns, or the same rows
// of the next columns. The last step, across and down, overlaps the one before it, so that nothing
// is left over. A few columns are done from top to bottom before the next are begun, since columns
// a power of two apart push each other out of the cache. Only where many columns are written do
// they take turns, a cache line at a time.
template <std::size_t CellBytes, std::size_t Ways, TransposeKind How>
inline void transpose(const Matrix& matrix, Address source, Address target,
                      const Address* all_columns) {
  constexpr std::int64_t kCell = CellBytes;
  constexpr std::int64_t kWays = Ways;
  constexpr bool kInterleaves = How != TransposeKind::kDeinterleave;
  constexpr bool kIsWide = How == TransposeKind::kInterleaveWide;
  constexpr bool kIsSquare = kWays * kCell == kLaneBytes;
  constexpr std::int64_t kStepRows = kLaneBytes / kCell * (kIsWide ? 1 : kLaneCount);
  constexpr std::int64_t kStepColumns = kWays * (kIsWide ? kLaneCount : 1);
  const std::int64_t row_stride =
      kInterleaves ? matrix.inner.target_stride : matrix.inner.source_stride;
  const std::int64_t last_row = matrix.inner.count - kStepRows;
  const std::int64_t last_column = kIsSquare ? matrix.outer.count - kStepColumns : 0;
  SHARDMATH_DETAIL_DEBUG_ASSERT(last_row >= 0 && matrix.outer.count >= kStepColumns);
  SHARDMATH_DETAIL_DEBUG_ASSERT(kIsSquare || row_stride == kWays * kCell);
  const std::int64_t lane_stride = kIsSquare ? row_stride : kLaneBytes;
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
        Lanes lanes[Ways];
        SHARDMATH_DETAIL_UNROLL(16)
        for (std::int64_t i = 0; i < kWays; ++i) {
          if constexpr (kIsWide) {
            lanes[i] = load_lanes(byte_at(in_columns + columns[i]),
                                  byte_at(in_columns + columns[i + kStepColumns - kWays]));
          } else if constexpr (kInterleaves) {
            lanes[i] = load_register(byte_at(in_columns + columns[i]));
          } else {
            lanes[i] = load_lanes(rows + i * lane_stride,
                                  rows + (i + (kLaneCount - 1) * kWays) * lane_stride);
          }
        }
        rotate_cells<CellBytes, kInterleaves ? Ways : kLaneBytes / kCell>(lanes);
        SHARDMATH_DETAIL_UNROLL(32)
        for (std::int64_t i = 0; i < kWays * (How == TransposeKind::kInterleave ? kLaneCount : 1);
             ++i) {
          if constexpr (How == TransposeKind::kInterleave) {
            store_lane(rows + i * lane_stride, lanes[i % kWays], i / kWays);
          } else {
            store_register(kIsWide ? rows + i * lane_stride : byte_at(in_columns + columns[i]),
                           lanes[i]);
          }
        }
        if (row == last) break;
      }
      if (column == last_column) break;
    }
  }
}

template <TransposeKind How>
inline constexpr Kernel kTransposesOf[4][4] = {
    {transpose<1, 2, How>, transpose<1, 4, How>, transpose<1, 8, How>, transpose<1, 16, How>},
    {transpose<2, 2, How>, transpose<2, 4, How>, transpose<2, 8, How>},
    {transpose<4, 2, How>, transpose<4, 4, How>},
    {transpose<8, 2, How>}};

inline constexpr TransposeKernels kTransposes = {
    {kTransposesOf<TransposeKind::kDeinterleave>, kTransposesOf<TransposeKind::kInterleave>},
    {transpose<1, 16, TransposeKind::kInterleave>, transpose<2, 8, TransposeKind::kInterleaveWide>,
     transpose<4, 4, TransposeKind::kInterleaveWide>,
     transpose<8, 2, TransposeKind::kInterleaveWide>},
    sizeof(Lanes)};
