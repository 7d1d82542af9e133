// JAX's NamedSharding: a mesh and a partition spec.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

#include "shardmath/detail/notations/xla/hlo_layout.hpp"
#include "shardmath/detail/notations/xla/mesh.hpp"

SHARDMATH_NAMESPACE_BEGIN

// {"x", {}, {"a", "b"}} is JAX's P('x', None, ('a', 'b')).
struct PartitionSpec {
  // The mesh axes that cut one dim, major first.
  struct Dim {
    Dim() = default;
    Dim(const char* axis) {
      if (axis != nullptr) axes.emplace_back(axis);
    }
    Dim(std::string axis) { axes.push_back(std::move(axis)); }
    Dim(std::initializer_list<std::string> names) : axes(names) {}

    std::vector<std::string> axes;
  };

  PartitionSpec() = default;
  PartitionSpec(std::initializer_list<Dim> list) : dims(list) {}

  // Dims of the tensor past the last of these are not cut.
  std::vector<Dim> dims;
  // The mesh axes along which devices hold the terms of a reduction, and which that is.
  std::vector<std::string> unreduced;
  Reduction reduction = Reduction::kSum;
};

struct NamedSharding {
  Mesh mesh;
  PartitionSpec spec;
};

struct HloShardingOptions {
  // Write a list of the mesh's device ids, as PyTorch/XLA does. JAX writes positions in the mesh.
  bool use_device_ids = false;
};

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
      const Result<AxisPart> part = use_axis(axes, name, used);
      SHARDMATH_TRY(part);
      cut.add({*part, AxisRole::kCuts});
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

// The order does not matter where all devices hold copies, or all hold terms of one reduction.
inline Result<void> check_device_ids_are_known(const Mesh& mesh, const MeshCut& cut) {
  const bool is_cut = element_count(cut.tiles_per_dim()) > 1;
  const bool has_groups = cut.is_unreduced() && cut.replica_count() > 1;
  if (!mesh.hides_device_ids() || !(is_cut || has_groups)) return {};
  return invalid("the ", mesh.device_count(), " devices of mesh ", axes_of(mesh.axes()).sizes,
                 " hold different parts, but the mesh was read as JAX prints it, which hides their "
                 "order; give JAX's mesh.device_ids.flatten() to Mesh::with_device_ids, or call "
                 "with_ascending_ids() if they are 0..n-1");
}

}  // namespace detail

// One shard for each device of the mesh, in ascending device id. Replicas are numbered in mesh
// order, as in JAX. Sizes that do not divide are padded as XLA pads them. Fails if the mesh hides
// its device ids and their order matters.
inline Result<Layout> make_layout(const NamedSharding& sharding, DimsView shape) {
  SHARDMATH_TRY(detail::check_shape(shape));
  const Result<detail::MeshCut> cut = detail::cut_mesh(sharding.mesh, sharding.spec, shape.size());
  SHARDMATH_TRY(cut);
  SHARDMATH_TRY(detail::check_device_ids_are_known(sharding.mesh, *cut));
  return detail::layout_of_order({shape, cut->tiles_per_dim()},
                                 detail::devices_of(*cut, sharding.mesh), cut->replica_count(),
                                 detail::values_of(*cut));
}

// What JAX lowers the sharding to for a tensor of rank `rank`.
inline Result<Sharding> to_hlo_sharding(const NamedSharding& sharding, std::size_t rank,
                                        const HloShardingOptions& options = {}) {
  const Mesh& mesh = sharding.mesh;
  const Result<detail::MeshCut> cut = detail::cut_mesh(mesh, sharding.spec, rank);
  SHARDMATH_TRY(cut);
  if (!options.use_device_ids) return cut->to_sharding(cut->positions());
  SHARDMATH_TRY(detail::check_device_ids_are_known(mesh, *cut));
  return cut->to_sharding(detail::DeviceOrder::of_list(detail::devices_of(*cut, mesh).expanded()));
}

SHARDMATH_NAMESPACE_END
