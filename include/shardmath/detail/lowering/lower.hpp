// SPDX-License-Identifier: Apache-2.0
// The one lowering: from a box in two buffers to loop nests. It also says what is padding.
//
// Along a dim, a box is cut where either side's digits roll over, except that whole periods become
// a loop. Columns [5,300) of a buffer in tiles of 128, to a dense one, give three parts:
//
//   head [5,128)      body [128,256), once for each whole tile      tail [256,300)
//
// A nest takes one part from each dim, so their number does not depend on the box's size.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/lowering/nest.hpp"
#include "shardmath/detail/support/index_math.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// Where a box starts in one buffer.
struct Corner {
  const Addressing* addressing;  // null for the source of a fill
  DimsView index;
};

// The indices [first, first + count) of the spare dim.
struct SpareRange {
  std::int64_t first = 0;
  std::int64_t count = 1;
};

// For positive numbers. kOverflow past kMaxBytes.
inline std::int64_t least_common_multiple(std::int64_t a, std::int64_t b) {
  std::int64_t divisor = a;
  for (std::int64_t rest = b; rest != 0;) {
    const std::int64_t next = divisor % rest;
    divisor = rest;
    rest = next;
  }
  return checked_multiply(a / divisor, b);
}

class BoxCutter {
 public:
  BoxCutter(DimsView extent, Corner source, Corner target, SpareRange spare, VisitNest visit)
      : extent_(extent), source_(source), target_(target), spare_(spare), visit_(visit) {}

  bool cut() {
    return cut_from(0, source_.addressing != nullptr ? source_.addressing->origin : 0,
                    target_.addressing->origin);
  }

 private:
  // A range of one dim, and the offsets that the dims before it add up to.
  struct Part {
    std::size_t dim;
    std::int64_t source_index;
    std::int64_t target_index;
    std::int64_t count;
    std::int64_t source_offset;
    std::int64_t target_offset;

    Part slice(std::int64_t first, std::int64_t length) const {
      return {dim,    source_index + first, target_index + first,
              length, source_offset,        target_offset};
    }
  };

  // Within a range, a move of `indices` always adds `stride`.
  struct Period {
    std::int64_t indices;
    std::int64_t stride;
  };

  // That of the highest digit that changes in the range.
  static Period period_of(const Addressing* addressing, std::size_t dim, std::int64_t first,
                          std::int64_t count) {
    if (addressing == nullptr) return {1, 0};
    const Span<Digit> digits = addressing->digits_of(dim);
    std::int64_t place = 1;
    for (const Digit* digit = digits.begin();; place *= digit++->count) {
      const std::int64_t above = place * digit->count;
      if (digit == &digits.back() || first % above + count <= above) return {place, digit->stride};
    }
  }

  static bool is_linear(const Addressing* addressing, std::size_t dim) {
    return addressing == nullptr || addressing->digits_of(dim).size() == 1;
  }

  bool cut_from(std::size_t dim, std::int64_t source_offset, std::int64_t target_offset) {
    const Addressing* const source = source_.addressing;
    const Addressing* const target = target_.addressing;
    const std::size_t loops_before = loop_count_;
    // Most dims have one digit on each side, and are one loop.
    for (; dim < extent_.size() && extent_[dim] > 0 && is_linear(source, dim) &&
           target->digits_of(dim).size() == 1;
         ++dim) {
      const Loop loop{extent_[dim], source != nullptr ? source->digits_of(dim)[0].stride : 0,
                      target->digits_of(dim)[0].stride};
      if (source != nullptr)
        source_offset = advanced(source_offset, source_.index[dim], loop.source_stride);
      target_offset = advanced(target_offset, target_.index[dim], loop.target_stride);
      if (loop.count > 1) loops_[loop_count_++] = loop;
    }
    bool goes_on = true;
    if (dim < extent_.size()) {
      const Part whole{dim,
                       source != nullptr ? source_.index[dim] : 0,
                       target_.index[dim],
                       extent_[dim],
                       source_offset,
                       target_offset};
      goes_on =
          has_table(source, dim) || has_table(target, dim) ? cut_at_pages(whole) : cut_part(whole);
    } else if (dim == extent_.size() && spare_.first + spare_.count > 1) {
      goes_on =
          cut_part({dim, spare_.first, spare_.first, spare_.count, source_offset, target_offset});
    } else {
      goes_on = visit_fused(
          {source_offset, target_offset, 1, {loop_count_ > 0 ? loops_ : nullptr, loop_count_}},
          source != nullptr ? source->slot.size() : 0, target->slot.size(), visit_);
    }
    loop_count_ = loops_before;
    return goes_on;
  }

  bool repeat(const Part& part, Loop loop) {
    SHARDMATH_DETAIL_DEBUG_ASSERT(loop.count > 1 && loop_count_ < kMaxLoops);
    loops_[loop_count_++] = loop;
    const bool goes_on = cut_part(part);
    --loop_count_;
    return goes_on;
  }

  static bool has_table(const Addressing* addressing, std::size_t dim) {
    return addressing != nullptr && addressing->has_table_for(dim);
  }

  // A table's pages lie anywhere, so no loop goes from one to the next.
  SHARDMATH_DETAIL_COLD bool cut_at_pages(Part rest) {
    while (rest.count > 0) {
      Part part = rest;
      const auto enter_page = [&](const Addressing* pool, std::int64_t& index) {
        if (!has_table(pool, part.dim)) return;
        part.count = smaller(part.count, pool->page_extent - index % pool->page_extent);
        index = pool->look_up(part.dim, index);
      };
      enter_page(source_.addressing, part.source_index);
      enter_page(target_.addressing, part.target_index);
      if (!cut_part(part)) return false;
      rest = rest.slice(part.count, rest.count - part.count);
    }
    return true;
  }

  SHARDMATH_DETAIL_NOINLINE bool cut_part(const Part& part) {
    const std::size_t dim = part.dim;
    if (part.count == 0) return true;
    if (part.count == 1) {
      const std::int64_t in_source = source_.addressing != nullptr
                                         ? source_.addressing->offset_along(dim, part.source_index)
                                         : 0;
      return cut_from(dim + 1, advanced(part.source_offset, 1, in_source),
                      advanced(part.target_offset, 1,
                               target_.addressing->offset_along(dim, part.target_index)));
    }
    const Period from = period_of(source_.addressing, dim, part.source_index, part.count);
    const Period to = period_of(target_.addressing, dim, part.target_index, part.count);
    const std::int64_t longer = larger(from.indices, to.indices);
    if (longer == 1) return repeat(part.slice(0, 1), {part.count, from.stride, to.stride});

    const std::int64_t start = from.indices > to.indices ? part.source_index : part.target_index;
    std::int64_t done = smaller((longer - start % longer) % longer, part.count);
    if (!cut_part(part.slice(0, done))) return false;
    const std::int64_t period = least_common_multiple(from.indices, to.indices);
    if (const std::int64_t repeats = period > 0 ? (part.count - done) / period : 0; repeats > 1) {
      const Loop loop{repeats, period / from.indices * from.stride,
                      period / to.indices * to.stride};
      if (!repeat(part.slice(done, period), loop)) return false;
      done += repeats * period;
    }
    // With equal periods, the source may roll over in the middle of the target's.
    const std::int64_t skew = from.indices == to.indices ? (part.source_index + done) % longer : 0;
    while (done < part.count) {
      const std::int64_t length = smaller(longer, part.count - done);
      const std::int64_t before = smaller(longer - skew, length);
      if (!cut_part(part.slice(done, before))) return false;
      if (!cut_part(part.slice(done + before, length - before))) return false;
      done += length;
    }
    return true;
  }

  DimsView extent_;
  Corner source_;
  Corner target_;
  SpareRange spare_;
  VisitNest visit_;
  std::size_t loop_count_ = 0;
  Loop loops_[kMaxLoops];
};

// Visits nests that together pair each element of the box once. False if a visit stopped it.
SHARDMATH_DETAIL_NOINLINE inline bool lower_box(DimsView extent, Corner source, Corner target,
                                                VisitNest visit, SpareRange spare = {}) {
  return BoxCutter(extent, source, target, spare, visit).cut();
}

// How many nests lower_box gives, or kOverflow, in the time that it takes to cut each dim once.
SHARDMATH_DETAIL_COLD inline std::int64_t count_nests(DimsView extent, Corner source,
                                                      Corner target) {
  std::int64_t nest_count = 1;
  for (std::size_t dim = 0; dim < extent.size(); ++dim) {
    Dims line = Dims::filled(extent.size(), 1);
    line[dim] = extent[dim];
    std::int64_t part_count = 0;
    lower_box(line, source, target, [&](const Nest&) { return ++part_count <= kMaxLoopNests; });
    nest_count = checked_multiply(nest_count, part_count);
  }
  return nest_count;
}

// Whoever writes a box also writes the padding beyond it, in each dim where it reaches the end of
// the data. So boxes that tile the data also tile the buffer.
inline Box with_padding(const Addressing& target, BoxView box) {
  Box padded = box;
  for (std::size_t dim = 0; dim < box.rank(); ++dim) {
    if (box.end(dim) >= target.data_shape[dim]) {
      padded.extent[dim] = target.padded_shape[dim] - box.offset[dim];
    }
  }
  return padded;
}

// Visits disjoint boxes that make up `padded` without `data`, which starts at the same corner. The
// padding of the fastest dim has as many rows as the data, so that the two can be written together.
inline void for_each_margin(const Addressing& target, BoxView data, BoxView padded,
                            FunctionRef<void(BoxView)> visit) {
  std::size_t fastest = 0;
  for (std::size_t dim = 0; dim < data.rank(); ++dim) {
    const Digit& lowest = target.digits_of(dim)[0];
    if (lowest.count > 1 && lowest.stride == target.slot.size()) fastest = dim;
  }
  Box rest = padded;
  for (std::size_t turn = 1; turn <= data.rank(); ++turn) {
    const std::size_t dim = (fastest + turn) % data.rank();
    if (data.extent[dim] == padded.extent[dim]) continue;
    rest.offset[dim] = data.end(dim);
    rest.extent[dim] = padded.end(dim) - data.end(dim);
    visit(rest);
    rest.offset[dim] = data.offset[dim];
    rest.extent[dim] = data.extent[dim];
  }
}

// Whoever writes the slot before the tail also writes the tail.
inline bool reaches_tail(const Addressing& target, BoxView written) {
  return target.has_tail && (target.tail_begin == 0 || target.end_of(written) == target.tail_begin);
}

// Whether there is anything after the last index, spare bits included.
inline bool has_tail_units(const Addressing& target) {
  return target.has_tail && target.tail_begin < target.size_bytes * units_per_byte(target.slot);
}

inline bool has_padding(const Addressing& target) {
  bool is_padded = target.capacity(target.rank) > 1 || has_tail_units(target);
  for (std::size_t dim = 0; dim < target.rank; ++dim) {
    is_padded = is_padded || target.padded_shape[dim] > target.data_shape[dim];
  }
  return is_padded;
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
