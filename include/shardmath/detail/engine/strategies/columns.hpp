// SPDX-License-Identifier: Apache-2.0
// The strategy for column shards: a band of one loop, which goes down the rows.
//
//   target   a0 b0 c0 a1 b1 c1 ...      from, or to,   a0 a1 ...   b0 b1 ...   c0 c1 ...
//
// In the cache, a gather writes the target in order, taking a run from each shard in turn. That is
// up to 1.8 times as fast as copying one strip after another.
//
// Past the cache, a gather streams that order from registers, and a scatter a few rows of each
// shard in turn. That is 1.1 to 1.6 times as fast as blocks or long runs. For runs that suit
// neither, see rounds.hpp.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/engine/program/binding.hpp"
#include "shardmath/detail/engine/program/workspace.hpp"
#include "shardmath/detail/engine/strategies/column_plan.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

inline Address target_of(const Copy& copy, const Binding& binding) {
  return offset_by(address_of(binding.target(copy.target.buffer)), copy.target.offset);
}

// Whether the band has a ColumnStream, and targets that suit it.
inline bool can_stream_from_registers(const Program& program, const Band& band,
                                      const Binding& binding) {
  if (band.columns.stream == nullptr) return false;
  const Span<Strip> strips = program.strips_of(band);
  const Copy& leader = program.copy_of(strips[0]);
  const Address first = target_of(leader, binding);
  if (strips[1].follows_in_target) return first % kLaneBytes == 0;
  Address differences = 0;
  for (const Strip& strip : strips)
    differences |= target_of(program.copy_of(strip), binding) ^ first;
  // Short runs are split a cache line of each target at a time, so those must start in one row.
  return leader.run_elements < kLineBytes
             ? differences % kLineBytes == 0 && first % to_size(leader.run_elements) == 0
             : (differences | first) % kLaneBytes == 0;
}

// For a program that is_one_join, as a gather of even columns is. It is what ColumnRunner would do,
// in half the time on a few hundred bytes.
SHARDMATH_DETAIL_ALWAYS_INLINE void join_columns(const Program& program, const Binding& binding) {
  const Band& band = program.bands[0];
  const std::size_t count = band.strip_count;
  Address sources[kMaxColumns];
  for (std::size_t i = 0; i < count; ++i) sources[i] = address_of(binding.source(i));
  const Copy& first = program.copy_of(program.strips[0]);
  band.columns.join({first.run_elements, rows_of(program, first), {band.strip_count, 0, 0}}, 0,
                    target_of(first, binding), sources);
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
      if (!strips_[i].follows_in_target) targets_[i] = target_of(copy, binding);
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

  void stream_from_registers(std::int64_t row, std::int64_t end) const {
    if (strips_[1].follows_in_target) {
      // A transpose takes whole cache lines of each column.
      const std::int64_t step = run_bytes() < kLaneBytes ? kLineBytes : 1;
      const std::int64_t count = (end - row) / step * step;
      plan_.stream(matrix_of(count, strips_.size()), offset_by(0, row * rows_of(0).source_stride),
                   offset_by(targets_[0], row * rows_of(0).target_stride), sources_,
                   program_.engine.tuning);
      copy(row + count, end);
    } else if (run_bytes() < kLineBytes) {
      const std::int64_t line_rows = kLineBytes / run_bytes();
      const std::int64_t rows_in_line = offset_in_line(byte_at(targets_[0])) / run_bytes();
      const std::int64_t first = smaller(row + (-(rows_in_line + row) & (line_rows - 1)), end);
      const std::int64_t count = (end - first) & -line_rows;
      copy(row, first);
      split(first, count);
      copy(first + count, end);
    } else if (row < end) {
      // The first row and the last get ordinary stores, for the lines that hold other bytes too.
      copy(row, row + 1);
      copy(end - 1, end);
      split(row + 1, end - row - 1);
    }
  }

 protected:
  void split(std::int64_t row, std::int64_t count) const {
    plan_.stream(matrix_of(count, strips_.size()),
                 offset_by(sources_[0], row * rows_of(0).source_stride),
                 offset_by(0, row * run_bytes()), targets_, program_.engine.tuning);
  }

  const Loop& rows_of(std::size_t strip) const {
    return detail::rows_of(program_, program_.copy_of(strips_[strip]));
  }

  std::int64_t run_bytes() const { return program_.copy_of(strips_[0]).run_elements; }

  // Of the first strips, which are alike.
  Matrix matrix_of(std::int64_t row_count, std::size_t strip_count) const {
    const Loop& rows = rows_of(0);
    return {run_bytes(),
            {row_count, rows.source_stride, rows.target_stride},
            {to_int64(strip_count), 0, 0}};
  }

  // Returns the first strip of the next line.
  std::size_t copy_line(std::size_t strip, std::int64_t row, std::int64_t count) const {
    const std::size_t first = strip;
    Address output = offset_by(targets_[strip], row * rows_of(strip).target_stride);
    if (plan_.join != nullptr && count >= plan_.least_rows) {
      plan_.join(matrix_of(count, plan_.joined_count), offset_by(0, row * rows_of(0).source_stride),
                 output, sources_);
      strip = plan_.joined_count;
      output = offset_by(output, plan_.joined_count * run_bytes());
    }
    for (; strip < strips_.size() && (strip == first || strips_[strip].follows_in_target);
         ++strip) {
      const Loop& rows = rows_of(strip);
      const std::int64_t size_bytes = program_.copy_of(strips_[strip]).target_run();
      strips_[strip].move({size_bytes, {count, rows.source_stride, rows.target_stride}, {1, 0, 0}},
                          offset_by(sources_[strip], row * rows.source_stride), output, nullptr);
      output = offset_by(output, size_bytes);
    }
    return strip;
  }

  const Program& program_;
  const ColumnPlan& plan_;
  Span<Strip> strips_;
  Address sources_[kMaxColumns];
  Address targets_[kMaxColumns];  // for the first strip of each line
};

SHARDMATH_DETAIL_NOINLINE inline void copy_columns(const Program& program, const Band& band,
                                                   const Binding& binding, Share share,
                                                   const Workspace& workspace) {
  const ColumnRunner runner(program, band, binding);
  const Share rows = share.of_items(runner.row_count());
  if (workspace.policy.streams != nullptr && can_stream_from_registers(program, band, binding)) {
    runner.stream_from_registers(rows.begin, rows.end);
  } else {
    runner.copy(rows.begin, rows.end);
  }
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
