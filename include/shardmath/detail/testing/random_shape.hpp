// SPDX-License-Identifier: Apache-2.0
// Draws a shape within the bounds of RandomOptions.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/testing/support.hpp"
#include "shardmath/testing/random_layouts.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace testing {

SHARDMATH_DETAIL_KIT_API Dims random_shape(Choices& choices, const RandomOptions& options) {
  SHARDMATH_ASSERT(options.min_rank <= options.max_rank && options.max_rank <= kMaxRank);
  SHARDMATH_ASSERT(options.max_elements >= 1 && options.max_elements <= std::int64_t{1} << 40);
  // A scalar has little to cut, so it gets less than an equal share.
  const bool may_be_scalar = options.min_rank == 0;
  const bool is_scalar = may_be_scalar && (options.max_rank == 0 || !choices.chance(96));
  const std::size_t least = may_be_scalar ? 1 : options.min_rank;
  const std::size_t rank = is_scalar ? 0 : least + choices.index(options.max_rank - least + 1);

  Dims shape;
  std::int64_t room = options.max_elements;
  while (shape.size() < rank) {
    std::int64_t longest = room;
    for (std::size_t later = shape.size() + 1; later < rank; ++later) longest /= 3;
    longest = detail::larger(longest, detail::smaller<std::int64_t>(room, 2));
    shape.push_back(choices.size(1, longest));
    room /= shape[shape.size() - 1];
  }
  if (rank > 0 && choices.chance(5)) shape[choices.index(rank)] = 0;
  choices.note(detail::concat("shape ", DimsView(shape)));
  return shape;
}

}  // namespace testing
SHARDMATH_NAMESPACE_END
