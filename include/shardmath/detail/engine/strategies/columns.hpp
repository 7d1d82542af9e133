// SPDX-License-Identifier: Apache-2.0
// The strategy for column shards: a band of one loop, which goes down the rows.
//
//   target   a0 b0 c0 a1 b1 c1 ...      from, or to,   a0 a1 ...   b0 b1 ...   c0 c1 ...
//
// In the cache, a gather writes the target in order, taking a run from each shard in turn. That is
// up to 1.8 times as fast as copying one strip after another.
//
// Past the cache, it streams that order from registers, up to 1.3 times as fast as blocks on
// Zen 3. Runs that are not whole lanes, in either direction, take rounds of a few rows through
// about 512 bytes of scratch. Those overlap with the wait for memory, and are 1.1 to 1.5 times as
// fast.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "shardmath/detail/engine/program/binding.hpp"
#include "shardmath/detail/engine/program/workspace.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

inline constexpr std::size_t kMaxColumns = 32;

// A strip of one run is a column of one row.
inline const Loop& rows_of(const Program& program, const Copy& copy) {
  static constexpr Loop kOneRow = {1, 0, 0};
  return copy.loop_count > 0 ? *program.loops_of(copy) : kOneRow;
}

// What the strips of a band of one loop come to. A line is those that lie side by side in a target.
struct ColumnSurvey {
  std::size_t line_count = 0;
  std::int64_t narrowest_bytes = INT64_MAX;  // of a line
  std::int64_t widest_bytes = 0;
  std::int64_t shortest_run_bytes = INT64_MAX;
  std::int64_t longest_run_bytes = 0;
  bool has_whole_lanes = true;    // each strip moves them
  bool has_dense_lines = true;    // each line's rows follow each other
  bool has_dense_sources = true;  // each source's rows lie less than a cache line apart
};

inline ColumnSurvey survey_columns(const Program& program, Span<Strip> strips) {
  ColumnSurvey survey;
  std::int64_t band_bytes = 0;
  for (const Strip& strip : strips) band_bytes += program.copy_of(strip).target_run();
  // The strips of a scatter share their source, whose rows are then as wide as the band.
  const bool is_one_source = strips.back().follows_in_source || !strips[1].follows_in_target;
  for (std::size_t i = 0; i < strips.size();) {
    std::int64_t line_bytes = 0;
    const std::int64_t line_stride = rows_of(program, program.copy_of(strips[i])).target_stride;
    do {
      const Copy& copy = program.copy_of(strips[i]);
      const std::int64_t stride = rows_of(program, copy).source_stride;
      const std::int64_t row_bytes = is_one_source ? band_bytes : copy.target_run();
      survey.has_dense_sources =
          survey.has_dense_sources && stride >= 0 && stride < row_bytes + kLineBytes;
      line_bytes += copy.target_run();
      survey.has_whole_lanes = survey.has_whole_lanes && copy.source_run() % kLaneBytes == 0 &&
                               copy.source.element_stride > 0;
      survey.shortest_run_bytes = smaller(survey.shortest_run_bytes, copy.target_run());
      survey.longest_run_bytes = larger(survey.longest_run_bytes, copy.target_run());
    } while (++i < strips.size() && strips[i].follows_in_target);
    ++survey.line_count;
    survey.narrowest_bytes = smaller(survey.narrowest_bytes, line_bytes);
    survey.widest_bytes = larger(survey.widest_bytes, line_bytes);
    survey.has_dense_lines = survey.has_dense_lines && line_stride == line_bytes;
  }
  return survey;
}

// For a band of one line. The first strips are joined, as far as they are alike.
inline ColumnPlan plan_join(const Program& program, Span<Strip> strips) {
  const Copy& first = program.copy_of(strips[0]);
  const Loop& rows = rows_of(program, first);
  const std::int64_t run_bytes = first.run_elements;
  std::uint8_t count = 0;
  for (const Strip& strip : strips) {
    const Copy& copy = program.copy_of(strip);
    if (copy.operation != Operation::kMove || copy.run_elements != run_bytes ||
        rows_of(program, copy).source_stride != rows.source_stride) {
      break;
    }
    ++count;
  }
  if (count < 2) return {};
  if (run_bytes > 8) return {portable::find_join(run_bytes), nullptr, count};
  const Kernels& kernels = *program.engine.kernels;
  const Kernel transpose = kernels.find_transpose(true, run_bytes, count, rows.count,
                                                  rows.target_stride == count * run_bytes);
  if (transpose == nullptr || rows.source_stride != run_bytes) return {};
  return {transpose, nullptr, count,
          static_cast<std::uint8_t>(kernels.transposes->register_bytes / run_bytes)};
}

inline std::int64_t line_scratch_bytes(std::int64_t round_bytes) {
  return round_up(round_bytes, kLineBytes) + 2 * kLineBytes;
}

// Skips to the next page if the scratch would cross into it. A store that straddles two pages, once
// in each round, halves the speed on Zen 3.
inline std::byte* within_a_page(std::byte* scratch, std::int64_t size_bytes) {
  constexpr Address kPageBytes = 4096;
  const auto left_bytes = static_cast<std::int64_t>(kPageBytes - address_of(scratch) % kPageBytes);
  return left_bytes < size_bytes ? scratch + left_bytes : scratch;
}

// Returns the scratch that the rounds need. Runs of a few bytes are better transposed in blocks.
inline std::int64_t plan_rounds(const ColumnSurvey& survey, const Tuning& tuning, Band& band) {
  if (survey.shortest_run_bytes < kLeastRoundRunBytes || survey.longest_run_bytes <= 8) return 0;
  // A gather's rounds are longer, as they take a few rows from every source.
  const std::int64_t round_bytes = tuning.target_range_bytes * (survey.line_count == 1 ? 2 : 1);
  const std::int64_t rows = ceil_div(round_bytes, survey.narrowest_bytes);
  const std::int64_t scratch_bytes =
      to_int64(survey.line_count) * line_scratch_bytes(rows * survey.widest_bytes);
  if (scratch_bytes > kMaxBlockBytes) return 0;
  band.columns.round_rows = static_cast<std::int32_t>(rows);
  band.past_cache = Strategy::kColumns;
  return 2 * scratch_bytes;  // see within_a_page
}

// Gives a band of short runs this strategy where it suits. Returns the scratch that it then needs.
SHARDMATH_DETAIL_NOINLINE inline std::int64_t plan_columns(const Program& program, Band& band) {
  const Span<Strip> strips = program.strips_of(band);
  if (strips.size() < 2 || strips.size() > kMaxColumns) return 0;
  for (const Strip& strip : strips) {
    const Copy& copy = program.copy_of(strip);
    if (copy.loop_count > 1 || copy.target.is_packed || is_elementwise(copy)) return 0;
  }
  const ColumnSurvey survey = survey_columns(program, strips);
  const Engine& engine = program.engine;
  const bool is_gather = survey.line_count == 1;
  if (is_gather) band.columns = plan_join(program, strips);
  constexpr std::int64_t kStepBytes = 8 << 10;
  band.columns.step_rows = static_cast<std::int32_t>(
      round_up(ceil_div(kStepBytes, survey.widest_bytes * to_int64(survey.line_count)),
               band.columns.least_rows));
  if (band.columns.join != nullptr) {
    band.in_cache = Strategy::kColumns;
    if (program.size_bytes <= kSmallCopyBytes) band.past_cache = Strategy::kColumns;
  }

  // A short band is left to blocks, which alone prefetch from one band to the next, as pages need.
  const std::int64_t long_band_bytes = larger(64 * engine.tuning.block_bytes, kSmallCopyBytes + 1);
  if (band.size_bytes < long_band_bytes || !engine.tuning.streams_in_order ||
      !engine.streams(INT64_MAX) || !survey.has_dense_lines || !survey.has_dense_sources) {
    return 0;
  }
  const bool may_stream_join =
      survey.longest_run_bytes >= kLaneBytes || engine.tuning.streams_transposed_columns;
  if (band.columns.joined_count == strips.size() && may_stream_join) {
    band.columns.streamed_join = engine.kernels->streams->find_streamed_join(
        survey.longest_run_bytes, to_int64(strips.size()));
  }
  if (band.columns.streamed_join != nullptr) {
    band.past_cache = Strategy::kColumns;
  } else if (survey.has_whole_lanes) {
    return 0;  // blocks stream those from registers too
  }
  return plan_rounds(survey, engine.tuning, band);
}

// For a band whose strips are all joined. It is what ColumnRunner would do, in half the time on a
// few hundred bytes.
inline void join_columns(const Program& program, const Band& band, const Binding& binding) {
  const Span<Strip> strips = program.strips_of(band);
  const Copy* const copies = program.list.copies.data();
  Address sources[kMaxColumns];
  for (std::size_t i = 0; i < strips.size(); ++i) {
    const CopyEnd& source = copies[strips[i].copy].source;
    sources[i] = offset_by(address_of(binding.source(source.buffer)), source.offset);
  }
  const Copy& first = copies[strips[0].copy];
  band.columns.join({first.run_elements, rows_of(program, first), {band.strip_count, 0, 0}}, 0,
                    offset_by(address_of(binding.target(first.target.buffer)), first.target.offset),
                    sources);
}

// One band, bound to its buffers.
class ColumnRunner {
 public:
  ColumnRunner(const Program& program, const Band& band, const Binding& binding)
      : program_(program), plan_(band.columns), strips_(program.strips_of(band)) {
    SHARDMATH_DETAIL_DEBUG_ASSERT(strips_.size() <= kMaxColumns && plan_.step_rows > 0);
    for (std::size_t i = 0; i < strips_.size(); ++i) {
      const Copy& copy = program.copy_of(strips_[i]);
      const std::byte* const source = copy.source.element_stride > 0
                                          ? binding.source(copy.source.buffer)
                                          : program.fill_source(copy);
      sources_[i] = offset_by(address_of(source), copy.source.offset);
      if (strips_[i].follows_in_target) continue;
      targets_[i] = offset_by(address_of(binding.target(copy.target.buffer)), copy.target.offset);
    }
  }

  std::int64_t row_count() const { return rows_of(0).count; }

  // Rows [row, end), with ordinary stores. Those of each strip that is not joined follow while the
  // lines are still in the cache.
  SHARDMATH_DETAIL_NOINLINE void copy(std::int64_t row, std::int64_t end) const {
    const bool is_all_joined = plan_.join != nullptr && plan_.joined_count == strips_.size();
    const std::int64_t step = is_all_joined ? end - row : plan_.step_rows;
    for (; row < end; row += step) {
      for (std::size_t strip = 0; strip < strips_.size();) {
        strip = copy_line(strip, row, smaller(step, end - row));
      }
    }
  }

  void stream(std::int64_t row, std::int64_t end, const Workspace& workspace) const {
    const Loop& rows = rows_of(0);
    const Address target = offset_by(targets_[0], row * rows.target_stride);
    if (plan_.streamed_join == nullptr || target % kLaneBytes != 0) {
      return stream_in_rounds(row, end, workspace);
    }
    const std::int64_t count = (end - row) / kLineBytes * kLineBytes;
    const std::int64_t run_bytes = program_.copy_of(strips_[0]).run_elements;
    plan_.streamed_join(
        {run_bytes, {count, rows.source_stride, rows.target_stride}, {plan_.joined_count, 0, 0}},
        offset_by(0, row * rows.source_stride), target, sources_,
        program_.engine.tuning.column_ahead_bytes);
    copy(row + count, end);
  }

 private:
  // The first round and the last also get ordinary stores, for the lines that hold other bytes too.
  SHARDMATH_DETAIL_NOINLINE void stream_in_rounds(std::int64_t row, std::int64_t end,
                                                  const Workspace& workspace) const {
    const std::int64_t round_rows = plan_.round_rows;
    const std::int64_t round_count = round_rows > 0 ? (end - row) / round_rows : 0;
    if (round_count < 2) return copy(row, end);
    RoundJob job{{}, row + round_rows, row + round_count * round_rows, round_rows};
    copy(row, job.first_row);
    copy(job.end_row - round_rows, end);

    RoundColumn columns[kMaxColumns];
    RoundLine lines[kMaxColumns];
    std::size_t line_count = 0;
    std::byte* scratch = workspace.assembled;
    for (std::size_t i = 0; i < strips_.size(); ++i) {
      const Loop& rows = rows_of(i);
      columns[i] = round_column(i);
      if (!strips_[i].follows_in_target) {
        const std::int64_t size_bytes = line_scratch_bytes(round_rows * rows.target_stride);
        scratch = within_a_page(scratch, size_bytes);
        const std::byte* const first =
            byte_at(offset_by(targets_[i], job.first_row * rows.target_stride));
        std::memcpy(scratch, first - offset_in_line(first), to_size(offset_in_line(first)));
        lines[line_count++] = {
            targets_[i], rows.target_stride, {columns + i, std::size_t{0}}, scratch};
        scratch += size_bytes;
      }
      Span<RoundColumn>& own = lines[line_count - 1].columns;
      own = {own.data(), own.size() + 1};
    }
    SHARDMATH_DETAIL_DEBUG_ASSERT(scratch <= workspace.assembled + workspace.block_bytes);
    SHARDMATH_DETAIL_DEBUG_ASSERT(round_rows * rows_of(0).target_stride >= kLineBytes);
    job.lines = {lines, line_count};
    workspace.policy.streams->stream_rounds(job);
  }

  // A source of its own is prefetched a little ahead. Strips that share one each prefetch their
  // share of the next round.
  RoundColumn round_column(std::size_t strip) const {
    const Copy& copy = program_.copy_of(strips_[strip]);
    const std::int64_t stride = rows_of(strip).source_stride;
    const std::int64_t rows = plan_.round_rows;
    const auto place = static_cast<std::int64_t>(sources_[strip] - sources_[0]);
    const bool is_shared = stride >= 2 * copy.source_run() && place >= 0 && place < stride;
    return {sources_[strip], stride, copy.target_run(),
            rows * (is_shared ? copy.source_run() : stride),
            is_shared ? rows * stride + (rows - 1) * place
                      : larger(rows * stride, program_.engine.tuning.column_ahead_bytes)};
  }

  const Loop& rows_of(std::size_t strip) const {
    return detail::rows_of(program_, program_.copy_of(strips_[strip]));
  }

  // Returns the first strip of the next line.
  std::size_t copy_line(std::size_t strip, std::int64_t row, std::int64_t count) const {
    const std::size_t first = strip;
    Address output = offset_by(targets_[strip], row * rows_of(strip).target_stride);
    if (plan_.join != nullptr && count >= plan_.least_rows) {
      const Loop& rows = rows_of(0);
      const std::int64_t run_bytes = program_.copy_of(strips_[0]).run_elements;
      plan_.join(
          {run_bytes, {count, rows.source_stride, rows.target_stride}, {plan_.joined_count, 0, 0}},
          offset_by(0, row * rows.source_stride), output, sources_);
      strip = plan_.joined_count;
      output = offset_by(output, plan_.joined_count * run_bytes);
    }
    for (; strip < strips_.size() && (strip == first || strips_[strip].follows_in_target);
         ++strip) {
      const Loop& rows = rows_of(strip);
      const std::int64_t run_bytes = program_.copy_of(strips_[strip]).target_run();
      strips_[strip].move({run_bytes, {count, rows.source_stride, rows.target_stride}, {1, 0, 0}},
                          offset_by(sources_[strip], row * rows.source_stride), output, nullptr);
      output = offset_by(output, run_bytes);
    }
    return strip;
  }

  const Program& program_;
  const ColumnPlan& plan_;
  Span<Strip> strips_;
  Address sources_[kMaxColumns];
  Address targets_[kMaxColumns];  // for the first strip of each line
};

// `share` is of the band's size_bytes.
SHARDMATH_DETAIL_NOINLINE inline void copy_columns(const Program& program, const Band& band,
                                                   const Binding& binding, Share share,
                                                   const Workspace& workspace) {
  const ColumnRunner runner(program, band, binding);
  const Share rows = share.of_items(band.size_bytes, runner.row_count());
  if (workspace.policy.streams != nullptr) {
    runner.stream(rows.begin, rows.end, workspace);
  } else {
    runner.copy(rows.begin, rows.end);
  }
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
