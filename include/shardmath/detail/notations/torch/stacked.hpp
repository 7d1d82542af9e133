// SPDX-License-Identifier: Apache-2.0
// Stacks local tensors end to end along one dim: ShardedTensor's inference of a global shape.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

#include "shardmath/detail/layout/layout_builder.hpp"
#include "shardmath/detail/notations/torch/arguments.hpp"
#include "shardmath/detail/support/vector.hpp"
#include "shardmath/tiling/split.hpp"
#include "shardmath/torch/sharded_tensor.hpp"

SHARDMATH_NAMESPACE_BEGIN

namespace detail {

inline Result<std::int64_t> sum_of_stacked(Span<LocalShape> shards, std::size_t dim, bool padded) {
  const DimsView first = shards[0].shape;
  std::int64_t sum = 0;
  for (std::size_t i = 0; i < shards.size(); ++i) {
    const DimsView shape = shards[i].shape;
    SHARDMATH_TRY(check_shape(shape, "local shape"));
    Dims expected = first;
    if (!padded && dim < shape.size()) expected[dim] = shape[dim];
    if (shape != expected) {
      return invalid("shard ", i, " of shape ", shape, " does not stack on shard 0 of shape ",
                     first, " along dim ", dim, padded ? ": padded shards have one shape" : "");
    }
    sum = checked_add(sum, shape[dim]);
  }
  if (sum == kOverflow) return fail(ErrorCode::kLimitExceeded, "the stack is longer than 2^62");
  return sum;
}

inline Result<std::int64_t> stacked_extent(Span<LocalShape> shards, std::size_t dim,
                                           const StackOptions& options) {
  SHARDMATH_ASSIGN_OR_RETURN(const std::int64_t most, sum_of_stacked(shards, dim, options.padded));
  const std::int64_t least =
      options.padded ? larger<std::int64_t>(most - to_int64(shards.size()) + 1, 0) : most;
  const std::string range = least == most ? concat(most) : concat(least, " to ", most);
  if (!options.extent.has_value() && least != most) {
    return invalid("the extent of dim ", dim, " is ambiguous: padded shards fit any from ", range);
  }
  const std::int64_t extent = options.extent.value_or(most);
  if (extent < least || extent > most) {
    return invalid("dim ", dim, " is declared with extent ", extent, ", but the shards fit ",
                   range);
  }
  return extent;
}

}  // namespace detail

SHARDMATH_DETAIL_API Result<Layout> layout_from_stack(Span<LocalShape> shards,
                                                      const StackOptions& options) {
  SHARDMATH_TRY(detail::check_rank_count("the shard count", detail::to_int64(shards.size())));
  SHARDMATH_TRY(detail::check_shape(shards[0].shape, "local shape"));
  SHARDMATH_ASSIGN_OR_RETURN(const std::size_t dim,
                             detail::resolve_dim(options.dim, shards[0].shape));
  SHARDMATH_ASSIGN_OR_RETURN(const auto extent, detail::stacked_extent(shards, dim, options));

  detail::Vector<std::int64_t> ranks;
  for (const LocalShape& shard : shards) ranks.push_back(shard.rank);
  detail::Vector<Interval> parts(shards.size());
  std::int64_t offset = 0;
  for (const detail::RankSlot slot : detail::in_rank_order(ranks)) {
    const std::int64_t length = shards[slot.position].shape[dim];
    parts[slot.position] = {offset, detail::smaller(length, extent - offset)};
    offset += parts[slot.position].extent;
  }

  Box box = detail::whole_box(shards[0].shape);
  box.extent[dim] = extent;
  detail::LayoutBuilder builder(box.extent);
  for (std::size_t i = 0; i < shards.size(); ++i) {
    box.offset[dim] = parts[i].offset;
    box.extent[dim] = parts[i].extent;
    builder.add_shard(ranks[i], Placement{ranks[i]}, box, shards[i].shape);
  }
  return std::move(builder).build();
}

SHARDMATH_NAMESPACE_END
