// XLA's named form, {mesh['a'=2], [{'a'}]}, lowered to the tile grid that means the same.
#pragma once

#include <cstdint>

#include "shardmath/detail/notations/xla/mesh_cut.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// A named sharding while it is read from text or bytes: first the mesh, then the cut.
struct NamedForm {
  MeshAxes axes;
  Vector<std::int64_t> device_ids;
  // In place of device_ids.
  Vector<std::int64_t> iota_dims;
  Vector<std::int64_t> iota_permutation;
  MeshCut cut;

  SHARDMATH_DETAIL_COLD Result<void> finish_mesh() {
    cut = MeshCut(axes.sizes);
    SHARDMATH_TRY(axes.check_as_permutation(device_ids));
    if (iota_dims.empty()) return {};
    const Result<DeviceOrder> iota = DeviceOrder::of_iota(iota_dims, iota_permutation);
    SHARDMATH_TRY(iota);
    if (device_ids.empty() && iota->size() == element_count(axes.sizes)) return {};
    return invalid("iota dims ", iota_dims, " must give the only device ids of mesh sizes ",
                   axes.sizes);
  }

  // After a finish_mesh() that succeeded.
  SHARDMATH_DETAIL_COLD Result<Sharding> lower() {
    if (axes.sizes.empty() && !device_ids.empty()) return Sharding::maximal(device_ids[0]);
    if (element_count(axes.sizes) == 1) return on_one_device();
    Result<Sharding> by_position = cut.to_sharding(cut.positions());
    if (!by_position.ok() || by_position->kind() != ShardingKind::kTiled) return by_position;
    if (!iota_dims.empty())
      device_ids = DeviceOrder::of_iota(iota_dims, iota_permutation)->expanded();
    if (device_ids.empty()) return by_position;
    return cut.to_sharding(cut.positions().pick_from(device_ids));
  }

 private:
  // Every axis has size 1, so any one of them is the whole mesh.
  Sharding on_one_device() const {
    const bool is_manual = cut.count_of(AxisRole::kManual) > 0;
    if (is_manual == (cut.count_of(AxisRole::kUnreduced) > 0)) return Sharding::replicated();
    Sharding sharding = is_manual ? Sharding::manual() : Sharding::unreduced();
    ShardingAccess::set_reduction(sharding, cut.reduction());
    return sharding;
  }
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
