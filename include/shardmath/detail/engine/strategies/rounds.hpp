// SPDX-License-Identifier: Apache-2.0
// The strategy for column shards past the cache that are not streamed from registers, mostly since
// their runs are not whole lanes. Each target takes a round of a few rows in turn.
//
//   a0 a1 a2   b0 b1 b2   a3 a4 a5 ...      for a scatter to two shards, in rounds of three rows
//
// A round is put together in a few KiB of scratch and then streamed, which is 1.1 to 1.5 times as
// fast as blocks. Runs of a few cache lines mostly go straight to the target instead, and so do
// runs of 4-byte words where the Tuning says so. On Zen 1 each is about 1.2 times as fast again.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "shardmath/detail/engine/strategies/columns.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// Skips to the next page if the scratch would cross into it. A store that straddles two pages, once
// in each round, halves the speed on Zen 3.
inline std::byte* within_a_page(std::byte* scratch, std::int64_t size_bytes) {
  const std::int64_t left_bytes = kPageBytes - offset_in_page(address_of(scratch));
  return left_bytes < size_bytes ? scratch + left_bytes : scratch;
}

class RoundRunner : public ColumnRunner {
 public:
  using ColumnRunner::ColumnRunner;

  // The first round and the last also get ordinary stores, for the lines that hold other bytes too.
  SHARDMATH_DETAIL_COLD void stream_through_scratch(std::int64_t row, std::int64_t end,
                                                    const Workspace& workspace) const {
    const std::int64_t round_rows = plan_.round_rows;
    const std::int64_t round_count = (end - row) / round_rows;
    if (round_count < 2) return copy(row, end);
    RoundJob job{{}, row + round_rows, row + round_count * round_rows, round_rows};
    copy(row, job.first_row);
    copy(job.end_row - round_rows, end);

    RoundColumn columns[kMaxColumns];
    RoundLine lines[kMaxColumns];
    job.lines = list_lines(columns, lines);
    std::byte* scratch = workspace.assembled;
    for (std::size_t i = 0; i < job.lines.size(); ++i) {
      RoundLine& line = lines[i];
      const std::int64_t size_bytes = line_scratch_bytes(round_rows * line.row_bytes);
      line.scratch = within_a_page(scratch, size_bytes);
      scratch = line.scratch + size_bytes;
      // A line with nothing to prefetch takes its own scratch, which saves its loop a branch.
      if (line.prefetched == 0) line.prefetched = address_of(line.scratch);
      const std::byte* const first =
          byte_at(offset_by(line.target, job.first_row * line.row_bytes));
      std::memcpy(line.scratch, first - offset_in_line(first), to_size(offset_in_line(first)));
    }
    SHARDMATH_DETAIL_DEBUG_ASSERT(scratch <= workspace.assembled + workspace.block_bytes);
    SHARDMATH_DETAIL_DEBUG_ASSERT(round_rows * rows_of(0).target_stride >= kLineBytes);
    workspace.policy.streams->stream_rounds(job);
  }

  SHARDMATH_DETAIL_COLD void stream_whole_runs(std::int64_t row, std::int64_t end,
                                               const Workspace& workspace) const {
    RoundColumn columns[kMaxColumns];
    RoundLine lines[kMaxColumns];
    const RoundJob job{list_lines(columns, lines), row, end, plan_.round_rows};
    // Each run prefetches its own column in the next round, wherever the rows lie.
    for (std::size_t i = 0; i < strips_.size(); ++i)
      columns[i].ahead_bytes = plan_.round_rows * columns[i].stride;
    workspace.policy.streams->stream_whole_runs(job, workspace.seams);
  }

  // A gather has one target, and so needs no rounds.
  void join_words(std::int64_t row, std::int64_t end, const StreamKernels& streams) const {
    const WordLine line = word_line(0, larger<std::size_t>(plan_.joined_count, 1));
    streams.find_word_join(line)(line, row, end);
  }

  SHARDMATH_DETAIL_COLD void split_words(std::int64_t row, std::int64_t end) const {
    struct Turn {
      WordLine line;
      WordStream stream;
      std::int64_t early_rows;
    };
    Turn turns[kMaxColumns];
    std::size_t turn_count = 0;
    for (std::size_t i = 0; i < strips_.size(); ++i) {
      if (strips_[i].follows_in_target) continue;
      const WordLine line = word_line(i, 1);
      turns[turn_count++] = {line, program_.engine.further.splits->find_word_split(line),
                             count_early_rows(line, row)};
    }
    for (std::int64_t round = row; round < end + kWordPeriodRows; round += plan_.round_rows) {
      for (const Turn& turn : Span<Turn>(turns, turn_count)) {
        const std::int64_t first = round - turn.early_rows;
        turn.stream(turn.line, larger(first, row), smaller(first + plan_.round_rows, end));
      }
    }
  }

 private:
  // How far before `row` its rounds start, so that they meet on cache lines if its rows ever do.
  static std::int64_t count_early_rows(const WordLine& line, std::int64_t row) {
    for (std::int64_t count = 0; count < kWordPeriodRows; ++count) {
      if (offset_by(line.target, (row - count) * line.row_bytes) % kLineBytes == 0) return count;
    }
    return 0;
  }

  WordLine word_line(std::size_t strip, std::size_t alike_count) const {
    const Tuning& tuning = program_.engine.tuning;
    const Loop& rows = rows_of(strip);
    const std::size_t last = strip + alike_count;
    const bool has_last = last < strips_.size() && strips_[last].follows_in_target;
    const RoundColumn column = has_last ? round_column(last) : RoundColumn{};
    return {targets_[strip],
            rows.target_stride,
            {sources_ + strip, alike_count},
            rows.source_stride,
            program_.copy_of(strips_[strip]).target_run(),
            {column.source, column.stride, column.run_bytes},
            static_cast<std::int32_t>(tuning.column_ahead_bytes),
            static_cast<std::int32_t>(tuning.column_stagger_bytes),
            share_of_next_round(strip)};
  }

  // Where, from row 0, the line that starts with that strip prefetches a source that lines share.
  Address share_of_next_round(std::size_t strip) const {
    return offset_by(sources_[0],
                     plan_.round_rows * (rows_of(strip).source_stride + offset_in_row(strip)));
  }

  // How far the strip lies into the first one's source rows.
  std::int64_t offset_in_row(std::size_t strip) const {
    return static_cast<std::int64_t>(sources_[strip] - sources_[0]);
  }

  bool shares_source(std::size_t strip) const {
    const std::int64_t stride = rows_of(strip).source_stride;
    return stride >= 2 * program_.copy_of(strips_[strip]).source_run() &&
           offset_in_row(strip) >= 0 && offset_in_row(strip) < stride;
  }

  // A source of its own is prefetched a little ahead.
  RoundColumn round_column(std::size_t strip) const {
    const Tuning& tuning = program_.engine.tuning;
    const std::int64_t stride = rows_of(strip).source_stride;
    const std::int64_t round_bytes = plan_.round_rows * stride;
    return {sources_[strip], stride, program_.copy_of(strips_[strip]).target_run(),
            shares_source(strip) ? 0 : round_bytes,
            larger(round_bytes, tuning.column_ahead_bytes) +
                to_int64(strip) * tuning.column_stagger_bytes};
  }

  // They have no scratch yet. Lines that share a source each prefetch their share of its next
  // round.
  SHARDMATH_DETAIL_NOINLINE Span<RoundLine> list_lines(RoundColumn* columns,
                                                       RoundLine* lines) const {
    std::size_t line_count = 0;
    for (std::size_t first = 0, end = 0; first < strips_.size(); first = end) {
      do {
        columns[end] = round_column(end);
      } while (++end < strips_.size() && strips_[end].follows_in_target);
      const Loop& rows = rows_of(first);
      const bool prefetches = shares_source(first);
      lines[line_count++] = {targets_[first],
                             rows.target_stride,
                             {columns + first, end - first},
                             nullptr,
                             prefetches ? share_of_next_round(first) : 0,
                             prefetches ? rows.source_stride : 0};
    }
    return {lines, line_count};
  }
};

SHARDMATH_DETAIL_NOINLINE inline void stream_rounds(const Program& program, const Band& band,
                                                    const Binding& binding, Share share,
                                                    const Workspace& workspace) {
  const RoundRunner runner(program, band, binding);
  const Share rows = share.of_items(runner.row_count());
  switch (band.columns.rounds) {
    case RoundKind::kThroughScratch:
      return runner.stream_through_scratch(rows.begin, rows.end, workspace);
    case RoundKind::kWholeRuns:
      return runner.stream_whole_runs(rows.begin, rows.end, workspace);
    case RoundKind::kJoinedWords:
      return runner.join_words(rows.begin, rows.end, *workspace.policy.streams);
    case RoundKind::kSplitWords:
      return runner.split_words(rows.begin, rows.end);
  }
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
