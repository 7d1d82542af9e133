// SPDX-License-Identifier: Apache-2.0
// Streams column shards in rounds: see RoundJob. It is included after
// stream.inc.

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

// Through scratch, for runs of any size from kLeastRoundRunBytes.
inline void stream_rounds(const RoundJob& job) {
  const std::int64_t count = job.round_rows;
  const Span<RoundLine> lines = job.lines;
  for (std::int64_t row = job.first_row, end = job.end_row; row != end; row += count) {
    for (const RoundLine& line : lines) {
      const std::int64_t row_bytes = line.row_bytes;
      const Address target = offset_by(line.target, row * row_bytes);
      std::byte* const scratch = line.scratch;
      std::byte* const first = scratch + target % kLineBytes;
      std::byte* next = first;
      for (const RoundColumn& column : line.columns) {
        put_column(column, row, count, next, row_bytes);
        next += column.run_bytes;
      }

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

// For runs of a few cache lines, which need no scratch. Each RoundLine has a seam.
inline void stream_whole_runs(const RoundJob& job, Seam* seams) {
  for (std::int64_t first = job.first_row; first < job.end_row; first += job.round_rows) {
    const std::int64_t end = smaller(first + job.round_rows, job.end_row);
    Seam* seam = seams;
    for (const RoundLine& line : job.lines) {
      for (std::int64_t row = first; row < end; ++row) {
        std::byte* target = byte_at(offset_by(line.target, row * line.row_bytes));
        for (const RoundColumn& column : line.columns) {
          const Address source = offset_by(column.source, row * column.stride);
          LinePrefetches prefetches{offset_by(source, column.ahead_bytes)};
          if (!extend_seam(*seam, target, byte_at(source), column.run_bytes))
            stream_range(*seam, target, PlainBytes{byte_at(source)}, column.run_bytes, prefetches);
          target += column.run_bytes;
        }
      }
      ++seam;
    }
  }
}
