// SPDX-License-Identifier: Apache-2.0
// Checks a PartitionSpec against a mesh, and turns it into a MeshCut.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "shardmath/detail/notations/xla/mesh_cut.hpp"
#include "shardmath/detail/notations/xla/mesh_data.hpp"
#include "shardmath/xla/named_sharding.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// Marks the axis in `used`, a bit for each axis of the mesh.
inline Result<AxisPart> use_axis(const MeshAxes& axes, const std::string& name,
                                 std::uint64_t& used) {
  const std::size_t axis = axes.find(name);
  if (axis == axes.sizes.size()) return axes.missing_axis_error(name);
  if ((used >> axis & 1U) != 0) {
    return invalid("the partition spec uses mesh axis ", quote_name(name), " twice");
  }
  used |= std::uint64_t{1} << axis;
  return AxisPart{axis, 1, axes.sizes[axis]};
}

inline Result<MeshCut> cut_mesh(const Mesh& mesh, const PartitionSpec& spec, std::size_t rank) {
  if (rank > kMaxRank) {
    return fail(ErrorCode::kLimitExceeded, "rank ", rank, " is more than the limit of ", kMaxRank);
  }
  if (spec.dims.size() > rank) {
    return invalid("the partition spec has ", spec.dims.size(), " dims, but the tensor has rank ",
                   rank);
  }
  SHARDMATH_TRY(check_enum("Reduction", spec.reduction, Reduction::kMin));
  const MeshAxes axes = axes_of(mesh.axes());
  MeshCut cut(axes.sizes);
  cut.set_reduction(spec.reduction);
  std::uint64_t used = 0;
  for (const PartitionSpec::Dim& dim : spec.dims) {
    cut.start_dim();
    for (const std::string& name : dim.axes) {
      SHARDMATH_ASSIGN_OR_RETURN(const AxisPart part, use_axis(axes, name, used));
      cut.add({part, AxisRole::kCuts});
    }
  }
  while (cut.tiles_per_dim().size() < rank) cut.start_dim();

  const std::uint64_t cutting = used;
  for (const std::string& name : spec.unreduced) SHARDMATH_TRY(use_axis(axes, name, used));
  for (std::size_t axis = 0; axis < mesh.axes().size(); ++axis) {
    if (((used ^ cutting) >> axis & 1U) == 0) continue;
    cut.add({{axis, 1, axes.sizes[axis]}, AxisRole::kUnreduced});
  }
  return cut;
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
