// SPDX-License-Identifier: Apache-2.0
// Sorts a list's copies into bands.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/engine/program/program.hpp"
#include "shardmath/detail/support/sort.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// Whether two bands differ only in where their strips start, to the byte. Packed ones never do,
// as they may start at different bits.
SHARDMATH_DETAIL_NOINLINE inline bool are_alike(const Program& program, const Band& a,
                                                const Band& b) {
  if (a.strip_count != b.strip_count) return false;
  for (std::uint32_t i = 0; i < a.strip_count; ++i) {
    const Strip& p = program.strips[a.first_strip + i];
    const Strip& q = program.strips[b.first_strip + i];
    const Copy& x = program.copy_of(p);
    const Copy& y = program.copy_of(q);
    if (p.follows_in_source != q.follows_in_source || p.follows_in_target != q.follows_in_target ||
        x.operation != y.operation || x.run_elements != y.run_elements || x.source.is_packed ||
        x.target.is_packed || y.source.is_packed || y.target.is_packed ||
        program.list.nest_of(x).loops != program.list.nest_of(y).loops) {
      return false;
    }
  }
  return true;
}

// First lines up the copies that lie side by side in a target, as those of a gather do. Then joins
// the lines that lie side by side in a source, as those of a scatter do.
class BandFinder {
 public:
  BandFinder(Program& program, std::size_t most_strips)
      : program_(program), copies_(program.list.copies), most_strips_(most_strips) {}

  void find() {
    Vector<std::uint32_t> order = in_target_order();
    link_lines(order);
    // The list's own order is often that of the sources, which makes their sort one pass.
    order.clear();
    for (std::uint32_t copy = 0; copy < copies_.size(); ++copy) {
      if (links_[copy].is_leader) order.push_back(copy);
    }
    sort_copies(order, &Copy::source);
    join_lines(order);
  }

 private:
  // Beyond this many strips, a band grows only until it is this wide.
  static constexpr std::uint32_t kFewStrips = 32;
  static constexpr std::int64_t kWideBytes = 256;

  struct Line {
    std::uint32_t count;
    std::int64_t width_bytes;  // of its short runs, in scratch
  };

  // A copy's place in its line.
  struct Link {
    std::uint32_t next;  // itself if it is the last
    bool is_leader;
  };

  Vector<std::uint32_t> in_target_order() const {
    Vector<std::uint32_t> order(copies_.size());
    std::uint32_t last_buffer = 0;
    bool buffers_ascend = true;
    for (std::uint32_t copy = 0; copy < copies_.size(); ++copy) {
      order[copy] = copy;
      buffers_ascend = buffers_ascend && copies_[copy].target.buffer >= last_buffer;
      last_buffer = larger(last_buffer, copies_[copy].target.buffer);
    }
    // Where many copies take turns at a few buffers, a counting sort by buffer does most of it.
    if (!buffers_ascend && last_buffer < copies_.size() / 2) {
      Vector<std::uint32_t> starts(last_buffer + 2);
      for (const Copy& copy : copies_) ++starts[copy.target.buffer + 1];
      for (std::uint32_t i = 0; i < last_buffer; ++i) starts[i + 1] += starts[i];
      for (std::uint32_t copy = 0; copy < copies_.size(); ++copy) {
        order[starts[copies_[copy].target.buffer]++] = copy;
      }
    }
    sort_copies(order, &Copy::target);
    return order;
  }

  // A fill has no source, and comes last.
  void sort_copies(Vector<std::uint32_t>& order, CopyEnd Copy::*side) const {
    sort_by(order.data(), order.size(), [copies = copies_, side](std::uint32_t a, std::uint32_t b) {
      const CopyEnd& x = copies[a].*side;
      const CopyEnd& y = copies[b].*side;
      const std::uint32_t x_buffer = x.element_stride > 0 ? x.buffer : UINT32_MAX;
      const std::uint32_t y_buffer = y.element_stride > 0 ? y.buffer : UINT32_MAX;
      return x_buffer != y_buffer ? x_buffer < y_buffer : x.offset < y.offset;
    });
  }

  void link_lines(Span<std::uint32_t> order) {
    Link* const links = links_.extend(order.size());
    Line line = {};
    for (std::size_t i = 0; i < order.size(); ++i) {
      const std::uint32_t copy = order[i];
      const Line single = line_of(copy);
      const bool joins = i > 0 &&
                         follows(order[i - 1], copy, &Copy::target, &Loop::target_stride) &&
                         has_room(line, single, most_strips_);
      links[copy] = {copy, !joins};
      if (joins) {
        links[order[i - 1]].next = copy;
        add(line, single);
      } else {
        line = single;
      }
    }
  }

  void join_lines(Span<std::uint32_t> leaders) {
    program_.strips.reserve(copies_.size());
    program_.bands.reserve(smaller<std::size_t>(leaders.size(), kFewStrips));
    Line band = {};
    std::uint32_t last_read = 0;
    for (const std::uint32_t leader : leaders) {
      Line line = line_of(leader);
      for (std::uint32_t copy = leader; links_[copy].next != copy; copy = links_[copy].next) {
        add(line, line_of(links_[copy].next));
      }
      const bool joins = !program_.bands.empty() &&
                         has_room(band, line, smaller(most_strips_, kMaxSeams)) &&
                         follows(last_read, leader, &Copy::source, &Loop::source_stride);
      if (joins) {
        add(band, line);
      } else {
        band = line;
        program_.bands.emplace_back().first_strip =
            static_cast<std::uint32_t>(program_.strips.size());
      }
      program_.bands.back().strip_count = static_cast<std::uint8_t>(band.count);
      for (std::uint32_t i = 0, copy = leader; i < line.count; ++i, copy = links_[copy].next) {
        const bool reads_beside =
            i > 0 ? follows(last_read, copy, &Copy::source, &Loop::source_stride) : joins;
        const bool is_next =
            reads_beside && copies_[copy].source.offset != copies_[last_read].source.offset;
        program_.strips.emplace_back() = {copy, is_next, i > 0,
                                          program_.engine.find_move(copies_[copy].target_run())};
        if (i == 0 || copies_[copy].source.element_stride > 0) last_read = copy;
      }
    }
  }

  // The line of one copy alone.
  Line line_of(std::uint32_t index) const {
    const Copy& copy = copies_[index];
    const std::int64_t bytes = copy.run_elements * scratch_element_bytes(copy);
    return {1, bytes < program_.engine.tuning.long_run_bytes ? bytes : kWideBytes / kFewStrips};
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
  Vector<Link> links_;  // by copy
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
