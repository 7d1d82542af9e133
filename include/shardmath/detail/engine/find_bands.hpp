// SPDX-License-Identifier: Apache-2.0
// Sorts a list's copies into bands.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/engine/program/program.hpp"
#include "shardmath/detail/support/sort.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// First lines up the copies that lie side by side in a target, as those of a gather do. Then joins
// the lines that lie side by side in a source, as those of a scatter do.
class BandFinder {
 public:
  BandFinder(Program& program, std::size_t most_strips)
      : program_(program), copies_(program.list.copies), most_strips_(most_strips) {}

  void find() {
    Vector<Line> singles;
    singles.reserve(copies_.size());
    for (std::uint32_t i = 0; i < copies_.size(); ++i) add_line(singles, i, i, &Copy::target);
    sort_lines(singles);
    Vector<Line> lines;
    lines.reserve(singles.size());
    for (std::uint32_t i = 0; i < singles.size(); ++i) {
      const std::uint32_t copy = singles[i].leader;
      if (i > 0 && has_room(lines.back(), singles[i], most_strips_) &&
          follows(singles[i - 1].leader, copy, &Copy::target, &Loop::target_stride)) {
        add(lines.back(), singles[i]);
      } else {
        add_line(lines, copy, i, &Copy::source);
      }
    }
    sort_lines(lines);

    program_.strips.reserve(copies_.size());
    program_.bands.reserve(smaller<std::size_t>(lines.size(), kFewStrips));
    Line band = {};
    std::uint32_t last_read = 0;
    for (const Line& line : lines) {
      const bool joins = !program_.bands.empty() &&
                         has_room(band, line, smaller(most_strips_, kMaxSeams)) &&
                         follows(last_read, line.leader, &Copy::source, &Loop::source_stride);
      if (joins) {
        add(band, line);
      } else {
        band = line;
        program_.bands.emplace_back().first_strip =
            static_cast<std::uint32_t>(program_.strips.size());
      }
      program_.bands.back().strip_count = static_cast<std::uint8_t>(band.count);
      for (std::uint32_t i = 0; i < line.count; ++i) {
        const std::uint32_t copy = singles[line.first + i].leader;
        const bool is_next = (joins || i > 0) &&
                             follows(last_read, copy, &Copy::source, &Loop::source_stride) &&
                             copies_[copy].source.offset != copies_[last_read].source.offset;
        program_.strips.emplace_back() = {
            copy, is_next, i > 0, program_.engine.kernels->find_move(copies_[copy].target_run())};
        if (i == 0 || copies_[copy].source.element_stride > 0) last_read = copy;
      }
    }
  }

 private:
  // Beyond this many strips, a band grows only until it is this wide.
  static constexpr std::uint32_t kFewStrips = 32;
  static constexpr std::int64_t kWideBytes = 256;

  struct Line {
    std::int64_t offset;  // of the leader, on the side that it is sorted by
    std::uint32_t buffer;
    std::uint32_t leader;
    std::uint32_t first;  // among the copies in the target's order
    std::uint32_t count;
    std::int64_t width_bytes;  // of its short runs, in scratch
  };

  void add_line(Vector<Line>& lines, std::uint32_t index, std::uint32_t place,
                CopyEnd Copy::*side) const {
    const Copy& copy = copies_[index];
    const std::int64_t bytes = copy.run_elements * scratch_element_bytes(copy);
    Line& line = lines.emplace_back();
    line.offset = (copy.*side).offset;
    line.buffer = (copy.*side).element_stride > 0 ? (copy.*side).buffer : UINT32_MAX;
    line.leader = index;
    line.first = place;
    line.count = 1;
    line.width_bytes =
        bytes < program_.engine.tuning.long_run_bytes ? bytes : kWideBytes / kFewStrips;
  }

  static void sort_lines(Vector<Line>& lines) {
    sort_by(lines.data(), lines.size(), [](const Line& a, const Line& b) {
      return a.buffer != b.buffer ? a.buffer < b.buffer : a.offset < b.offset;
    });
  }

  static void add(Line& line, const Line& more) {
    line.count += more.count;
    line.width_bytes += more.width_bytes;
  }

  bool has_room(const Line& line, const Line& more, std::size_t most_strips) const {
    return line.count + more.count <= most_strips &&
           line.width_bytes + more.width_bytes <= to_int64(most_strips_) * kLineBytes &&
           (line.count < kFewStrips || line.width_bytes < kWideBytes);
  }

  // Whether each run of `b` starts where that of `a` ends, or is a replica's read of the same run.
  SHARDMATH_DETAIL_NOINLINE bool follows(std::uint32_t a, std::uint32_t b, CopyEnd Copy::*side,
                                         std::int64_t Loop::*stride) const {
    const Copy& x = copies_[a];
    const Copy& y = copies_[b];
    const CopyEnd& before = x.*side;
    const CopyEnd& after = y.*side;
    if (before.buffer != after.buffer || before.is_packed != after.is_packed ||
        before.element_stride == 0 || after.element_stride == 0 || x.loop_count != y.loop_count ||
        x.target.is_packed != y.target.is_packed ||
        (x.operation == Operation::kMoveBits) != (y.operation == Operation::kMoveBits) ||
        (after.offset != before.offset + x.run_elements * before.element_stride &&
         after.offset != before.offset)) {
      return false;
    }
    for (std::uint32_t i = 0; i < x.loop_count; ++i) {
      const Loop& p = program_.list.loops[x.first_loop + i];
      const Loop& q = program_.list.loops[y.first_loop + i];
      if (p.count != q.count || p.*stride != q.*stride) return false;
    }
    return true;
  }

  Program& program_;
  Span<Copy> copies_;
  std::size_t most_strips_;
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
