// SPDX-License-Identifier: Apache-2.0
// Checks that a DTensor's mesh fits its placements, and that its ranks are known.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/notations/torch/placement_kinds.hpp"
#include "shardmath/detail/support/checks.hpp"
#include "shardmath/torch/dtensor.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

inline Result<void> check_dtensor_mesh(const DTensorSharding& sharding) {
  const DimsView mesh = sharding.mesh_shape;
  SHARDMATH_TRY(check_shape(mesh, "mesh shape"));
  const std::int64_t rank_count = element_count(mesh);
  if (rank_count == 0) return invalid("mesh shape ", mesh, " has no ranks");
  SHARDMATH_TRY(check_shard_count(rank_count));
  if (sharding.placements.size() != mesh.size()) {
    return invalid("mesh shape ", mesh, " needs ", mesh.size(), " placements, not ",
                   sharding.placements.size());
  }
  if (!sharding.mesh_ranks.empty() && sharding.mesh_ranks.size() != to_size(rank_count)) {
    return invalid("mesh shape ", mesh, " needs ", rank_count, " ranks, not ",
                   sharding.mesh_ranks.size());
  }
  return {};
}

// For a sharding that has passed check_dtensor_mesh. The order matters only where a dim is cut.
inline Result<void> check_ranks_are_known(const DTensorSharding& sharding) {
  if (!sharding.mesh_ranks.is_assumed()) return {};
  for (std::size_t i = 0; i < sharding.placements.size(); ++i) {
    if (!cuts_a_dim(sharding.placements[i]) || sharding.mesh_shape[i] == 1) continue;
    return invalid("the ranks of mesh ", DimsView(sharding.mesh_shape),
                   " are only assumed, since its text has strides and hides their order, but ",
                   to_string(sharding.placements),
                   " gives them different parts; set mesh_ranks to mesh.mesh.flatten().tolist(), "
                   "or to ranks.confirmed() if they ascend from 0, as after init_device_mesh");
  }
  return {};
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
