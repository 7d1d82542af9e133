// SPDX-License-Identifier: Apache-2.0
// Chooses whether a band is copied as columns, and by which kernels. See columns.hpp.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/engine/program/program.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

inline constexpr std::size_t kMaxColumns = 32;
// So many rows of 4-byte words always come to whole cache lines.
inline constexpr std::int64_t kWordPeriodRows = 16;

// A strip of one run is a column of one row.
inline const Loop& rows_of(const Program& program, const Copy& copy) {
  static constexpr Loop kOneRow = {1, 0, 0};
  return copy.loop_count > 0 ? *program.loops_of(copy) : kOneRow;
}

// What the strips of a band of one loop come to. A line is those that lie side by side in a target.
struct ColumnSurvey {
  bool is_dense() const { return has_dense_lines && has_dense_sources; }

  std::size_t line_count = 0;
  std::int64_t narrowest_bytes = INT64_MAX;  // of a line
  std::int64_t widest_bytes = 0;
  std::int64_t shortest_run_bytes = INT64_MAX;
  std::int64_t longest_run_bytes = 0;
  bool has_whole_lanes = true;    // each strip moves them
  bool has_whole_words = true;    // each run is a multiple of 4 bytes
  bool has_plain_lines = true;    // each is one strip, or that and a fill
  bool has_long_runs = false;     // on average, they repay taking each to its seam
  bool has_dense_lines = true;    // each line's rows follow each other
  bool is_one_source_row = true;  // each strip follows the one before it in the source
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
      survey.is_one_source_row =
          survey.is_one_source_row && (i == 0 || strips[i].follows_in_source);
      line_bytes += copy.target_run();
      survey.has_whole_lanes = survey.has_whole_lanes && copy.source_run() % kLaneBytes == 0 &&
                               copy.source.element_stride > 0;
      survey.has_whole_words = survey.has_whole_words && copy.target_run() % 4 == 0;
      if (strips[i].follows_in_target && (stride != 0 || strips[i - 1].follows_in_target))
        survey.has_plain_lines = false;
      survey.shortest_run_bytes = smaller(survey.shortest_run_bytes, copy.target_run());
      survey.longest_run_bytes = larger(survey.longest_run_bytes, copy.target_run());
    } while (++i < strips.size() && strips[i].follows_in_target);
    ++survey.line_count;
    survey.narrowest_bytes = smaller(survey.narrowest_bytes, line_bytes);
    survey.widest_bytes = larger(survey.widest_bytes, line_bytes);
    survey.has_dense_lines = survey.has_dense_lines && line_stride == line_bytes;
  }
  const std::int64_t least_lines = survey.line_count == 1 ? 2 : 4;
  survey.has_long_runs = band_bytes >= to_int64(strips.size()) * least_lines * kLineBytes;
  return survey;
}

// How many of the first strips move runs of one size, with one stride in their sources.
inline std::uint8_t count_alike(const Program& program, Span<Strip> strips) {
  const Copy& first = program.copy_of(strips[0]);
  std::uint8_t count = 0;
  for (const Strip& strip : strips) {
    const Copy& copy = program.copy_of(strip);
    if (copy.operation != Operation::kMove || copy.run_elements != first.run_elements ||
        rows_of(program, copy).source_stride != rows_of(program, first).source_stride) {
      break;
    }
    ++count;
  }
  return count;
}

// For a band of one line. The first strips are joined, as far as they are alike.
inline ColumnPlan plan_join(const Program& program, Span<Strip> strips) {
  const Copy& first = program.copy_of(strips[0]);
  const Loop& rows = rows_of(program, first);
  const std::int64_t run_bytes = first.run_elements;
  const std::uint8_t count = count_alike(program, strips);
  if (count < 2) return {};
  if (run_bytes > 8) return {portable::find_join(run_bytes), count};
  const Kernels& kernels = *program.engine.kernels;
  const Kernel transpose = kernels.find_transpose(true, run_bytes, count, rows.count,
                                                  rows.target_stride == count * run_bytes);
  if (transpose == nullptr || rows.source_stride != run_bytes) return {};
  return {transpose, count,
          static_cast<std::uint8_t>(kernels.transposes->register_bytes / run_bytes)};
}

inline std::int64_t line_scratch_bytes(std::int64_t round_bytes) {
  return round_up(round_bytes, kLineBytes) + 2 * kLineBytes;
}

inline RoundKind choose_rounds(const ColumnSurvey& survey, const Tuning& tuning, const Band& band) {
  // A dense scatter is a little faster through scratch.
  if (survey.has_long_runs && (survey.line_count == 1 || !survey.is_dense()))
    return RoundKind::kWholeRuns;
  if (!tuning.streams_words || !survey.has_whole_words || survey.longest_run_bytes >= kLineBytes)
    return RoundKind::kThroughScratch;
  if (survey.line_count > 1)
    return survey.has_plain_lines ? RoundKind::kSplitWords : RoundKind::kThroughScratch;
  // A WordLine has alike columns, and one more. Too many shards at one offset in their pages would
  // push each other out of the first cache.
  constexpr int kCacheWays = 8;
  const int most_count = smaller(larger<int>(band.columns.joined_count, 1) + 1, kCacheWays);
  return band.strip_count <= most_count ? RoundKind::kJoinedWords : RoundKind::kThroughScratch;
}

// Returns the scratch that the rounds need. Runs of a few bytes are better transposed in blocks.
inline std::int64_t plan_rounds(const ColumnSurvey& survey, const Tuning& tuning, Band& band) {
  if (survey.shortest_run_bytes < kLeastRoundRunBytes || survey.longest_run_bytes <= 8) return 0;
  const std::int64_t round_bytes =
      survey.line_count == 1 ? tuning.gather_round_bytes : tuning.scatter_round_bytes;
  const auto scratch_bytes_for = [&](std::int64_t rows) {
    return to_int64(survey.line_count) * line_scratch_bytes(rows * survey.widest_bytes);
  };
  std::int64_t rows = ceil_div(round_bytes, survey.narrowest_bytes);
  // With 4-byte elements, every round of a scatter then streams the same number of cache lines,
  // which the processor can predict.
  if (survey.line_count > 1 && rows > 8) rows = round_up(rows, kWordPeriodRows);
  band.columns.rounds = choose_rounds(survey, tuning, band);
  const bool uses_scratch = band.columns.rounds == RoundKind::kThroughScratch;
  constexpr std::int64_t kAmpleRoundBytes = 512;
  if (uses_scratch && scratch_bytes_for(rows) > kMaxBlockBytes &&
      rows * survey.narrowest_bytes > kAmpleRoundBytes)
    rows -= rows / 2;
  const std::int64_t scratch_bytes = uses_scratch ? scratch_bytes_for(rows) : 0;
  if (scratch_bytes > kMaxBlockBytes) return 0;
  band.columns.round_rows = static_cast<std::int32_t>(rows);
  band.past_cache = Strategy::kColumns;
  return 2 * scratch_bytes;  // see within_a_page
}

// Null if the band cannot be streamed from registers.
inline ColumnStream find_column_stream(const Program& program, const Band& band,
                                       const ColumnSurvey& survey) {
  const Engine& engine = program.engine;
  const std::int64_t run_bytes = survey.longest_run_bytes;
  if (survey.line_count == 1) {
    const bool may_stream = run_bytes >= kLaneBytes || engine.tuning.streams_transposed_columns;
    return band.columns.joined_count == band.strip_count && may_stream
               ? engine.kernels->streams->find_streamed_join(run_bytes, band.strip_count)
               : nullptr;
  }
  const bool splits = survey.line_count == band.strip_count && survey.is_one_source_row &&
                      count_alike(program, program.strips_of(band)) == band.strip_count;
  const bool may_stream =
      run_bytes >= kLineBytes || SpreadPrefetches::suit(engine.tuning, band.size_bytes);
  return splits && may_stream
             ? engine.further.splits->find_streamed_split(run_bytes, band.strip_count)
             : nullptr;
}

// Gives a band this strategy where it suits. Returns the scratch that it then needs.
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
  // That is not yet kStrips, which threads could not share.
  band.columns.unstreamed = band.in_cache;

  if (!is_gather && engine.further.splits == nullptr) return 0;
  if (!may_stream_alone(engine, band) || !(survey.is_dense() || survey.has_long_runs)) return 0;
  if (survey.is_dense()) band.columns.stream = find_column_stream(program, band, survey);
  if (band.columns.stream != nullptr) band.past_cache = Strategy::kColumns;
  // Rounds are also for a target that turns out not to start on a lane, if no blocks are planned.
  // They gain nothing on blocks of whole lanes, or on long runs.
  const bool needs_rounds = band.past_cache == Strategy::kColumns
                                ? band.in_cache == Strategy::kColumns
                                : band.past_cache == Strategy::kBlocks && !survey.has_whole_lanes;
  return needs_rounds ? plan_rounds(survey, engine.tuning, band) : 0;
}

inline bool is_one_join(const Program& program) {
  if (program.bands.size() != 1 || program.bands[0].columns.joined_count != program.strips.size() ||
      program.bands[0].columns.join == nullptr) {
    return false;
  }
  for (std::size_t i = 0; i < program.strips.size(); ++i) {
    const CopyEnd& source = program.copy_of(program.strips[i]).source;
    if (source.buffer != i || source.offset != 0) return false;
  }
  return true;
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
