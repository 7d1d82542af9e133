// SPDX-License-Identifier: Apache-2.0
// Divides copies between two lists, each of which reads about half of the sources.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/lowering/copy_list.hpp"
#include "shardmath/detail/lowering/footprint.hpp"
#include "shardmath/detail/support/sort.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail::io {

// Cuts the loop that has the longest stride in the source, or else the run. False for one element.
inline bool halve_copy(const CopyList& list, const Copy& copy, CopyList (&halves)[2]) {
  const Nest whole = list.nest_of(copy);
  Loop loops[kMaxLoops + 1] = {
      {whole.run_elements, copy.source.element_stride, copy.target.element_stride}};
  std::size_t slowest = 0;
  for (std::size_t i = 1; i <= whole.loops.size(); ++i) {
    loops[i] = whole.loops[i - 1];
    if (loops[slowest].count == 1 ||
        magnitude(loops[i].source_stride) > magnitude(loops[slowest].source_stride)) {
      slowest = i;
    }
  }
  const Loop cut = loops[slowest];
  if (cut.count == 1) return false;
  for (const std::int64_t first : {std::int64_t{0}, cut.count / 2}) {
    Loop kept[kMaxLoops];
    std::size_t count = 0;
    loops[slowest].count = first == 0 ? cut.count / 2 : cut.count - first;
    for (std::size_t i = 1; i <= whole.loops.size(); ++i) {
      if (loops[i].count > 1) kept[count++] = loops[i];
    }
    halves[first == 0 ? 0 : 1].add(copy, {whole.source_offset + first * cut.source_stride,
                                          whole.target_offset + first * cut.target_stride,
                                          loops[0].count,
                                          {kept, count}});
  }
  return true;
}

// False if they cannot be divided. Fills go with the first half.
SHARDMATH_DETAIL_COLD inline bool halve_copies(const CopyList& list, bool keeps_buffers_whole,
                                               CopyList (&halves)[2]) {
  halves[0] = halves[1] = list.blank();
  Vector<Copy> reads;
  for (const Copy& copy : list.copies) {
    if (copy.source.element_stride > 0) {
      reads.push_back(copy);
    } else {
      halves[0].add(copy, list.nest_of(copy));
    }
  }
  if (reads.empty()) return false;
  sort_by(reads.data(), reads.size(), [](const Copy& a, const Copy& b) {
    return a.source.buffer != b.source.buffer ? a.source.buffer < b.source.buffer
                                              : a.source.offset < b.source.offset;
  });
  const std::uint32_t first_buffer = reads.front().source.buffer;
  const bool is_one_buffer = first_buffer == reads.back().source.buffer;
  if (is_one_buffer && keeps_buffers_whole) return false;
  if (reads.size() == 1) return halve_copy(list, reads[0], halves);

  const std::uint32_t later_buffer =
      larger(reads[reads.size() / 2].source.buffer, first_buffer + 1);
  for (std::size_t i = 0; i < reads.size(); ++i) {
    const bool is_later =
        is_one_buffer ? i >= reads.size() / 2 : reads[i].source.buffer >= later_buffer;
    halves[is_later ? 1 : 0].add(reads[i], list.nest_of(reads[i]));
  }
  return true;
}

}  // namespace detail::io
SHARDMATH_NAMESPACE_END
