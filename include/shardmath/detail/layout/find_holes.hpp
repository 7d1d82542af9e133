// SPDX-License-Identifier: Apache-2.0
// What disjoint boxes leave out of a region, as boxes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "shardmath/detail/layout/cells.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// Orders two boxes by all their dims but `ignored`. 0 if they differ in that dim alone.
inline int compare_sections(BoxView a, BoxView b, std::size_t ignored) {
  for (std::size_t dim = 0; dim < a.rank(); ++dim) {
    if (dim == ignored) continue;
    if (a.offset[dim] != b.offset[dim]) return a.offset[dim] < b.offset[dim] ? -1 : 1;
    if (a.extent[dim] != b.extent[dim]) return a.extent[dim] < b.extent[dim] ? -1 : 1;
  }
  return 0;
}

// Makes one box of those that lie end to end along `dim`.
inline BoxList joined_along(const BoxList& disjoint, std::size_t dim) {
  Vector<std::uint32_t> order;
  for (std::uint32_t box = 0; box < disjoint.size(); ++box) order.push_back(box);
  sort_by(order.data(), order.size(), [&](std::uint32_t a, std::uint32_t b) {
    const int sign = compare_sections(disjoint[a], disjoint[b], dim);
    return sign != 0 ? sign < 0 : disjoint[a].offset[dim] < disjoint[b].offset[dim];
  });
  BoxList joined(disjoint.rank());
  for (std::size_t i = 0; i < order.size();) {
    Box box = disjoint[order[i]];
    for (++i; i < order.size(); ++i) {
      const BoxView next = disjoint[order[i]];
      if (next.offset[dim] != box.end(dim) || compare_sections(box, next, dim) != 0) break;
      box.extent[dim] += next.extent[dim];
    }
    joined.push_back(box);
  }
  return joined;
}

// Disjoint boxes that tile `region` together with the given ones. Nothing if finding them takes
// more than `most` boxes, which is known before any is stored.
inline std::optional<BoxList> find_holes(BoxView region, const BoxList& disjoint,
                                         std::int64_t most) {
  const bool fits = for_each_cell(region, disjoint, [&](BoxView, Span<std::uint32_t> covering) {
    return !covering.empty() || --most >= 0;
  });
  if (!fits) return std::nullopt;
  BoxList holes(region.rank());
  for_each_cell(region, disjoint, [&](BoxView cell, Span<std::uint32_t> covering) {
    if (covering.empty()) holes.push_back(cell);
    return true;
  });
  for (std::size_t dim = region.rank(); dim-- > 0;) holes = joined_along(holes, dim);
  return holes;
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
