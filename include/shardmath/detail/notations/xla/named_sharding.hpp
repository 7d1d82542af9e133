// SPDX-License-Identifier: Apache-2.0
// Defines a PartitionSpec's constructors, and lays out and lowers a NamedSharding.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <string>
#include <utility>

#include "shardmath/detail/notations/xla/order_layout.hpp"
#include "shardmath/detail/notations/xla/spec_cut.hpp"

SHARDMATH_NAMESPACE_BEGIN

namespace detail {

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

SHARDMATH_DETAIL_API PartitionSpec::Dim::Dim(const char* axis) : axes(axis != nullptr ? 1 : 0) {
  if (axis != nullptr) axes[0] = axis;
}
SHARDMATH_DETAIL_API PartitionSpec::Dim::Dim(std::string axis) : axes(1) {
  axes[0] = std::move(axis);
}
SHARDMATH_DETAIL_API PartitionSpec::Dim::Dim(std::initializer_list<std::string> names)
    : axes(names) {}
SHARDMATH_DETAIL_API PartitionSpec::PartitionSpec(std::initializer_list<Dim> list) : dims(list) {}

SHARDMATH_DETAIL_API Result<Layout> make_layout(const NamedSharding& sharding,
                                                const IntegerList& shape) {
  SHARDMATH_TRY(detail::check_shape(shape));
  const Mesh& mesh = sharding.mesh;
  const Result<detail::MeshCut> cut = detail::cut_mesh(mesh, sharding.spec, shape.size());
  SHARDMATH_TRY(cut);
  SHARDMATH_TRY(detail::check_device_ids_are_known(mesh, *cut));
  return detail::layout_of_order(shape, cut->tiles_per_dim(), cut->devices(mesh.device_ids()),
                                 cut->replica_count(), cut->values());
}

SHARDMATH_DETAIL_API Result<Sharding> to_hlo_sharding(const NamedSharding& sharding,
                                                      std::size_t rank,
                                                      const HloShardingOptions& options) {
  const Mesh& mesh = sharding.mesh;
  SHARDMATH_ASSIGN_OR_RETURN(const detail::MeshCut cut,
                             detail::cut_mesh(mesh, sharding.spec, rank));
  if (!options.use_device_ids) return cut.to_sharding(cut.devices({}));
  SHARDMATH_TRY(detail::check_device_ids_are_known(mesh, cut));
  detail::DeviceOrder devices = cut.devices(mesh.device_ids());
  devices.expand();
  return cut.to_sharding(std::move(devices));
}

SHARDMATH_NAMESPACE_END
