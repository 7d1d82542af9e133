// SPDX-License-Identifier: Apache-2.0
// Names the part of a region that a set of disjoint boxes leaves out.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "shardmath/detail/layout/box_index.hpp"
#include "shardmath/detail/support/errors.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

SHARDMATH_DETAIL_COLD inline std::int64_t count_uncovered(BoxView region, const BoxList& disjoint) {
  std::int64_t missing = element_count(region.extent);
  for (std::size_t i = 0; i < disjoint.size(); ++i) {
    if (overlaps(region, disjoint[i])) {
      missing -= element_count(intersect(region, disjoint[i]).extent);
    }
  }
  return missing;
}

// The first element of `region`, in row-major order, that no box holds. There must be one.
SHARDMATH_DETAIL_COLD inline Box first_uncovered_element(Box region, const BoxList& disjoint) {
  for (std::size_t dim = 0; dim < region.rank(); ++dim) {
    while (region.extent[dim] > 1) {
      const std::int64_t end = region.end(dim);
      region.extent[dim] /= 2;
      if (count_uncovered(region, disjoint) > 0) continue;
      region.offset[dim] = region.end(dim);
      region.extent[dim] = end - region.offset[dim];
    }
  }
  return region;
}

// The first uncovered element, grown along each dim, last first, until it meets a box.
SHARDMATH_DETAIL_COLD inline Box first_gap(BoxView region, const BoxList& disjoint) {
  Box gap = first_uncovered_element(region, disjoint);
  for (std::size_t dim = gap.rank(); dim-- > 0;) {
    gap.extent[dim] = region.end(dim) - gap.offset[dim];
    for (std::size_t i = 0; i < disjoint.size(); ++i) {
      if (overlaps(gap, disjoint[i])) gap.extent[dim] = disjoint[i].offset[dim] - gap.offset[dim];
    }
  }
  return gap;
}

// For boxes that do not cover `region`. `holder` reads as in "no <holder> holds [4,6)".
SHARDMATH_DETAIL_COLD inline Error gap_error(std::string_view holder, BoxView region,
                                             const BoxList& disjoint) {
  return fail(ErrorCode::kGap, "no ", holder, " holds ", first_gap(region, disjoint), " (",
              count_uncovered(region, disjoint), " of ", element_count(region.extent),
              " elements missing from ", region, ")");
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
