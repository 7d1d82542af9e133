// SPDX-License-Identifier: Apache-2.0
// A DTensor's layout, by the rule that the shapes of its local tensors show it to follow.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/notations/torch/arguments.hpp"
#include "shardmath/detail/notations/torch/dtensor.hpp"
#include "shardmath/torch/dtensor.hpp"

SHARDMATH_NAMESPACE_BEGIN

namespace detail {

// `sorted` lists the entries of `local_shapes` by ascending rank, as `layout` does its shards.
inline Result<void> check_local_shapes(const Layout& layout, Span<LocalShape> local_shapes,
                                       Span<RankSlot> sorted) {
  if (local_shapes.size() != layout.shards().size()) {
    return invalid(local_shapes.size(), " local shapes were given for a mesh of ",
                   layout.shards().size(), " ranks");
  }
  for (std::size_t i = 0; i < sorted.size(); ++i) {
    const Shard& shard = layout.shards()[i];
    const LocalShape& local = local_shapes[sorted[i].position];
    if (local.rank > shard.device) return invalid("rank ", shard.device, " has no local shape");
    if (local.rank < shard.device) {
      return invalid("rank ", local.rank, " is not in the mesh, or has two local shapes");
    }
    if (shard.buffer_shape == local.shape) continue;
    return fail(ErrorCode::kBufferMismatch, "rank ", local.rank, " would have shape ",
                shard.buffer_shape, ", not ", DimsView(local.shape));
  }
  return {};
}

}  // namespace detail

SHARDMATH_DETAIL_API Result<Layout> layout_from_local_shapes(const DTensorSharding& sharding,
                                                             const IntegerList& shape,
                                                             Span<LocalShape> local_shapes,
                                                             const DTensorOptions& options) {
  SHARDMATH_TRY(detail::check_shard_count(detail::to_int64(local_shapes.size())));
  detail::Vector<std::int64_t> ranks;
  for (const LocalShape& local : local_shapes) ranks.push_back(local.rank);
  const detail::Vector<detail::RankSlot> sorted = detail::in_rank_order(ranks);
  const auto has_the_shapes = [&](const Layout& layout) {
    return detail::check_local_shapes(layout, local_shapes, sorted);
  };
  return detail::choose_dtensor_layout(sharding, shape, options, has_the_shapes);
}

SHARDMATH_NAMESPACE_END
