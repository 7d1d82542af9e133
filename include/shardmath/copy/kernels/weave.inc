// Transposes in registers (see WeaveJob), included into each namespace that supplies:
//
//   Lanes, kLaneCount                a register of that many 16-byte lanes
//   load_register(source)            store_register(target, lanes)
//   load_lanes(first, step_bytes)    store_lane(target, lanes, index)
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

// A step takes a register of each of Ways columns. The last step, across and down, overlaps the one
// before it, so that nothing is left over.
template <std::size_t CellBytes, std::size_t Ways, bool Interleaves>
inline void weave(const WeaveJob& given) {
  constexpr std::int64_t kCell = CellBytes;
  constexpr std::int64_t kWays = Ways;
  constexpr std::int64_t kLaneRows = kLaneBytes / kCell;
  constexpr std::int64_t kStepRows = kLaneRows * kLaneCount;
  const WeaveJob job = given;  // a copy, which the stores cannot alias
  SHARDMATH_DETAIL_DEBUG_ASSERT(job.row_count >= kStepRows && job.column_count >= kWays);
  SHARDMATH_DETAIL_DEBUG_ASSERT(kWays == kLaneRows || job.row_stride_bytes == kWays * kCell);
  const std::int64_t pitch = kWays == kLaneRows ? job.row_stride_bytes : kLaneBytes;
  const std::int64_t last_column = kWays == kLaneRows ? job.column_count - kWays : 0;
  for (std::int64_t row = 0;; row = smaller(row + kStepRows, job.row_count - kStepRows)) {
    for (std::int64_t column = 0;; column = smaller(column + kWays, last_column)) {
      std::byte* const* const columns = job.columns + column;
      std::byte* const rows = job.rows + row * job.row_stride_bytes + column * kCell;
      Lanes lanes[Ways];
      SHARDMATH_DETAIL_UNROLL(16)
      for (std::int64_t i = 0; i < kWays; ++i) {
        lanes[i] = Interleaves ? load_register(columns[i] + row * kCell)
                               : load_lanes(rows + i * pitch, kWays * pitch);
      }
      rotate_cells<CellBytes, Interleaves ? Ways : kLaneRows>(lanes);
      SHARDMATH_DETAIL_UNROLL(32)
      for (std::int64_t i = 0; i < kWays * (Interleaves ? kLaneCount : 1); ++i) {
        if constexpr (Interleaves) {
          store_lane(rows + i * pitch, lanes[i % kWays], i / kWays);
        } else {
          store_register(columns[i] + row * kCell, lanes[i]);
        }
      }
      if (column == last_column) break;
    }
    if (row == job.row_count - kStepRows) break;
  }
}

inline constexpr WeaveKernels kWeaves = {
    {{{weave<1, 2, false>, weave<1, 4, false>, weave<1, 8, false>, weave<1, 16, false>},
      {weave<2, 2, false>, weave<2, 4, false>, weave<2, 8, false>},
      {weave<4, 2, false>, weave<4, 4, false>},
      {weave<8, 2, false>}},
     {{weave<1, 2, true>, weave<1, 4, true>, weave<1, 8, true>, weave<1, 16, true>},
      {weave<2, 2, true>, weave<2, 4, true>, weave<2, 8, true>},
      {weave<4, 2, true>, weave<4, 4, true>},
      {weave<8, 2, true>}}},
    sizeof(Lanes)};
