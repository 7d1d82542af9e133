// SPDX-License-Identifier: Apache-2.0
// Streams column shards whose runs are not whole lanes: each round puts a few rows together in
// scratch, and streams them. It is included after stream.inc.
//
// Runs take moves of a lane at most, since wider ones would mostly cross a cache line in scratch.

template <std::int64_t Head, std::int64_t Tail>
SHARDMATH_DETAIL_ALWAYS_INLINE void put_rows(const RoundColumn& column, Address source,
                                             std::int64_t count, std::byte* scratch,
                                             std::int64_t row_bytes) {
  const std::int64_t run_bytes = column.run_bytes;
  const std::int64_t stride = column.stride;
  for (; count > 0; --count, scratch += row_bytes, source = offset_by(source, stride)) {
    portable::move_run<Head, Tail>(scratch, byte_at(source), run_bytes);
  }
}

// Puts `count` rows of one column in scratch.
SHARDMATH_DETAIL_ALWAYS_INLINE void put_column(const RoundColumn& column, std::int64_t row,
                                               std::int64_t count, std::byte* scratch,
                                               std::int64_t row_bytes) {
  const std::int64_t run_bytes = column.run_bytes;
  const Address source = offset_by(column.source, row * column.stride);
  for (std::int64_t at = 0; at < column.prefetched_bytes; at += kLineBytes)
    prefetch(offset_by(source, column.ahead_bytes + at), Prefetch::kAllLevels);
  if (run_bytes > 64) return put_rows<0, 64>(column, source, count, scratch, row_bytes);
  if (run_bytes > 48) return put_rows<32, 32>(column, source, count, scratch, row_bytes);
  if (run_bytes > 36) return put_rows<32, 16>(column, source, count, scratch, row_bytes);
  if (run_bytes >= 32) return put_rows<32, 4>(column, source, count, scratch, row_bytes);
  if (run_bytes > 20) return put_rows<16, 16>(column, source, count, scratch, row_bytes);
  if (run_bytes >= 16) return put_rows<16, 4>(column, source, count, scratch, row_bytes);
  if (run_bytes >= 8) return put_rows<8, 8>(column, source, count, scratch, row_bytes);
  put_rows<4, 4>(column, source, count, scratch, row_bytes);
}

// Puts a round of the joined columns in scratch, and prefetches along each as it goes.
template <std::int64_t Head, std::int64_t Tail>
void put_joined(const RoundJob& job, std::int64_t row, std::byte* scratch) {
  const std::int64_t row_bytes = job.lines[0].row_bytes;
  const std::int64_t run_bytes = job.lines[0].columns[0].run_bytes;
  const std::int64_t stride = job.lines[0].columns[0].stride;
  const std::int64_t first_ahead_bytes = job.tuning.column_ahead_bytes;
  const std::int64_t stagger_bytes = job.tuning.column_stagger_bytes;
  const Span<Address> sources = job.joined_sources;
  SHARDMATH_DETAIL_DEBUG_ASSERT(run_bytes >= Head && run_bytes <= Head + Tail);
  for (const std::int64_t end = row + job.round_rows; row < end; ++row, scratch += row_bytes) {
    std::byte* to = scratch;
    std::int64_t ahead_bytes = first_ahead_bytes;
    for (const Address source : sources) {
      const Address run = offset_by(source, row * stride);
      for (std::int64_t at = 0; at < Head + Tail; at += kLineBytes)
        prefetch(offset_by(run, ahead_bytes + at), Prefetch::kAllLevels);
      portable::move_run<Head, Tail>(to, byte_at(run), run_bytes);
      to += run_bytes;
      ahead_bytes += stagger_bytes;
    }
  }
}

// For runs from kLeastJoinedRoundRunBytes to kMostJoinedRoundRunBytes.
inline auto find_put_joined(std::int64_t run_bytes) {
  if (run_bytes > 64) return put_joined<64, 64>;
  if (run_bytes > 48) return put_joined<32, 32>;
  if (run_bytes > 36) return put_joined<32, 16>;
  return run_bytes >= 32 ? put_joined<32, 4> : put_joined<16, 16>;
}

// For runs of any size from kLeastRoundRunBytes.
inline void stream_rounds(const RoundJob& job) {
  const std::int64_t count = job.round_rows;
  const Span<RoundLine> lines = job.lines;
  const std::size_t joined_count = job.joined_sources.size();
  const std::int64_t first_run_bytes = lines[0].columns[0].run_bytes;
  const auto join = find_put_joined(first_run_bytes);
  for (std::int64_t row = job.first_row, end = job.end_row; row != end; row += count) {
    for (const RoundLine& line : lines) {
      const std::int64_t row_bytes = line.row_bytes;
      const Address target = offset_by(line.target, row * row_bytes);
      std::byte* const scratch = line.scratch;
      std::byte* const first = scratch + target % kLineBytes;
      std::byte* next = first;
      const RoundColumn* column = line.columns.begin();
      if (joined_count > 0) {
        join(job, row, first);
        next += to_int64(joined_count) * first_run_bytes;
        column += joined_count;
      }
      for (; column != line.columns.end(); next += column++->run_bytes)
        put_column(*column, row, count, next, row_bytes);

      Address ahead = offset_by(line.prefetched, row * line.prefetched_stride);
      const std::byte* from = scratch;
      const std::byte* const last = first + count * row_bytes - kLineBytes;
      for (Address to = target - target % kLineBytes; from <= last;
           from += kLineBytes, to += kLineBytes, ahead += kLineBytes) {
        prefetch(ahead, Prefetch::kAllLevels);
        stream_line(byte_at(to), from);
      }
      move<kLineBytes>(scratch, from);
    }
  }
}
