// SPDX-License-Identifier: Apache-2.0
// Strided loops around one run of elements.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/lowering/addressing.hpp"
#include "shardmath/values/function_ref.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

struct Loop {
  std::int64_t count;
  std::int64_t source_stride;
  std::int64_t target_stride;

  SHARDMATH_HOST_DEVICE friend bool operator==(const Loop& a, const Loop& b) {
    return a.count == b.count && a.source_stride == b.source_stride &&
           a.target_stride == b.target_stride;
  }
};

// Each loop runs at least twice, and no nest has more than 2^62 elements.
inline constexpr std::size_t kMaxLoops = 62;

// In each buffer's units.
struct Nest {
  std::int64_t source_offset = 0;
  std::int64_t target_offset = 0;
  std::int64_t run_elements = 1;  // contiguous on both sides
  Span<Loop> loops;               // innermost first

  std::int64_t run_count() const {
    std::int64_t count = 1;
    for (const Loop& loop : loops) count *= loop.count;
    return count;
  }

  // The run of that number, alone.
  Nest run_at(std::int64_t number) const {
    Nest run{source_offset, target_offset, run_elements, {}};
    for (const Loop& loop : loops) {
      run.source_offset += number % loop.count * loop.source_stride;
      run.target_offset += number % loop.count * loop.target_stride;
      number /= loop.count;
    }
    return run;
  }

  Nest without_inner_loop() const {
    return {source_offset, target_offset, run_elements, loops.subspan(1, loops.size() - 1)};
  }
};

// Calls visit(source_offset, target_offset) for each run, innermost loop fastest.
template <class Visit>
void for_each_run(const Nest& nest, Visit visit) {
  const Span<Loop> loops = nest.loops;
  std::int64_t index[kMaxLoops];
  for (std::size_t level = 0; level < loops.size(); ++level) index[level] = 0;
  for (std::int64_t source = nest.source_offset, target = nest.target_offset;;) {
    visit(source, target);
    std::size_t level = 0;
    for (; level < loops.size() && ++index[level] == loops[level].count; ++level) {
      index[level] = 0;
      source -= (loops[level].count - 1) * loops[level].source_stride;
      target -= (loops[level].count - 1) * loops[level].target_stride;
    }
    if (level == loops.size()) return;
    source += loops[level].source_stride;
    target += loops[level].target_stride;
  }
}

// Returns false to stop the lowering. The nest's loops live only during the call.
using VisitNest = FunctionRef<bool(const Nest&)>;

// Visits the same elements in the fewest loops around the longest run, walking the target upwards.
SHARDMATH_DETAIL_NOINLINE inline bool visit_fused(Nest nest, std::int64_t source_element_stride,
                                                  std::int64_t target_element_stride,
                                                  VisitNest visit) {
  // The run is treated as the first loop.
  Loop loops[kMaxLoops + 1];
  loops[0] = {nest.run_elements, source_element_stride, target_element_stride};
  std::size_t count = 1;
  for (Loop loop : nest.loops) {
    if (loop.target_stride < 0) {
      nest.source_offset += (loop.count - 1) * loop.source_stride;
      nest.target_offset += (loop.count - 1) * loop.target_stride;
      loop = {loop.count, -loop.source_stride, -loop.target_stride};
    }
    std::size_t place = count++;
    for (; place > 1 && loops[place - 1].target_stride > loop.target_stride; --place) {
      loops[place] = loops[place - 1];
    }
    loops[place] = loop;
  }
  std::size_t last = 0;
  for (std::size_t i = 1; i < count; ++i) {
    Loop& inner = loops[last];
    if (loops[i].source_stride == advanced(0, inner.count, inner.source_stride) &&
        loops[i].target_stride == advanced(0, inner.count, inner.target_stride)) {
      inner.count *= loops[i].count;
    } else {
      loops[++last] = loops[i];
    }
  }
  return visit({nest.source_offset, nest.target_offset, loops[0].count, {loops + 1, last}});
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
