// SPDX-License-Identifier: Apache-2.0
// Finds the ranges of device buffers that hold what some copies touch. It sees only a CopyList, so
// it knows nothing of tiles, pages, flat ranges or holes, and cannot disagree with the lowering.
//
// A trace is what one copy touches on the devices' side. A region is one range, perhaps repeated by
// some loops, that holds whole traces. Traces a and b, of three rows each, make one region:
//
//   device    ..aabb......aabb......aabb..
//   staging   aabbaabbaabb                     three requests; or one, if the gaps are short:
//             aabb......aabb......aabb
//
// The search only decides how many requests there are. Each trace lies in its region by
// construction, and whether a region holds anything else is known by counting its traces.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "shardmath/detail/lowering/copy_list.hpp"
#include "shardmath/detail/lowering/footprint.hpp"
#include "shardmath/detail/support/sort.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail::io {

struct BufferFacts {
  std::int64_t size_bytes;
  std::int64_t file_offset_bytes;
  bool has_distinct_traces;  // no two copies touch the same bit of it
};

struct RegionRules {
  // A gap is crossed if it is no longer than the first, or no longer than the second while the
  // region stays at least half data.
  std::int64_t free_gap_bytes = 0;
  std::int64_t max_gap_bytes = 0;
  std::int64_t block_bytes = 1;  // requests are rounded outwards to this, in their file
  bool is_whole_buffer = false;
  bool keeps_apart = false;  // no two regions may share a byte
  // Slow, but finds every range that traces with unlike loops fill between them.
  bool traces_each_run = false;
  // The search gives up before it takes the copies apart into more than this.
  std::size_t most_traces = SIZE_MAX;
};

// A range in a buffer's units, which are bits if any of its traces is packed.
struct Range {
  std::int64_t begin;
  std::int64_t end;

  std::int64_t size() const { return end - begin; }
  void enclose(Range other) { *this = {smaller(begin, other.begin), larger(end, other.end)}; }
};

// One of a trace's loops.
struct Axis {
  std::int64_t count;
  std::int64_t stride;        // never negative
  std::int64_t other_stride;  // on the copy's other side, in its units
};

struct Trace {
  std::uint32_t buffer;
  std::uint32_t copy;
  std::int64_t begin;
  std::int64_t run;
  std::int64_t other_offset;
  std::size_t first_axis;  // they are sorted by stride
  std::uint8_t axis_count;
  std::uint8_t inner_count;  // the axes that the search has not yet set aside
};

struct Region {
  Range range;
  std::int64_t data;  // how much of the range its traces touch
  std::uint32_t buffer;
  std::uint8_t per_byte;
  // The last so many axes are the same in all its traces, and repeat the range.
  std::uint8_t loop_count;
  std::size_t first_trace;
  std::size_t end_trace;

  // For distinct traces: whether writing it changes no other bit.
  bool is_owned() const {
    return data == range.size() && (range.begin | range.end) % per_byte == 0;
  }
};

struct Regions {
  Vector<Region> regions;  // buffer after buffer
  Vector<Trace> traces;    // region after region
  Vector<Axis> axes;
  bool has_given_up = false;

  Span<Axis> loops_of(const Region& region) const {
    const Trace& trace = traces[region.first_trace];
    return {axes.data() + trace.first_axis + trace.axis_count - region.loop_count,
            region.loop_count};
  }
};

inline const CopyEnd& end_of(const Copy& copy, Access side) {
  return side == Access::kWrite ? copy.target : copy.source;
}

class RegionFinder {
 public:
  using DescribeBuffer = FunctionRef<BufferFacts(std::size_t)>;

  // `side` is kWrite for the copies' targets, and kRead for their sources.
  SHARDMATH_DETAIL_NOINLINE static Regions find(const CopyList& list, Access side,
                                                const RegionRules& rules, DescribeBuffer describe) {
    RegionFinder finder(rules);
    Vector<Trace> traces = finder.trace_copies(list, side);
    for (std::size_t first = 0, end = 0; first < traces.size(); first = end) {
      finder.buffer_ = traces[first].buffer;
      while (end < traces.size() && traces[end].buffer == finder.buffer_) ++end;
      finder.facts_ = describe(finder.buffer_);
      finder.choose_units(list, side, traces.data() + first, end - first);
      finder.cover_buffer(traces.data() + first, end - first);
    }
    return std::move(finder.found_);
  }

 private:
  // What some traces come to, with their inner axes alone.
  struct Outline {
    Range range;
    std::int64_t data;
    std::int64_t longest_gap;  // at most
  };

  explicit RegionFinder(const RegionRules& rules) : rules_(rules) {}

  // In each copy's own units, and sorted by buffer. A fill has no trace in the sources.
  Vector<Trace> trace_copies(const CopyList& list, Access side) {
    const bool is_target = side == Access::kWrite;
    Vector<Trace> traces;
    traces.reserve(list.copies.size());
    found_.traces.reserve(list.copies.size());
    found_.regions.reserve(list.copies.size());
    found_.axes.reserve(list.loops.size());
    for (std::uint32_t i = 0; i < list.copies.size(); ++i) {
      const Copy& copy = list.copies[i];
      const CopyEnd& end = end_of(copy, side);
      if (end.element_stride == 0) continue;
      if (rules_.traces_each_run) {
        trace_runs(list, i, traces);
        continue;
      }
      Trace trace{end.buffer,
                  i,
                  end.offset,
                  copy.run_elements * end.element_stride,
                  is_target ? copy.source.offset : copy.target.offset,
                  found_.axes.size(),
                  copy.loop_count,
                  copy.loop_count};
      for (const Loop& loop : list.nest_of(copy).loops) {
        add_axis(trace, is_target ? Axis{loop.count, loop.target_stride, loop.source_stride}
                                  : Axis{loop.count, loop.source_stride, loop.target_stride});
      }
      traces.push_back(trace);
    }
    sort_by(traces.data(), traces.size(),
            [](const Trace& a, const Trace& b) { return a.buffer < b.buffer; });
    return traces;
  }

  // For the side of the targets.
  SHARDMATH_DETAIL_COLD void trace_runs(const CopyList& list, std::uint32_t number,
                                        Vector<Trace>& traces) {
    const Copy& copy = list.copies[number];
    const Nest nest = list.nest_of(copy);
    found_.has_given_up =
        found_.has_given_up ||
        traces.size() + static_cast<std::uint64_t>(nest.run_count()) > rules_.most_traces;
    if (found_.has_given_up) return;
    for_each_run(nest, [&](std::int64_t source_offset, std::int64_t target_offset) {
      traces.push_back(
          {copy.target.buffer, number, target_offset, copy.target_run(), source_offset, 0, 0, 0});
    });
  }

  void add_axis(Trace& trace, Axis axis) {
    if (axis.stride < 0) {
      trace.begin += (axis.count - 1) * axis.stride;
      trace.other_offset += (axis.count - 1) * axis.other_stride;
      axis = {axis.count, -axis.stride, -axis.other_stride};
    }
    Vector<Axis>& axes = found_.axes;
    axes.push_back(axis);
    std::size_t place = axes.size() - 1;
    for (; place > trace.first_axis && axes[place - 1].stride > axis.stride; --place) {
      axes[place] = axes[place - 1];
    }
    axes[place] = axis;
  }

  // In a packed buffer, the lowering counts some copies in bytes and others in bits.
  void choose_units(const CopyList& list, Access side, Trace* traces, std::size_t count) {
    const auto is_packed = [&](const Trace& trace) {
      return end_of(list.copies[trace.copy], side).is_packed;
    };
    per_byte_ = 1;
    for (const Trace& trace : Span<Trace>(traces, count)) {
      if (is_packed(trace)) per_byte_ = 8;
    }
    for (Trace* trace = traces; per_byte_ > 1 && trace != traces + count; ++trace) {
      if (is_packed(*trace)) continue;
      trace->begin *= 8;
      trace->run *= 8;
      for (std::size_t i = 0; i < trace->axis_count; ++i) {
        found_.axes[trace->first_axis + i].stride *= 8;
      }
    }
  }

  void cover_buffer(Trace* traces, std::size_t count) {
    if (!rules_.is_whole_buffer) {
      cover(traces, count);
      return;
    }
    Outline whole{{0, facts_.size_bytes * per_byte_}, 0, 0};
    for (const Trace& trace : Span<Trace>(traces, count)) {
      whole.data = saturating_add(whole.data, outline_of(trace).data);
    }
    add_region({traces, count}, whole);
  }

  Outline outline_of(const Trace& trace) const {
    std::int64_t size = trace.run;
    std::int64_t data = trace.run;
    std::int64_t longest_gap = 0;
    for (const Axis& axis : Span<Axis>(found_.axes.data() + trace.first_axis, trace.inner_count)) {
      longest_gap = larger(longest_gap, axis.stride - size);
      size += (axis.count - 1) * axis.stride;
      // A source's strides may make it read the same data again, which then counts once.
      data = saturating_multiply(data, axis.count, size);
    }
    return {{trace.begin, trace.begin + size}, data, longest_gap};
  }

  Range in_whole_bytes(Range range) const {
    return {range.begin & -per_byte_, (range.end + per_byte_ - 1) & -per_byte_};
  }

  bool may_cross(std::int64_t gap, std::int64_t data, Range range) const {
    const std::int64_t gap_bytes = per_byte_ > 1 ? gap / 8 : gap;
    return gap_bytes <= rules_.free_gap_bytes || gap_bytes < rules_.block_bytes ||
           (gap_bytes <= rules_.max_gap_bytes && range.size() - data <= data);
  }

  // Adds regions that hold the traces' inner axes, and returns the range around them all.
  SHARDMATH_DETAIL_NOINLINE Range cover(Trace* traces, std::size_t count) {
    sort_by(traces, count, [](const Trace& a, const Trace& b) { return a.begin < b.begin; });
    const std::size_t first_region = found_.regions.size();
    Range all{traces[0].begin, traces[0].begin};
    for (std::size_t first = 0, end = 0; first < count; first = end) {
      Outline outline;
      end += find_cluster({traces + first, count - first}, outline);
      cover_cluster({traces + first, end - first}, outline);
      all.enclose(outline.range);
    }
    join_neighbours(first_region);
    return all;
  }

  // Returns how many of the first traces interleave, or share bytes, with each other.
  std::size_t find_cluster(Span<Trace> traces, Outline& cluster) const {
    cluster = outline_of(traces[0]);
    std::size_t count = 1;
    for (Range last = cluster.range;
         count < traces.size() && traces[count].begin < in_whole_bytes(cluster.range).end;
         ++count) {
      const Outline next = outline_of(traces[count]);
      // Replicas read the same data.
      const bool is_repeat = next.range.begin == last.begin && next.range.end == last.end;
      if (!is_repeat) cluster.data = saturating_add(cluster.data, next.data);
      cluster.longest_gap = larger(cluster.longest_gap, next.longest_gap);
      cluster.range.enclose(next.range);
      last = next.range;
    }
    if (facts_.has_distinct_traces) {
      cluster.longest_gap = smaller(cluster.longest_gap, cluster.range.size() - cluster.data);
    }
    return count;
  }

  void cover_cluster(Span<Trace> traces, const Outline& outline) {
    if (!may_cross(outline.longest_gap, outline.data, outline.range)) {
      const std::size_t region_count = found_.regions.size();
      const std::size_t trace_count = found_.traces.size();
      if (cover_by_rows(traces)) return;
      found_.regions.resize(region_count);
      found_.traces.resize(trace_count);
    }
    add_region(traces, outline);
  }

  void add_region(Span<Trace> traces, const Outline& outline) {
    const std::size_t first_trace = found_.traces.size();
    found_.traces.append(traces);
    found_.regions.push_back({outline.range, smaller(outline.data, outline.range.size()), buffer_,
                              static_cast<std::uint8_t>(per_byte_), 0, first_trace,
                              found_.traces.size()});
  }

  // The last inner axis, if it has that stride.
  const Axis* rows_of(const Trace& trace, std::int64_t stride) const {
    if (trace.inner_count == 0) return nullptr;
    const Axis& last = found_.axes[trace.first_axis + trace.inner_count - 1];
    return last.stride == stride ? &last : nullptr;
  }

  // A trace that a sweep down the rows has reached, moved on to the current row.
  struct OpenTrace {
    Trace trace;
    std::int64_t rows_left;
  };

  // The longest stride divides the buffer into rows. Each stretch of rows in which no trace starts
  // or ends is covered as one row, repeated. False if the cluster must be one region after all.
  SHARDMATH_DETAIL_NOINLINE bool cover_by_rows(Span<Trace> traces) {
    std::int64_t stride = 0;
    for (const Trace& trace : traces) {
      if (trace.inner_count == 0) continue;
      stride = larger(stride, found_.axes[trace.first_axis + trace.inner_count - 1].stride);
    }
    const auto row_of = [&](const Trace* trace) {
      return trace != traces.end() ? (trace->begin - traces[0].begin) / stride : INT64_MAX;
    };
    // Rows that start at different places in a byte or a block cannot share a loop in staging.
    const std::int64_t most_rows = stride % (rules_.block_bytes * per_byte_) == 0 ? INT64_MAX : 1;
    Vector<OpenTrace> open;
    Vector<Trace> stretch;
    std::int64_t covered_end = 0;
    const Trace* next = traces.begin();
    for (std::int64_t row = 0; next != traces.end() || !open.empty();) {
      if (open.empty()) row = row_of(next);
      for (; row_of(next) == row; ++next) {
        const Axis* const rows = rows_of(*next, stride);
        open.push_back({*next, rows != nullptr ? rows->count : 1});
      }
      std::int64_t row_count = smaller(row_of(next) - row, most_rows);
      for (const OpenTrace& trace : open) row_count = smaller(row_count, trace.rows_left);
      take_rows(open, row_count, stride, stretch);

      const std::size_t first_region = found_.regions.size();
      const Range one_row = in_whole_bytes(cover(stretch.data(), stretch.size()));
      if (row_count > 1) repeat_regions(first_region, row_count, stride);
      const bool may_overlap =
          one_row.begin < covered_end || (row_count > 1 && one_row.size() > stride);
      found_.has_given_up = found_.has_given_up || found_.traces.size() > rules_.most_traces;
      if (found_.has_given_up || (rules_.keeps_apart && may_overlap)) return false;
      covered_end = one_row.end + (row_count - 1) * stride;
      row += row_count;
    }
    return true;
  }

  // Moves the next rows of each open trace to `stretch`, with their axis set aside.
  void take_rows(Vector<OpenTrace>& open, std::int64_t row_count, std::int64_t stride,
                 Vector<Trace>& stretch) {
    stretch.clear();
    std::size_t kept = 0;
    for (OpenTrace rest : open) {
      Trace taken = rest.trace;
      if (const Axis* const found = rows_of(taken, stride)) {
        const Axis rows = *found;
        taken.first_axis = found_.axes.size();
        --taken.inner_count;
        for (std::size_t i = 0; i < rest.trace.axis_count; ++i) {
          Axis axis = found_.axes[rest.trace.first_axis + i];
          if (i == taken.inner_count) axis.count = row_count;
          if (axis.count > 1) found_.axes.push_back(axis);
        }
        taken.axis_count = static_cast<std::uint8_t>(found_.axes.size() - taken.first_axis);
        rest.trace.begin = advanced(rest.trace.begin, row_count, stride);
        rest.trace.other_offset = advanced(rest.trace.other_offset, row_count, rows.other_stride);
      }
      stretch.push_back(taken);
      rest.rows_left -= row_count;
      if (rest.rows_left > 0) open[kept++] = rest;
    }
    open.resize(kept);
  }

  // The regions from `first` on hold one row. They take the others too, as a loop or across gaps.
  void repeat_regions(std::size_t first, std::int64_t row_count, std::int64_t stride) {
    Region& only = found_.regions[first];
    const Range range{only.range.begin, only.range.end + (row_count - 1) * stride};
    const std::int64_t data = saturating_multiply(only.data, row_count, range.size());
    if (found_.regions.size() == first + 1 && only.loop_count == 0 &&
        may_cross(stride - only.range.size(), data, range)) {
      only.range = range;
      only.data = data;
      return;
    }
    for (std::size_t i = first; i < found_.regions.size(); ++i) ++found_.regions[i].loop_count;
  }

  void join_neighbours(std::size_t first) {
    Vector<Region>& regions = found_.regions;
    std::size_t last = first;
    for (std::size_t i = first + 1; i < regions.size(); ++i) {
      const Region next = regions[i];
      Region joined = regions[last];
      const std::int64_t gap =
          larger(joined.range.begin, next.range.begin) - smaller(joined.range.end, next.range.end);
      joined.range.enclose(next.range);
      joined.data = smaller(saturating_add(joined.data, next.data), joined.range.size());
      joined.end_trace = next.end_trace;
      if (joined.loop_count == 0 && next.loop_count == 0 &&
          may_cross(gap, joined.data, joined.range)) {
        regions[last] = joined;
      } else {
        regions[++last] = next;
      }
    }
    regions.resize(last + 1);
  }

  const RegionRules& rules_;
  Regions found_;

  // Of the buffer being covered.
  std::uint32_t buffer_ = 0;
  BufferFacts facts_ = {};
  std::int64_t per_byte_ = 1;
};

}  // namespace detail::io
SHARDMATH_NAMESPACE_END
